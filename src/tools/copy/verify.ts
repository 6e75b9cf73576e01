/** The final comparison. It reads both sides afresh, and writes only to put back expiry times that a slot's move shifted. */

import type { Name } from '../shared/deployment/walk.js';
import { widened } from '../shared/hash/hash-index.js';
import { knows } from './abilities.js';
import type { Context } from './context.js';
import { differences, GRACE, lookAgain, stillOnTarget } from './differences.js';
import { StartOver } from './failures.js';
import { Mover, type Route, routesOf } from './mover.js';
import { Mark, secondsOf } from './state/copied-keys.js';
import { changedMidway, type KeyValue } from './value/value.js';
import { walkSource } from './walk.js';

const MOST_SUSPECTS = 100_000;
const CAME_BACK = 'Keys that the copy had deleted are on the target again. Delete them there.';
/** The types of payload from here on came with fields that expire. */
const FIRST_TYPE_WITH_FIELD_EXPIRY = 22;

/** When the last field of a hash expires, and takes the key along. -1 if one of them stays. */
async function lastFieldExpiry(value: KeyValue): Promise<number> {
  let last = -1;
  try {
    for await (const page of value.pages()) {
      if (page.type !== 'hash' || (page.items.length > 0 && (page.expiries?.includes(-1) ?? true))) return -1;
      for (const at of page.expiries ?? []) last = Math.max(last, Number(at));
    }
  } catch (error) {
    if (!changedMidway(error)) throw error;
  }
  return last;
}

export class Comparison {
  private readonly suspects = new Map<number, Route>();
  /** By a key's number in `copiedKeys`, when it will go by itself, as `secondsOf` counts time. */
  private ends = new Int32Array(0);
  private readonly mover: Mover;

  constructor(private readonly context: Context) {
    this.mover = new Mover(context, false);
    context.counts.compared = 0;
    context.problems.forget('content-differs', 'other-target-keys');
  }

  /** Compares every selected key of the source. */
  async walk(): Promise<void> {
    const { context } = this;
    await walkSource(context, 'Comparing', async (keys) => {
      const routes = routesOf(context, keys).filter(({ id }) => context.copiedKeys.once(id, Mark.compared));
      // These were measured when they were copied. Rounded up as they are, the sizes still bound a run.
      const known = routes.map(({ id }) => context.copiedKeys.sizeOf(id));
      this.suspect(await this.differing(routes, known.includes(0) ? undefined : known));
      context.counts.compared += routes.length;
    });
  }

  /** Compares these keys again, since they have been touched. */
  revisit(keys: readonly Name[]): void {
    const { copiedKeys } = this.context;
    const routes = routesOf(this.context, keys);
    for (const { id } of routes) copiedKeys.mark(id, Mark.compared);
    this.suspect(routes);
  }

  /** Compares these keys of the target again, unless they have only expired. */
  async revisitOnTarget(names: readonly Name[]): Promise<void> {
    const { context } = this;
    const { target, copiedKeys, problems } = context;
    const expiries = await target.expiries(names);
    const now = secondsOf(Date.now() + GRACE);
    const touched = new Map<number, Name>();
    for (const [index, name] of names.entries()) {
      const id = copiedKeys.find(name);
      if (expiries[index] !== -2 || (this.ends[id] ?? 0) > now) touched.set(id, name);
    }
    if (touched.size === 0) return;
    // Only a walk tells which key of the source has a given name.
    await walkSource(context, 'Comparing keys that changed on the target', (keys) =>
      this.suspect(routesOf(context, keys).filter(({ id }) => touched.delete(id))),
    );
    for (const name of await stillOnTarget(context, [...touched.values()])) problems.addKey('content-differs', name);
  }

  /** Looks for keys that only the target has. */
  async findExtras(): Promise<void> {
    const { target, copiedKeys, problems, counts, signal } = this.context;
    const expectsExtras = copiedKeys.some((id) => copiedKeys.tracks(id) && !copiedKeys.has(id, Mark.compared));
    if (!expectsExtras && (await target.size()) === counts.compared) return;
    const extras: Name[] = [];
    const complete = await target.scanAll(signal, (name) => {
      const id = copiedKeys.find(name);
      if (copiedKeys.has(id, Mark.compared)) return;
      // A key that the copy deleted comes back if the target restarts or fails over.
      if (!copiedKeys.everTracked(id)) problems.addKey('other-target-keys', name);
      else if (extras.push(name) > MOST_SUSPECTS) problems.addKey('content-differs', extras.pop() as Name);
    });
    if (expectsExtras && !complete) throw new StartOver('slots of the target are moving');
    for (const name of await stillOnTarget(this.context, extras)) {
      problems.addKey('content-differs', name, copiedKeys.tracked(copiedKeys.find(name)) ? CAME_BACK : undefined);
    }
  }

  /** Gives the keys that seemed to differ two more looks, and reports those that still do. */
  async conclude(): Promise<void> {
    const suspects = [...this.suspects.values()];
    this.suspects.clear();
    const left = await lookAgain(this.context, suspects, (some) => this.differing(some));
    for (const { name } of left) this.context.problems.addKey('content-differs', name);
  }

  /** Records that both sides agreed. The application may be switched from now on, and what it deletes must stay so. */
  async record(): Promise<void> {
    const { copiedKeys } = this.context;
    for (let id = 0; id < this.ends.length; id++)
      if (this.ends[id] !== 0) copiedKeys.verify(id, this.ends[id] as number);
    await copiedKeys.saved();
  }

  private suspect(routes: readonly Route[]): void {
    for (const route of routes) {
      if (this.suspects.size < MOST_SUSPECTS) this.suspects.set(route.id, route);
      else this.context.problems.addKey('content-differs', route.name);
    }
  }

  private async differing(routes: readonly Route[], known?: readonly number[]): Promise<Route[]> {
    const compare = (some: readonly Route[], sizes?: readonly number[]): ReturnType<typeof differences> =>
      differences(this.context, some, sizes, (run, values) => this.noteEnds(run, values));
    const found = await compare(routes, known);
    const shifted = found.filter(({ kind }) => kind === 'shifted').map(({ route }) => route);
    if (shifted.length === 0) return found.map(({ route }) => route);
    await this.mover.move(shifted);
    return [...found.filter(({ kind }) => kind !== 'shifted'), ...(await compare(shifted))].map(({ route }) => route);
  }

  private async noteEnds(routes: readonly Route[], values: readonly (KeyValue | undefined)[]): Promise<void> {
    const hasFieldExpiry = await knows(this.context.source, 'HPEXPIRETIME');
    for (let i = 0; i < routes.length; i++) {
      const { id } = routes[i] as Route;
      const value = values[i];
      let end = value === undefined ? 0 : secondsOf(Number(value.expiresAt));
      if (value !== undefined && hasFieldExpiry && value.string === undefined) {
        const mayExpire = (value.payload?.[0] ?? FIRST_TYPE_WITH_FIELD_EXPIRY) >= FIRST_TYPE_WITH_FIELD_EXPIRY;
        if (mayExpire && (await value.type()) === 'hash') end = Math.min(end, secondsOf(await lastFieldExpiry(value)));
      }
      if (id >= this.ends.length)
        this.ends = widened(this.ends, Math.max(this.context.copiedKeys.size, 2 * this.ends.length));
      this.ends[id] = end;
    }
  }
}
