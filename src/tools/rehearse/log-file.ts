import { UsageError } from '../../base/errors.js';
import { streamText } from '../../base/files.js';
import { detached } from '../shared/key-segments.js';
import { elision } from '../shared/traffic/monitor-line.js';

const LONG = 1024 * 1024;

/** Enough for a script's source; once a line has filled `ROOMY`, enough for a key. */
const ARGUMENT_LENGTH = { roomy: 512 * 1024, tight: 1024 };
const ROOMY = 2 * 1024 * 1024;
const MAX_LENGTH = 64 * 1024 * 1024;

/** Collects a line that may be gigabytes long, and keeps only the start and the size of each long argument. */
class LongLine {
  private readonly kept: string[] = [];
  private length = 0;
  private quoted = false;
  /** How many characters of the current escape are still to come; -1 right after its backslash. */
  private escaping = 0;
  /** How many more bytes of the current argument are kept. Below 0, it counts those that were left out. */
  private room = 0;

  add(piece: string): void {
    let from = this.room < 0 ? -1 : 0;
    for (let at = 0; at < piece.length && this.length <= MAX_LENGTH; at++) {
      const code = piece.charCodeAt(at);
      if (this.escaping !== 0) {
        this.escaping = this.escaping > 0 ? this.escaping - 1 : code === 0x78 ? 2 : 0;
      } else if (code === 0x22) {
        if (from < 0) {
          this.keep(elision(-this.room));
          from = at;
        }
        this.quoted = !this.quoted;
        this.room = ARGUMENT_LENGTH[this.length < ROOMY ? 'roomy' : 'tight'];
      } else if (this.quoted) {
        if (code === 0x5c) this.escaping = -1;
        if (this.room-- !== 0) continue;
        this.keep(piece.slice(from, at));
        from = -1;
      }
    }
    if (from >= 0) this.keep(piece.slice(from));
  }

  /** Undefined if even the shortened line is over 64 MB. */
  text(): string | undefined {
    return this.length > MAX_LENGTH ? undefined : this.kept.join('');
  }

  private keep(text: string): void {
    if (this.length > MAX_LENGTH) return;
    this.kept.push(detached(text));
    this.length += text.length;
  }
}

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
