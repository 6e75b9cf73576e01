import { getOrCreate } from '../../../base/maps.js';
import type { SourceFile } from '../files/source-file.js';

const LITERAL_OR_COMMENT = /("""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|\/\/.*|\/\*[\s\S]*?\*\//g;
const codes = new WeakMap<SourceFile, string>();

/** A Java file's text with blanks for its comments, so that all else stays in its place. Other files stay whole. */
export function withoutComments(file: SourceFile): string {
  if (file.kind !== 'java') return file.text;
  return getOrCreate(codes, file, ({ text }) =>
    text.replace(LITERAL_OR_COMMENT, (all, literal?: string) => literal ?? ' '.repeat(all.length)),
  );
}
