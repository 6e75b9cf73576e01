/** The final comparison. It reads both sides afresh, and writes nothing. */
import { rest } from '../inspect/pacer.js';
import type { Context } from './context.js';
import { type Route, routesOf } from './mover.js';
import { allEnded, type Name } from './side.js';
import { Mark } from './state/ledger.js';
import { agree, changedMidway, measure, plainlyAgree, readRun, runsOf, type Value } from './value/value.js';
import { walkSource } from './walk.js';

/** A key doesn't expire at quite the same moment on two servers. A difference that is only that is gone after this. */
const GRACE = 1000;
const MOST_SUSPECTS = 100_000;
const PAGE = 500;

async function agreeNow(a: Value | undefined, b: Value | undefined): Promise<boolean> {
  try {
    return await agree(a, b);
  } catch (error) {
    if (changedMidway(error)) return false;
    throw error;
  }
}

export class Comparison {
  private readonly suspects = new Map<number, Route>();

  constructor(private readonly context: Context) {
    context.counts.compared = 0;
    context.problems.forget('content-differs', 'other-target-keys');
  }

  /** Compares every selected key of the source. */
  async walk(): Promise<void> {
    const { context } = this;
    await walkSource(context, 'Comparing', async (keys) => {
      const routes = routesOf(context, keys).filter(({ id }) => context.ledger.once(id, Mark.compared));
      // These were measured when they were copied. Rounded up as they are, the sizes still bound a run.
      const known = routes.map(({ id }) => context.ledger.sizeOf(id));
      this.suspect(await this.differing(routes, known.includes(0) ? undefined : known));
      context.counts.compared += routes.length;
    });
  }

  /** Compares these keys again, since they have been touched. */
  revisit(keys: readonly Name[]): void {
    const { ledger } = this.context;
    const routes = routesOf(this.context, keys);
    for (const { id } of routes) ledger.mark(id, Mark.compared);
    this.suspect(routes);
  }

  /** Looks for keys that only the target has. */
  async findExtras(): Promise<void> {
    const { target, ledger, problems, counts, signal } = this.context;
    if (!ledger.tracksAnyWithout(Mark.compared) && (await target.size()) === counts.compared) return;
    let extras: Name[] = [];
    for await (const names of target.pages()) {
      signal.throwIfAborted();
      for (const name of names) {
        const id = ledger.find(name);
        if (ledger.has(id, Mark.compared)) continue;
        if (!ledger.tracks(id)) problems.addKey('other-target-keys', name);
        else if (extras.push(name) > MOST_SUSPECTS) problems.addKey('content-differs', extras.pop() as Name);
      }
    }
    for (const pause of [0, GRACE]) {
      if (extras.length === 0) return;
      await rest(pause, signal);
      const expiries = await target.expiries(extras);
      extras = extras.filter((_, index) => expiries[index] !== -2);
    }
    for (const name of extras) problems.addKey('content-differs', name);
  }

  /** Gives the keys that seemed to differ two more looks, and reports those that still do. */
  async conclude(): Promise<void> {
    let routes = [...this.suspects.values()];
    this.suspects.clear();
    for (const pause of [0, GRACE]) {
      if (routes.length === 0) return;
      await rest(pause, this.context.signal);
      const left: Route[] = [];
      for (let at = 0; at < routes.length; at += PAGE)
        left.push(...(await this.differing(routes.slice(at, at + PAGE))));
      routes = left;
    }
    for (const { name } of routes) this.context.problems.addKey('content-differs', name);
  }

  private suspect(routes: readonly Route[]): void {
    for (const route of routes) {
      if (this.suspects.size < MOST_SUSPECTS) this.suspects.set(route.id, route);
      else this.context.problems.addKey('content-differs', route.name);
    }
  }

  private async differing(routes: readonly Route[], known?: readonly number[]): Promise<Route[]> {
    const { link, target, ledger, signal } = this.context;
    const keys = routes.map(({ key }) => key);
    const names = routes.map(({ name }) => name);
    const sizes = known ?? (await measure(link, keys));
    const found: Route[] = [];
    for (const [from, to] of runsOf(sizes)) {
      const run = sizes.slice(from, to);
      const [ours, theirs] = await Promise.all([
        readRun(link, keys.slice(from, to), run),
        readRun(target, names.slice(from, to), run),
      ]);
      signal.throwIfAborted();
      // Tracking also names the keys of other databases, which say nothing about a target key of that name.
      const isIrrelevant = ({ id }: Route, index: number): boolean => ours[index] === undefined && !ledger.tracks(id);
      const unclear = routes
        .slice(from, to)
        .flatMap((route, index) =>
          plainlyAgree(ours[index], theirs[index]) || isIrrelevant(route, index) ? [] : [{ route, index }],
        );
      await allEnded(
        unclear.map(async ({ route, index }) => (await agreeNow(ours[index], theirs[index])) || found.push(route)),
      );
    }
    return found;
  }
}
