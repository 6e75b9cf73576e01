import { type ParseError, parse } from 'jsonc-parser';
import type { SourceFile } from '../files/source-file.js';

/** JSON, with the comments and trailing commas that tsconfig files have. Undefined if it is broken. */
export function parseJson<T>({ text }: SourceFile): T | undefined {
  const errors: ParseError[] = [];
  try {
    const value = parse(text, errors, { allowTrailingComma: true });
    return errors.length === 0 ? (value ?? undefined) : undefined;
  } catch {
    // The parser recurses, so very deep nesting overflows the stack.
    return undefined;
  }
}
