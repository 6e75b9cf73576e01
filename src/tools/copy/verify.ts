/** The comparison. It reads both sides afresh, and writes only to put back expiry times that a slot's move shifted. */

import type { Name } from '../shared/deployment/walk.js';
import { originOf } from '../shared/hash/name.js';
import { knows } from './abilities.js';
import { noteOthers } from './back/sharing.js';
import type { Changes } from './changes.js';
import type { Context } from './context.js';
import { differences, GRACE, latestClock, lookAgain, stillOnTarget } from './differences.js';
import { StartOver } from './failures.js';
import { Mover, type Route, routesOf } from './mover.js';
import { Mark, secondsOf } from './state/copied-keys.js';
import { piecesOf } from './value/page.js';
import { BIG_BYTES, changedMidway, type KeyValue } from './value/value.js';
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

/** Says whether somebody else will compare a key. */
type Taker = (route: Route) => boolean;

/** A key stays compared until either side tells of a change. One that seemed to differ is a suspect until it agrees. */
export class Comparison {
  private readonly suspects = new Map<number, { readonly route: Route; readonly since: number }>();
  private readonly mover: Mover;

  constructor(
    private readonly context: Context,
    private readonly targetChanges: Changes,
  ) {
    this.mover = new Mover(context, false);
    context.problems.forget('content-differs', 'other-target-keys');
  }

  /** Compares every selected key of the source, and gives the copy's keys that only the target seems to have. */
  async walk(takes?: Taker): Promise<Name[]> {
    const { context } = this;
    const { copiedKeys, counts } = context;
    counts.compared = 0;
    copiedKeys.unmarkAll(Mark.compared);
    await walkSource(context, 'Comparing', async (keys) => {
      const routes = routesOf(context, keys).filter(
        (route) =>
          copiedKeys.once(route.id, Mark.compared) && !copiedKeys.has(route.id, Mark.moving) && !takes?.(route),
      );
      // These were measured when they were copied. Rounded up as they are, the sizes still bound a run.
      const known = routes.map(({ id }) => copiedKeys.sizeOf(id));
      this.suspect(await this.differing(routes, known.includes(0) ? undefined : known));
      counts.compared += routes.length;
    });
    return this.findExtras(takes === undefined);
  }

  /** Reports those of the keys from {@link walk} that have not been compared since. */
  async reportExtras(names: readonly Name[]): Promise<void> {
    const { copiedKeys, problems } = this.context;
    const left = names.filter((name) => !copiedKeys.has(copiedKeys.find(name), Mark.compared | Mark.moving));
    for (const name of await stillOnTarget(this.context, left)) {
      problems.addKey('content-differs', name, copiedKeys.tracked(copiedKeys.find(name)) ? CAME_BACK : undefined);
    }
  }

  /** The copy is about to write these keys, so the target's notices of them mean nothing until {@link begin}. */
  expectWrites(routes: readonly Route[]): void {
    for (const { id } of routes) {
      this.context.copiedKeys.mark(id, Mark.moving);
      this.suspects.delete(id);
    }
  }

  /** The key has changed since, and will be compared again. */
  dismiss({ id }: Route): void {
    this.suspects.delete(id);
  }

  /** These keys are about to be read on both sides. */
  async begin(routes: readonly Route[]): Promise<void> {
    const { target, copiedKeys } = this.context;
    await target.hearAll();
    for (const { id } of routes) {
      copiedKeys.mark(id, Mark.moving, false);
      copiedKeys.mark(id, Mark.compared);
      this.suspects.delete(id);
    }
  }

  async compare(routes: readonly Route[]): Promise<void> {
    if (routes.length === 0) return;
    await this.begin(routes);
    const known = routes.map(({ id }) => this.context.copiedKeys.sizeOf(id));
    this.suspect(
      await this.differing(routes, known.some((size) => size === 0 || size > BIG_BYTES) ? undefined : known),
    );
  }

  /** Has these keys compared again, since they have been touched. */
  revisit(keys: readonly Name[]): void {
    this.suspect(routesOf(this.context, keys));
  }

  /** Compares the keys that have changed on the target, unless they have only expired. With `all`, up to this moment. */
  async revisitOnTarget(all: boolean, takes?: Taker): Promise<void> {
    const { context, targetChanges } = this;
    const { target, copiedKeys, naming, problems } = context;
    const names = all ? await targetChanges.takeAll(target) : targetChanges.keys.take();
    if (names.length === 0) return;
    const expiries = await target.expiries(names);
    const now = (await latestClock(context)) + GRACE;
    const routes: Route[] = [];
    const untraced = new Map<number, Name>();
    for (const [index, name] of names.entries()) {
      const id = copiedKeys.find(name);
      if (copiedKeys.has(id, Mark.moving) || (expiries[index] === -2 && !copiedKeys.isExpected(id, now))) continue;
      if (!copiedKeys.everTracked(id)) {
        if (!context.staging.isDraft(name)) this.reportOthers(name);
        continue;
      }
      const origin = copiedKeys.origins[id];
      const key = naming.keysFor(name).find((one) => origin === 0 || origin === originOf(one));
      if (key === undefined) untraced.set(id, name);
      else routes.push({ key, name, id });
    }
    if (untraced.size > 0) {
      // Only a walk tells which key of the source has such a name.
      await walkSource(context, 'Comparing keys that changed on the target', (keys) => {
        routes.push(...routesOf(context, keys).filter(({ id }) => untraced.delete(id)));
      });
    }
    for (const some of piecesOf(routes.filter((route) => !takes?.(route)))) this.suspect(await this.differing(some));
    for (const name of await stillOnTarget(context, [...untraced.values()])) problems.addKey('content-differs', name);
  }

  /** Gives the suspects one more look. */
  async lookAtSuspects(): Promise<void> {
    const small = [...this.suspects.values()].filter(
      ({ route }) => this.context.copiedKeys.sizeOf(route.id) <= BIG_BYTES,
    );
    for (const routes of piecesOf(small.map(({ route }) => route))) {
      const left = new Set(await this.differing(routes));
      for (const route of routes) if (!left.has(route)) this.suspects.delete(route.id);
    }
  }

  /** The keys that have differed since before `time`, although neither side has told of a change, or that can't be copied. */
  differingSince(time: number): Route[] {
    const lasts = ({ route, since }: { route: Route; since: number }): boolean =>
      since < time || this.context.copiedKeys.has(route.id, Mark.unstorable);
    return [...this.suspects.values()].filter(lasts).map(({ route }) => route);
  }

  /** Gives suspects, by default all, a few more looks, and reports those that still differ. */
  async conclude(routes = this.differingSince(Number.POSITIVE_INFINITY)): Promise<void> {
    for (const { id } of routes) this.suspects.delete(id);
    const left = await lookAgain(this.context, routes, (some) => this.differing(some));
    for (const { name } of left) this.context.problems.addKey('content-differs', name);
  }

  /** If the source `isStill`, equal counts show that there are none. */
  private async findExtras(isStill: boolean): Promise<Name[]> {
    const { target, copiedKeys, staging, problems, counts, signal } = this.context;
    const isDone = (id: number): boolean => copiedKeys.has(id, Mark.compared | Mark.moving);
    const expectsExtras = copiedKeys.some((id) => copiedKeys.tracks(id) && !isDone(id));
    if (isStill && !expectsExtras && (await target.size()) === counts.compared) return [];
    const extras: Name[] = [];
    problems.forget('other-target-keys');
    const complete = await target.scanAll(signal, (name) => {
      const id = copiedKeys.find(name);
      if (isDone(id) || staging.isDraft(name)) return;
      // A key that the copy deleted comes back if the target restarts or fails over.
      if (!copiedKeys.everTracked(id)) this.reportOthers(name);
      else if (extras.push(name) > MOST_SUSPECTS) problems.addKey('content-differs', extras.pop() as Name);
    });
    if (expectsExtras && !complete) throw new StartOver('slots of the target are moving');
    return extras;
  }

  private reportOthers(name: Name): void {
    this.context.problems.addKey('other-target-keys', name);
    noteOthers(this.context, name);
  }

  private suspect(routes: readonly Route[]): void {
    const since = performance.now();
    for (const route of routes) {
      if (this.suspects.has(route.id)) continue;
      if (this.suspects.size < MOST_SUSPECTS) this.suspects.set(route.id, { route, since });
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
      if (value === undefined) continue;
      let end = secondsOf(Number(value.expiresAt));
      if (hasFieldExpiry && value.string === undefined) {
        const mayExpire = (value.payload?.[0] ?? FIRST_TYPE_WITH_FIELD_EXPIRY) >= FIRST_TYPE_WITH_FIELD_EXPIRY;
        if (mayExpire && (await value.type()) === 'hash') end = Math.min(end, secondsOf(await lastFieldExpiry(value)));
      }
      this.context.copiedKeys.expect(id, end);
    }
  }
}
