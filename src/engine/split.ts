/** MGET, MSET, DEL, UNLINK, EXISTS and TOUCH over any slots: one command for each slot's keys, all sent at once. */

import type { SlotwiseError } from '../base/errors.js';
import { Call, type CallOptions, LARGE_BYTES, type Reject, type Resolve } from '../cluster/call.js';
import type { Cluster, Parts } from '../cluster/cluster.js';
import type { View } from '../cluster/settings.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { SLOT_COUNT, slotOfName } from '../protocol/keys/slot.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { Frame, tooLarge } from '../protocol/resp/frame.js';
import { weigh } from './arguments.js';
import { addLifetimeFlag } from './lifetimes.js';
import { withLifetimes } from './multi-call.js';
import { CHUNK, patientView, Results } from './results.js';

const GET = lookupCommand('GET') as CommandInfo;
const SET = lookupCommand('SET') as CommandInfo;

/** With fewer keys, no node's share is worth a write of its own. */
const LEAST_FOR_AHEAD = 256;

/** A hash table of the index of each slot's last key so far. A batch uses only what it needs, and so stays in the cache. */
const lastInSlot = new Int32Array(SLOT_COUNT);

/** Each call that is made for it is added to `calls`. */
export function split(cluster: Cluster, whole: Call, calls?: Call[]): void {
  new Split(cluster, whole, calls).start();
}

/** For each key's index, that of the next key in the same slot. */
type Next = readonly (number | undefined)[];

/** Gives the index of each slot's first key, and fills `next` in. */
function linkBySlot(slots: readonly number[], next: (number | undefined)[]): number[] {
  const mask = Math.min(SLOT_COUNT, 2 ** (34 - Math.clz32(slots.length))) - 1;
  lastInSlot.fill(-1, 0, mask + 1);
  const firsts = new Array<number>(slots.length);
  let found = 0;
  for (let index = 0; index < slots.length; index++) {
    let at = (slots[index] as number) & mask;
    let last = lastInSlot[at] as number;
    for (; last >= 0 && slots[last] !== slots[index]; last = lastInSlot[at] as number) at = (at + 1) & mask;
    if (last < 0) firsts[found++] = index;
    else next[last] = index;
    lastInSlot[at] = index;
  }
  firsts.length = found;
  return firsts;
}

function chainFrom(first: number, next: Next): number[] {
  const indexes = [first];
  for (let index = next[first]; index !== undefined; index = next[index]) indexes.push(index);
  return indexes;
}

function bytesIn(argv: readonly Wire[]): number {
  let length = 0;
  for (let i = 1; i < argv.length; i++) length += (argv[i] as Wire).length;
  return weigh(argv, length, undefined);
}

class Split implements Parts {
  private readonly step: number;
  private readonly count: number;
  readonly slots: number[];
  /** Of a part with one key. GET and SET cost the server and the parser less than an MGET or MSET of one. */
  readonly info: CommandInfo;
  private readonly argv: Wire[];
  readonly view: View;
  private readonly results: Results;
  private readonly rejectSingle: Reject = this.failSingle.bind(this);
  /** What all parts have in common. */
  readonly options: CallOptions;
  /** What groups counted without saying which of their keys. */
  private unassigned = 0;
  /** The bytes that frames may still have in all. */
  private room: number;
  readonly resolve: Resolve;

  constructor(
    private readonly cluster: Cluster,
    private readonly whole: Call,
    readonly calls: Call[] | undefined,
  ) {
    this.step = whole.info.splitStep;
    this.info = this.step === 2 ? SET : whole.info.name === 'mget' ? GET : whole.info;
    this.argv = this.step === 2 ? ['SET', '', ''] : [this.info === GET ? 'GET' : (whole.argv[0] as Wire), ''];
    this.count = (whole.argv.length - 1) / this.step;
    this.slots = new Array<number>(this.count);
    this.view = this.count > CHUNK ? patientView(whole.view) : whole.view;
    const { form, lifetimes, deadline } = whole;
    this.options = { form, lifetimes, deadline };
    this.results = new Results(this.count, this.view.progress, () => this.finish());
    this.room = cluster.settings.largestFrame ?? Number.POSITIVE_INFINITY;
    this.resolve = form === 'frame' ? this.resolveFrame.bind(this) : this.results.resolve;
  }

  start(): void {
    const { count, step, slots } = this;
    const { argv } = this.whole;
    if (count === 0) this.finish();
    for (let index = 0; index < count; index++) slots[index] = slotOfName(argv[1 + index * step] as Wire);
    const next = new Array<number | undefined>(count);
    const firsts = linkBySlot(slots, next);

    // As long as the shares are worth a write each, one node works on its own while the next one's is made.
    const { cluster } = this;
    const { map } = cluster;
    for (let left = firsts.length, ahead = count >= LEAST_FOR_AHEAD; left > 0; ) {
      const node = map.ownerOf(slots[firsts[0] as number] as number);
      let kept = 0;
      for (let at = 0; at < left; at++) {
        const first = firsts[at] as number;
        const slot = slots[first] as number;
        if (ahead && map.ownerOf(slot) !== node) {
          firsts[kept++] = first;
        } else if (next[first] === undefined && this.isPlain(first)) {
          cluster.submitPart(this, first);
        } else {
          const call = next[first] === undefined ? this.callAt(first) : this.group(chainFrom(first, next), slot);
          cluster.submit(withLifetimes(call));
        }
      }
      left = kept;
      ahead &&= node.mainFor(this.view.dialect)?.writeAhead() === true;
    }
  }

  private group(indexes: number[], slot: number): Call {
    const { argv, info } = this.whole;
    const own = [argv[0] as Wire];
    for (const index of indexes) {
      own.push(argv[1 + index * this.step] as Wire);
      if (this.step === 2) own.push(argv[2 + index * 2] as Wire);
    }
    const call = this.part(own, info, slot, { ...this.options, divide: this.divide.bind(this, indexes) });
    call.reportTo(this.resolveGroup.bind(this, indexes), this.rejectGroup.bind(this, indexes));
    return call;
  }

  argvAt(index: number): Wire[] {
    const { argv, step } = this;
    argv[1] = this.whole.argv[1 + index * step] as Wire;
    if (step === 2) argv[2] = this.whole.argv[2 + index * 2] as Wire;
    return argv;
  }

  callAt(index: number): Call {
    const argv = this.argvAt(index).slice();
    if (this.step === 2) addLifetimeFlag(argv, this.whole.lifetimes);
    const call = this.part(argv, this.info, this.slots[index] as number, this.options);
    call.reportTo(this.resolve, this.rejectSingle, index);
    return call;
  }

  private isPlain(index: number): boolean {
    return this.whole.lifetimes === undefined && bytesIn(this.argvAt(index)) <= LARGE_BYTES;
  }

  private part(argv: Wire[], info: CommandInfo, slot: number, options: CallOptions): Call {
    const bytes = bytesIn(argv);
    const large = bytes > LARGE_BYTES;
    const call = new Call(argv, info, slot, this.view, undefined, large ? { ...options, large } : options);
    if (large) this.cluster.noteLarge(call, bytes);
    this.calls?.push(call);
    return call;
  }

  private resolveFrame(frame: Frame, index: number): void {
    this.room -= frame.length;
    this.results.resolve((this.room < 0 ? null : frame) as never, index);
  }

  private failSingle(error: SlotwiseError, index: number): void {
    if (error.code === 'WRONGTYPE' && this.whole.info.name === 'mget') this.results.resolve(null as never, index);
    else this.results.reject(error, index);
  }

  private divide(indexes: number[]): Call[] {
    return indexes.map((index) => this.callAt(index));
  }

  private rejectGroup(indexes: number[], error: SlotwiseError): void {
    for (const index of indexes) this.results.reject(error, index);
  }

  private resolveGroup(indexes: number[], reply: unknown): void {
    let each = reply;
    if (typeof reply === 'number') {
      // A count says which keys it counted only if that is all or none.
      each = reply % indexes.length === 0 ? reply / indexes.length : null;
      if (each === null) this.unassigned += reply;
    }
    const replies = reply instanceof Frame ? reply.items() : Array.isArray(reply) ? reply : undefined;
    for (let i = 0; i < indexes.length; i++) this.resolve((replies ? replies[i] : each) as never, indexes[i] as number);
  }

  private finish(): void {
    const { whole, results } = this;
    const failure = results.failure(whole.name, 'keys', () => whole.reads);
    if (failure !== undefined) whole.fail(failure);
    else if (this.room < 0) whole.succeed(tooLarge(this.cluster.settings.largestFrame as number));
    else if (whole.info.name === 'mget') whole.succeed(results.values);
    else if (this.step === 2) whole.succeed('OK');
    else whole.succeed(results.values.reduce((sum: number, count) => sum + Number(count), this.unassigned));
  }
}
