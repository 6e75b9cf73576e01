/** One line of MONITOR: `1700000000.123456 [0 10.0.0.5:51234] "SET" "k\xff" "v"`. */
import { isUtf8 } from 'node:buffer';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const BRACKET = 0x5d;
/** A string for each of millions of short arguments would take many times the memory of their line. */
const MOST_ARGS = 50_000;
const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t', a: '\x07', b: '\b' };

/** Not the server's: it stands for that many bytes which were left out of a very long argument. */
export function elision(bytes: number): string {
  return `\\z${bytes};`;
}

/** The closing quote of the argument that opens at `start`, or -1 if none does. */
function endOfArgument(text: string, start: number): number {
  if (start >= text.length || text.charCodeAt(start) !== QUOTE) return -1;
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 0) continue;
    // A line that was cut off and has the next one joined to it would have its values read as keys.
    return at + 1 < text.length && text.charCodeAt(at + 1) > SPACE ? -1 : at;
  }
  return -1;
}

/** An argument as the client sent it: text, unless it is not valid UTF-8. */
export function unescaped(argument: string): string | Buffer {
  if (!argument.includes('\\')) return argument;
  const bytes = Buffer.from(argument);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    let byte = bytes[at] as number;
    if (byte === BACKSLASH) {
      const kind = String.fromCharCode(bytes[++at] as number);
      if (kind === 'x') {
        byte = digitOf(bytes[++at] as number) * 16 + digitOf(bytes[++at] as number);
      } else {
        byte = (CONTROLS[kind] ?? kind).charCodeAt(0);
      }
    }
    bytes[length++] = byte;
  }
  const sent = bytes.subarray(0, length);
  return isUtf8(sent) ? sent.toString() : sent;
}

function digitOf(hex: number): number {
  return (hex & 15) + (hex > 0x39 ? 9 : 0);
}

/** How many bytes an argument had. */
export function sizeOf(argument: string): number {
  let size = argument.length;
  for (let at = argument.indexOf('\\'); at >= 0; at = argument.indexOf('\\', at + 2)) {
    const kind = argument[at + 1];
    if (kind === 'z') return size - (argument.length - at) + Number.parseInt(argument.slice(at + 2), 10);
    size -= kind === 'x' ? 3 : 1;
  }
  return size;
}

/** One instance reads line after line, and cuts out only the arguments that are asked for. */
export class MonitorLine {
  text = '';
  database = 0;
  /** The arguments read so far, with their escapes, or the first 50,000 of them. The first is the command's name. */
  args: string[] = [];
  /** How many arguments have been read. */
  count = 0;
  private clientStart = 0;
  private clientEnd = 0;
  /** Where the next argument's quote should be. */
  private next = 0;

  /** False if `text` does not start as a line of MONITOR does. */
  read(text: string): boolean {
    // A search for one character is several times as fast as one for two.
    const open = text.indexOf('[');
    const close = text.indexOf('"', open) - 2;
    const first = text.charCodeAt(0);
    if (open < 0 || close < 0 || text.charCodeAt(close) !== BRACKET || first < 0x30 || first > 0x39) return false;
    const nameEnd = endOfArgument(text, close + 2);
    if (nameEnd < 0) return false;
    let at = open + 1;
    this.database = 0;
    for (let code = text.charCodeAt(at); code !== SPACE; code = text.charCodeAt(++at)) {
      if (code < 0x30 || code > 0x39 || at >= close) return false;
      this.database = this.database * 10 + code - 0x30;
    }
    this.text = text;
    this.clientStart = at + 1;
    this.clientEnd = close;
    this.next = nameEnd + 2;
    this.args = [text.slice(close + 3, nameEnd)];
    this.count = 1;
    return true;
  }

  /** Also takes a line with indentation or the protocol's plus sign, as a saved log may have. */
  readLeniently(text: string): boolean {
    return this.read(text) || this.read(text.replace(/^\s*\+?/, ''));
  }

  /** The argument after those in `args`, if it is there and whole. It stays unread. */
  peek(): string | undefined {
    const end = endOfArgument(this.text, this.next);
    return end < 0 ? undefined : this.text.slice(this.next + 1, end);
  }

  /** Reads on until there are `count` arguments or the line ends. False if it is cut off or malformed before that. */
  readUpTo(count: number): boolean {
    const { text, args } = this;
    while (this.count < count && this.next < text.length) {
      const end = endOfArgument(text, this.next);
      if (end < 0) return text.slice(this.next).trim() === '';
      if (this.count++ < MOST_ARGS) args.push(text.slice(this.next + 1, end));
      this.next = end + 2;
    }
    return true;
  }

  /** All arguments that have been read, also those that `args` has no room for. */
  *everyArgument(): Generator<string> {
    for (let start = this.clientEnd + 2; start < this.next; ) {
      const end = endOfArgument(this.text, start);
      yield this.text.slice(start + 1, end);
      start = end + 2;
    }
  }

  /** `host:port`, `unix:path`, or `lua` for a script's call. */
  get client(): string {
    return this.text.slice(this.clientStart, this.clientEnd);
  }

  get fromScript(): boolean {
    return this.clientEnd - this.clientStart === 3 && this.text.startsWith('lua', this.clientStart);
  }

  /** By the server's clock, in seconds. */
  get time(): number {
    return Number.parseFloat(this.text);
  }
}
