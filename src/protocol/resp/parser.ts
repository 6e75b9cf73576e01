import { constants, isUtf8 } from 'node:buffer';
import { ErrorFrame, Frame, Framer, tooLarge } from './frame.js';
import { objectOf } from './object.js';
import { ErrorReply, NotText, ProtocolViolation, type ReplyForm, unknownType } from './reply.js';
import { returnBuffer, takeBuffer } from './spare-buffers.js';
import { type Bytes, copyOf, TextWindow } from './text.js';

const { MAX_STRING_LENGTH } = constants;

export const MAX_DEPTH = 512;
const MAX_STRING_BYTES = 2 ** 31 - 1;
const MAX_NUMBER_BYTES = 64 * 1024;
const DIRECT_BYTES = 128 * 1024;
/** Up to this many digits, a double holds an integer exactly. */
const EXACT_DIGITS = 15;

const CR = 13;
const LF = 10;
const MINUS = 45;
const ZERO = 48;
const BULK = 36; // $
const VERBATIM = 61; // =
const BULK_ERROR = 33; // !
const SIMPLE = 43; // +
const ERROR = 45; // -
const INTEGER = 58; // :
const DOUBLE = 44; // ,
const BIG_NUMBER = 40; // (
const BOOLEAN = 35; // #
const NULL = 95; // _
const ARRAY = 42; // *
const SET = 126; // ~
const MAP = 37; // %
const ATTRIBUTE = 124; // |
const PUSH = 62; // >
const TYPES = '$=!+-:,(#_*~%|>';

export interface ReplySink {
  /** The form of the reply that starts now. A list gives the form of each element of an array, as EXEC needs. */
  nextForm(): ReplyForm | readonly ReplyForm[];
  /** `size` is the number of bytes in the reply's strings. */
  onReply(reply: unknown, size: number): void;
  /** Whether the reply that is arriving must be kept at any size, since asking again would not give it. */
  needsReply?(): boolean;
  /** Out-of-band data, in the form `'names'`. */
  onPush(push: unknown[]): void;
}

/** An aggregate whose elements are still arriving. */
interface Open {
  readonly type: number;
  readonly items: unknown[];
  readonly length: number;
  filled: number;
  readonly parent: Open | undefined;
  readonly depth: number;
}

/** Parses RESP3 in place, from pieces cut anywhere. It keeps no reference to a piece, and reads each byte once. */
export class Parser {
  private open: Open | undefined = undefined;
  private form: ReplyForm = 'text';
  private forms: readonly ReplyForm[] | undefined = undefined;
  private size = 0;
  /** The reply, or the current element of EXEC's, has a string that can't be text. */
  private notText = false;
  /** The reply has outgrown its limit, and its further strings are not kept. */
  private dropped = false;
  private readonly window = new TextWindow();
  /** The pieces of a line that has not ended yet. */
  private line: Buffer[] = [];
  private lineBytes = 0;
  /** A string, with its CRLF, that has not all arrived yet. */
  private bulk: Bytes | undefined = undefined;
  private bulkType = BULK;
  private bulkFilled = 0;
  private framer: Framer | undefined = undefined;

  constructor(
    private readonly sink: ReplySink,
    private readonly largestFrame = Number.POSITIVE_INFINITY,
  ) {}

  /** Where the next bytes belong, if they are the rest of a long string. Reading them there saves a copy. */
  destination(): Buffer | undefined {
    const { bulk, bulkFilled } = this;
    return bulk !== undefined && bulk.length - bulkFilled > DIRECT_BYTES ? bulk.subarray(bulkFilled) : undefined;
  }

  /** Parses `piece[0, end)`. Throws a {@link ProtocolViolation} on garbage. */
  feed(piece: Buffer, end: number): void {
    let at = 0;
    this.framer?.reset();
    if (this.framer?.midFrame) at = this.takeFrame(piece as Bytes, 0, end);
    if (this.lineBytes > 0) at = this.continueLine(piece, end);
    if (this.bulk !== undefined) at = this.continueBulk(this.bulk, piece, at, end);
    this.parse(piece as Bytes, at, end);
  }

  private parse(bytes: Bytes, start: number, end: number): void {
    let at = start;
    this.window.reset(end);
    while (at < end) {
      const type = bytes[at] as number;
      this.chooseForm(type);
      if (this.form === 'frame') {
        at = this.takeFrame(bytes, at, end);
        continue;
      }
      const from = at + 1;
      // Most lines are a count or an integer, so read the digits on the way to the line's end.
      let to = from;
      let number = 0;
      for (; to < end; to++) {
        const digit = (bytes[to] as number) - ZERO;
        if (digit < 0 || digit > 9) break;
        number = number * 10 + digit;
      }
      const digits = to > from && to - from <= EXACT_DIGITS && bytes[to] === CR;
      while (to < end && bytes[to] !== CR) to++;
      if (to + 2 > end) {
        this.keepLine(bytes, at, end);
        return;
      }
      if (bytes[to + 1] !== LF) throw new ProtocolViolation('a line does not end in CRLF');
      at = to + 2;

      if (digits && (type === BULK || type === VERBATIM || type === BULK_ERROR)) {
        this.size += number;
        if (at + number + 2 > end) {
          this.startBulk(type, number, bytes, at, end);
          return;
        }
        this.complete(this.bulkValue(type, bytes, at, at + number));
        at += number + 2;
      } else if (digits && (type === INTEGER || type === DOUBLE)) {
        this.complete(number);
      } else if (digits && (type === ARRAY || type === SET || type === PUSH)) {
        this.begin(type, number);
      } else if (digits && (type === MAP || type === ATTRIBUTE)) {
        this.begin(type, number * 2);
      } else if (type === SIMPLE) {
        this.complete(this.statusValue(bytes, from, to));
      } else {
        this.complete(lineValue(type, bytes, from, to, this.window));
      }
    }
  }

  private takeFrame(bytes: Bytes, at: number, end: number): number {
    this.framer ??= new Framer(this.largestFrame, this.sink);
    const after = this.framer.take(bytes, at, end);
    if (after < 0) return end;
    const { frame } = this.framer;
    this.framer.frame = undefined;
    this.sink.onReply(frame, frame instanceof Frame ? frame.length : 0);
    return after;
  }

  private chooseForm(type: number): void {
    const { open } = this;
    if (open === undefined) {
      const form = type === PUSH ? 'names' : this.sink.nextForm();
      this.size = 0;
      this.forms = typeof form === 'string' ? undefined : form;
      this.form = typeof form === 'string' ? form : 'text';
    } else if (this.forms !== undefined && open.depth === 1) {
      this.form = this.forms[open.filled] ?? 'text';
    }
  }

  private bulkValue(type: number, bytes: Bytes, start: number, to: number): unknown {
    if (bytes[to] !== CR || bytes[to + 1] !== LF) throw new ProtocolViolation('a string is longer than its length');
    if (type === BULK_ERROR) return new ErrorReply(bytes.utf8Slice(start, to));
    if (this.size > this.largestFrame && this.isDispensable()) return null;
    const from = type === VERBATIM ? Math.min(start + 'txt:'.length, to) : start;
    const { form, window } = this;
    if (form !== 'bytes' && form !== 'raw') {
      const fits = to - from <= MAX_STRING_LENGTH;
      if (fits) {
        const text = bytes === this.bulk ? window.alone(bytes, from, to) : window.text(bytes, from, to);
        if (this.wasText(bytes, from, to)) return text;
      }
      this.notText ||= form === 'text' || !fits;
    }
    return bytes === this.bulk ? bytes.subarray(from, to) : copyOf(bytes, from, to);
  }

  /** A status is text in every form, unless a script has put other bytes in it. */
  private statusValue(bytes: Bytes, from: number, to: number): string | Buffer {
    if (to - from === 2 && bytes[from] === 79 && bytes[from + 1] === 75) return 'OK';
    const text = this.window.text(bytes, from, to);
    if (this.wasText(bytes, from, to)) return text;
    this.notText ||= this.form === 'text';
    return copyOf(bytes, from, to);
  }

  /** Whether the string that the window has just decoded from these bytes will do. */
  private wasText(bytes: Bytes, from: number, to: number): boolean {
    return !this.window.replaced || this.form === 'report' || isUtf8(bytes.subarray(from, to));
  }

  private begin(type: number, length: number): void {
    const depth = (this.open?.depth ?? 0) + 1;
    if (depth > MAX_DEPTH) throw new ProtocolViolation(`a reply is nested more than ${MAX_DEPTH} deep`);
    // Garbage may claim any length, so only so much is set aside before the elements have come.
    const items = new Array<unknown>(Math.min(length, depth === 1 ? 2 ** 20 : 1024));
    // It becomes an array of any values here, so that `complete` meets only one kind.
    if (length > 0) items[0] = undefined;
    if (length > 0) this.open = { type, items, length, filled: 0, parent: this.open, depth };
    else if (type !== ATTRIBUTE && type !== PUSH) this.complete(this.aggregateValue(type, items));
  }

  private aggregateValue(type: number, items: unknown[]): unknown {
    if (type !== MAP || this.form === 'raw') return items;
    // Such a field can't name a property without losing its bytes, and perhaps its difference from another.
    const odd =
      (this.form === 'bytes' || this.form === 'names' || this.notText) &&
      items.some((item, i) => i % 2 === 0 && item instanceof Buffer && (this.notText || !isUtf8(item)));
    return odd ? items : objectOf(items);
  }

  private complete(element: unknown): void {
    let value = element;
    for (let open = this.open; open !== undefined; open = this.open) {
      if (this.notText && this.forms !== undefined && open.depth === 1) value = this.refused(value);
      open.items[open.filled++] = value;
      if (open.filled < open.length) return;
      this.open = open.parent;
      // An attribute describes the value after it, and is not one.
      if (open.type === ATTRIBUTE) return;
      if (open.type === PUSH) {
        this.notText = false;
        this.sink.onPush(open.items);
        return;
      }
      value = this.aggregateValue(open.type, open.items);
    }
    if (this.size > this.largestFrame && this.dropped) {
      value = new ErrorFrame(tooLarge(this.largestFrame));
      this.dropped = false;
    }
    this.sink.onReply(this.notText ? this.refused(value) : value, this.size);
  }

  /** A list of names, as KEYS gives it, has the limit of a frame. */
  private isDispensable(): boolean {
    let root = this.open;
    while (root?.parent !== undefined) root = root.parent;
    this.dropped ||= this.form === 'names' && root?.type === ARRAY && this.sink.needsReply?.() !== true;
    return this.dropped;
  }

  private refused(reply: unknown): NotText {
    this.notText = false;
    return new NotText(reply);
  }

  private keepLine(bytes: Buffer, from: number, to: number): void {
    this.lineBytes += to - from;
    this.line.push(copyOf(bytes, from, to));
    const type = this.line[0]?.[0] as number;
    if (!TYPES.includes(String.fromCharCode(type))) throw unknownType(type);
    if (this.lineBytes > (type === SIMPLE || type === ERROR ? MAX_STRING_BYTES : MAX_NUMBER_BYTES)) {
      throw new ProtocolViolation('a line does not end');
    }
  }

  private continueLine(piece: Buffer, end: number): number {
    const after = piece.subarray(0, end).indexOf(LF) + 1;
    if (after === 0) {
      this.keepLine(piece, 0, end);
      return end;
    }
    const line = Buffer.concat([...this.line, piece.subarray(0, after)]) as Bytes;
    if (line[line.length - 2] !== CR) throw new ProtocolViolation('a line does not end in CRLF');
    this.line = [];
    this.lineBytes = 0;
    this.parse(line, 0, line.length);
    return after;
  }

  private startBulk(type: number, length: number, bytes: Buffer, from: number, end: number): void {
    if (length > MAX_STRING_BYTES) throw new ProtocolViolation(`a string claims to have ${length} bytes`);
    this.bulk = takeBuffer(length + 2) as Bytes;
    this.bulkType = type;
    this.bulkFilled = bytes.copy(this.bulk, 0, from, end);
  }

  private continueBulk(bulk: Bytes, piece: Buffer, at: number, end: number): number {
    const inPlace = piece.buffer === bulk.buffer && piece.byteOffset === bulk.byteOffset + this.bulkFilled;
    const copied = inPlace ? end : piece.copy(bulk, this.bulkFilled, at, end);
    this.bulkFilled += copied;
    if (this.bulkFilled === bulk.length) {
      const value = this.bulkValue(this.bulkType, bulk, 0, bulk.length - 2);
      this.bulk = undefined;
      if (typeof value === 'string') returnBuffer(bulk);
      this.complete(value);
    }
    return at + copied;
  }
}

const reading: ReplySink & { form: ReplyForm | readonly ReplyForm[]; value: unknown } = {
  form: 'text',
  value: undefined,
  nextForm: () => reading.form,
  onReply(reply) {
    reading.value = reply;
  },
  onPush(push) {
    reading.value = push;
  },
};
let reader = new Parser(reading);

/** The value that a frame holds. Throws a {@link ProtocolViolation} if it is nested too deep. */
export function readFrame(frame: Frame, form: ReplyForm | readonly ReplyForm[]): unknown {
  reading.form = form;
  try {
    reader.feed(frame.whole(), frame.length);
  } catch (violation) {
    reader = new Parser(reading);
    throw violation;
  }
  const { value } = reading;
  reading.value = undefined;
  return value;
}

/** The value of a reply that is one line, and not a plain count or integer. */
function lineValue(type: number, bytes: Bytes, from: number, to: number, window: TextWindow): unknown {
  if (type === NULL && from === to) return null;
  // What TTL says of most keys.
  if (type === INTEGER && to - from === 2 && bytes[from] === MINUS && bytes[from + 1] === ZERO + 1) return -1;
  const text = window.text(bytes, from, to);
  if (type === ERROR) return new ErrorReply(text);
  if ((type === INTEGER || type === BIG_NUMBER) && /^[+-]?\d+$/.test(text)) {
    return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  }
  if (type === DOUBLE) {
    const value = Number(text.endsWith('f') ? text.replace('inf', 'Infinity') : text);
    if ((text !== '' && !Number.isNaN(value)) || /^-?nan/i.test(text)) return value;
  }
  if (type === BOOLEAN && (text === 't' || text === 'f')) return text === 't';
  if ((type === BULK || type === ARRAY) && text === '-1') return null;
  const name = String.fromCharCode(type);
  throw TYPES.includes(name) ? new ProtocolViolation(`a "${name}" line is malformed`) : unknownType(type);
}
