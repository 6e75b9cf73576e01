/** MGET, MSET, DEL, UNLINK, EXISTS and TOUCH over any slots: one command for each slot's keys, all sent at once. */
import { Call, type Reject, type Resolve } from '../cluster/call.js';
import { LARGE_BYTES } from '../cluster/large-keys.js';
import { DIVIDED, type Router } from '../cluster/router.js';
import type { View } from '../cluster/settings.js';
import type { SlotwiseError } from '../errors.js';
import { SLOT_COUNT, slotOfName } from '../keys/slot.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { lookupCommand } from '../metadata/lookup.js';
import type { Wire } from '../resp/encoder.js';
import { weigh } from './arguments.js';
import { withLifetimes } from './lifetimes.js';
import { SPLITTABLE } from './prepare.js';
import { CHUNK, patientView, Results } from './results.js';

const GET = lookupCommand('GET') as CommandInfo;
const SET = lookupCommand('SET') as CommandInfo;
/** A part ends before its values outgrow the shared connection. */
const PART_LENGTH = LARGE_BYTES / 2;

/** While a batch is being split: for each slot, one more than the index of its open part. */
const openPart = new Int32Array(SLOT_COUNT);

export function split(router: Router, whole: Call): void {
  new Split(whole).start(router);
}

class Split {
  private readonly step: number;
  private readonly count: number;
  private readonly view: View;
  private readonly results: Results;
  /** For each key, the index of the next in its part, or 0 after the last. */
  private readonly next: number[];
  private total = 0;

  constructor(private readonly whole: Call) {
    this.step = SPLITTABLE.get(whole.info.name) as number;
    this.count = (whole.argv.length - 1) / this.step;
    this.view = this.count > CHUNK ? patientView(whole.view) : whole.view;
    this.results = new Results(this.count, this.view.progress, () => this.finish());
    this.next = new Array<number>(this.count).fill(0);
  }

  start(router: Router): void {
    if (this.count === 0) this.finish();
    const { argv, lifetimes } = this.whole;
    const { count, step, next } = this;
    const parts: { first: number; last: number; keys: number; length: number; slot: number }[] = [];
    for (let index = 0; index < count; index++) {
      const key = argv[1 + index * step] as Wire;
      const length = step === 1 ? key.length : key.length + (argv[2 + index * step] as Wire).length;
      const slot = slotOfName(key);
      const part = openPart[slot] === 0 ? undefined : parts[(openPart[slot] as number) - 1];
      if (part === undefined || part.keys === CHUNK || part.length + length > PART_LENGTH) {
        openPart[slot] = parts.push({ first: index, last: index, keys: 1, length, slot });
      } else {
        next[part.last] = index;
        part.last = index;
        part.keys++;
        part.length += length;
      }
    }
    for (const { slot } of parts) openPart[slot] = 0;
    for (const { first, keys, length, slot } of parts) {
      const call = keys === 1 ? this.single(first, slot) : this.group(first, slot);
      const bytes = weigh(call.argv, length, undefined);
      if (bytes > LARGE_BYTES) {
        call.lane = 'large';
        router.largeKeys.note(call, 'write', bytes);
      }
      router.submit(lifetimes === undefined ? call : withLifetimes(call));
    }
  }

  /** GET and SET cost the server and the parser less than an MGET or MSET of one key. */
  private single(index: number, slot: number): Call {
    const { argv, info } = this.whole;
    const key = argv[1 + index * this.step] as Wire;
    if (this.step === 2) return this.part(['SET', key, argv[2 + index * 2] as Wire], SET, slot, index);
    if (info.name === 'mget') return this.part(['GET', key], GET, slot, index);
    return this.part([argv[0] as string, key], info, slot, index);
  }

  private group(first: number, slot: number): Call {
    const { argv, info } = this.whole;
    const own = [argv[0] as Wire];
    for (const index of this.indexesFrom(first)) {
      own.push(argv[1 + index * this.step] as Wire);
      if (this.step === 2) own.push(argv[2 + index * 2] as Wire);
    }
    const call = this.part(own, info, slot, first);
    call.resolve = this.resolveGroup;
    call.reject = this.rejectGroup;
    call.divide = () => this.indexesFrom(first).map((index) => this.single(index, slot));
    return call;
  }

  private part(argv: Wire[], info: CommandInfo, slot: number, index: number): Call {
    const call = new Call(argv, info, slot, this.view, undefined);
    call.form = this.whole.form;
    call.lifetimes = this.whole.lifetimes;
    call.index = index;
    call.resolve = this.resolveSingle;
    call.reject = this.rejectSingle;
    return call;
  }

  private indexesFrom(first: number): number[] {
    const indexes = [first];
    for (let index = this.next[first]; index; index = this.next[index]) indexes.push(index);
    return indexes;
  }

  private readonly resolveSingle: Resolve = (reply: unknown, index) => {
    if (typeof reply === 'number') this.total += reply;
    this.results.resolve(reply as never, index);
  };

  private readonly rejectSingle: Reject = (error, index) => {
    if (error.code === 'WRONGTYPE' && this.whole.info.name === 'mget') this.results.resolve(null as never, index);
    else this.results.reject(error, index);
  };

  private readonly resolveGroup: Resolve = (reply: unknown, first) => {
    if (reply === DIVIDED) return;
    const indexes = this.indexesFrom(first);
    let each = reply;
    if (typeof reply === 'number') {
      this.total += reply;
      // A count says which keys it counted only if that is all or none.
      each = reply % indexes.length === 0 ? reply / indexes.length : null;
    }
    const replies = Array.isArray(reply) ? reply : undefined;
    for (let i = 0; i < indexes.length; i++)
      this.results.resolve((replies ? replies[i] : each) as never, indexes[i] as number);
  };

  private readonly rejectGroup: Reject = (error: SlotwiseError, first) => {
    for (const index of this.indexesFrom(first)) this.results.reject(error, index);
  };

  private finish(): void {
    const { whole, results } = this;
    const failure = results.failure(whole.name, 'keys', () => whole.reads);
    if (failure !== undefined) whole.fail(failure);
    else if (whole.info.name === 'mget') whole.succeed(results.values);
    else whole.succeed(this.step === 2 ? 'OK' : this.total);
  }
}
