/** The one place where users' files become text. */
import { readFileSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** A file's text, in UTF-8 or in the encoding that its byte order mark names. Bytes that are neither become U+FFFD. */
export function readText(path: string): string {
  return legacyHookDecode(readFileSync(path));
}
