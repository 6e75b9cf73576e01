import { UsageError } from '../../base/errors.js';
import { streamText } from '../../base/files.js';
import { LongLine } from './long-line.js';

const LONG = 1024 * 1024;

export interface LogReader {
  line(text: string): void;
  /** After each chunk, with the number of characters read so far. */
  advanced(length: number): void;
}

/** Reads a saved MONITOR log, or standard input for `-`, in bounded memory. It returns early when `signal` fires. */
export async function readLog(path: string, reader: LogReader, signal: AbortSignal): Promise<void> {
  let unfinished = '';
  let long: LongLine | undefined;
  let length = 0;

  function finish(rest: string): void {
    long?.add(rest);
    reader.line(long === undefined ? unfinished + rest : (long.text() ?? 'too long'));
    unfinished = '';
    long = undefined;
  }

  try {
    for await (const chunk of streamText(path, signal)) {
      if (length === 0 && chunk.slice(0, 16).includes('\0')) {
        throw new UsageError(
          'it is not text. Give UTF-8, or UTF-16 with a byte order mark, either plain or packed with gzip.',
        );
      }
      const lines = chunk.split(chunk.includes('\r') ? /[\r\n]+/ : '\n');
      const rest = lines.pop() as string;
      if (lines.length > 0) finish(lines[0] as string);
      for (let i = 1; i < lines.length; i++) reader.line(lines[i] as string);
      if (long === undefined && unfinished.length > LONG) {
        long = new LongLine();
        long.add(unfinished);
      }
      if (long === undefined) unfinished += rest;
      else long.add(rest);
      length += chunk.length;
      reader.advanced(length);
    }
    if (length === 0) throw new UsageError('it is empty.');
    finish('');
  } catch (cause) {
    if (!signal.aborted) throw new Error(`The log ${path} can't be read: ${(cause as Error).message}`, { cause });
  }
}
