import { isUtf8 } from 'node:buffer';

const MAX_LINE_BYTES = 1024 * 1024;

/** Lines are held as latin1, which keeps each byte as one character: keys need not be text. */
function toKey(line: string): string | Buffer {
  if (line.length > MAX_LINE_BYTES) throw new Error('A line is over 1 MB long. Give one key on each line.');
  if (!/[\x80-\xff]/.test(line)) return line;
  if (/^(\xff\xfe|\xfe\xff)/.test(line) && line.includes('\0'))
    throw new Error('The keys are in UTF-16. Save them as UTF-8.');
  const bytes = Buffer.from(line.replace(/^\xef\xbb\xbf/, ''), 'latin1');
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

function toKeys(lines: string[]): (string | Buffer)[] {
  return lines.map(toKey).filter((key) => !/^[ \t]*$/.test(key.toString()));
}

/** The keys in a list with one on each line, a batch at a time. A key that is not UTF-8 stays a Buffer. */
export async function* readKeyLines(input: AsyncIterable<Buffer>): AsyncGenerator<(string | Buffer)[]> {
  let unfinished = '';
  for await (const chunk of input) {
    const lines = (unfinished + chunk.toString('latin1')).split(/[\r\n]/);
    unfinished = lines.at(-1) as string;
    yield toKeys(unfinished.length > MAX_LINE_BYTES ? lines : lines.slice(0, -1));
  }
  yield toKeys([unfinished]);
}
