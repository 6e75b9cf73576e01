import type { SourceFile } from '../files/source-file.js';

const STRING_OR_EXTRA = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g;
const STRING_OR_LAST_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g;

/** JSON, with the comments and trailing commas that tsconfig files have. Undefined if it is broken. */
export function parseJson<T>({ text }: SourceFile): T | undefined {
  try {
    return JSON.parse(text.replace(STRING_OR_EXTRA, '$1').replace(STRING_OR_LAST_COMMA, '$1')) ?? undefined;
  } catch {
    return undefined;
  }
}
