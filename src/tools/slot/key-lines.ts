import { isUtf8 } from 'node:buffer';
import { decodeText, streamUtf8 } from '../../base/files.js';

const MAX_LINE_BYTES = 1024 * 1024;

/** Lines are held as latin1, which keeps each byte as one character: keys need not be text. */
function toKey(line: string): string | Buffer {
  if (line.length > MAX_LINE_BYTES) throw new Error('a line is over 1 MB long. Give one key on each line.');
  if (!/[\x80-\xff]/.test(line)) return line;
  const bytes = Buffer.from(line, 'latin1');
  return isUtf8(bytes) ? decodeText(bytes) : bytes;
}

function toKeys(lines: string[]): (string | Buffer)[] {
  return lines.map(toKey).filter((key) => !/^[ \t]*$/.test(key.toString()));
}

/** The keys of a file or `-`, with one on each line, a batch at a time. A key that is not UTF-8 stays a Buffer. */
export async function* readKeyLines(path: string): AsyncGenerator<(string | Buffer)[]> {
  let unfinished = '';
  try {
    for await (const chunk of streamUtf8(path)) {
      const lines = (unfinished + chunk.toString('latin1')).split(/[\r\n]/);
      unfinished = lines.at(-1) as string;
      yield toKeys(unfinished.length > MAX_LINE_BYTES ? lines : lines.slice(0, -1));
    }
    yield toKeys([unfinished]);
  } catch (cause) {
    throw new Error(`The key list ${path} can't be read: ${(cause as Error).message}`, { cause });
  }
}
