import type { Client } from '../../client/client.js';
import { ReplyError } from '../../errors.js';
import { rest } from '../inspect/pacer.js';
import type { Source } from '../source.js';
import { Changes } from './changes.js';
import type { Context } from './context.js';
import { flushCounts } from './guards.js';
import { Link, layoutOf } from './link.js';
import { runPass } from './pass.js';
import { Halt } from './problems.js';
import type { CopyStatus } from './result.js';
import { allEnded, isPassing, StartOver } from './side.js';
import { Target } from './target.js';
import { Staging } from './write/staging.js';

export interface PassesOptions {
  readonly dryRun?: boolean | undefined;
  /** Follow the source's writes until this fires; then drain and compare. */
  readonly cutOver?: AbortSignal | undefined;
  /** Stop at once. */
  readonly signal?: AbortSignal | undefined;
  /** Hears what the person at the terminal needs to know before the end. */
  notify?(message: string): void;
}

/** What it takes to reach both deployments afresh. */
interface Sides {
  findSource(): Promise<Source>;
  findTarget(): Promise<Source>;
  /** Of the target. */
  readonly client: Client;
  readonly stateId: string;
}

/** With the rests between them, this many failures in a row take about a minute: time enough for a failover. */
const MOST_FAILURES = 16;
const LONGEST_REST = 5000;

function explained(cause: unknown): unknown {
  if (!(cause instanceof ReplyError) && !isPassing(cause)) return cause;
  const why =
    cause instanceof ReplyError && cause.code === 'ASK'
      ? 'a slot of the source is half moved'
      : (cause as Error).message;
  return new Error(`The copy could not go on: ${why}\nWhen that is put right, run the same command again.`, { cause });
}

/** Runs passes until one gets to its end. */
export class Passes {
  count = 0;
  private failures = 0;
  private caughtUp = false;
  private readonly flushes = new Map<string, number>();

  constructor(
    private readonly shared: Omit<Context, 'link' | 'target' | 'staging' | 'signal'>,
    private readonly sides: Sides,
    private readonly options: PassesOptions,
  ) {}

  async run(): Promise<CopyStatus> {
    const { signal, cutOver, notify } = this.options;
    while (!signal?.aborted) {
      try {
        return await this.runOne();
      } catch (error) {
        if (error instanceof Halt) return 'stopped';
        if (signal?.aborted) break;
        const patient = this.caughtUp && !cutOver?.aborted;
        if (!isPassing(error) || (++this.failures > MOST_FAILURES && !patient)) throw explained(error);
        notify?.(`Going over all keys again: ${(error as Error).message}`);
        await rest(Math.min(LONGEST_REST, 50 * 2 ** this.failures), signal);
      }
    }
    return 'interrupted';
  }

  private async runOne(): Promise<CopyStatus> {
    const { dryRun = false, cutOver, signal } = this.options;
    const ending = new AbortController();
    const abort = (error: unknown): void => ending.abort(error);
    const changes = new Changes(this.shared.naming, () => abort(this.flushed()), abort);
    const link = new Link(await this.sides.findSource());
    const target = new Target(await this.sides.findTarget(), this.sides.client);
    // Closing the link ends even the reading of a big key.
    const interrupt = (): void => link.close();
    signal?.addEventListener('abort', interrupt);
    this.count++;
    try {
      await allEnded([link.connect({ onPush: changes.onPush, onClose: abort }), target.connect({ onClose: abort })]);
      signal?.throwIfAborted();
      const following = cutOver && !dryRun ? { changes, cutOver, onCaughtUp: () => this.onCaughtUp() } : undefined;
      const checkSource = (): Promise<boolean> => this.checkSource(link);
      const staging = new Staging(target, this.sides.stateId);
      const context = { ...this.shared, link, target, staging, signal: ending.signal };
      return await runPass(context, { dryRun, following, checkSource, abort });
    } catch (error) {
      throw ending.signal.reason instanceof Halt ? ending.signal.reason : error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
      link.close();
      target.close();
      if (link.denied.has('MEMORY')) {
        const message =
          'The source denies MEMORY USAGE, so big keys could not be told from small ones, and were read whole.';
        this.shared.problems.add({
          rule: 'not-checked',
          severity: 'note',
          message,
          fix: 'Allow that command if the source has big keys.',
        });
      }
    }
  }

  private onCaughtUp(): void {
    const { cutOver, notify } = this.options;
    this.caughtUp = true;
    if (cutOver?.aborted) return;
    this.failures = 0;
    notify?.('In sync, and following writes. To cut over, stop the writers and then press Ctrl-C (or send SIGTERM).');
  }

  private async checkSource(link: Link): Promise<boolean> {
    const counts = await flushCounts(link);
    const known = counts.size === link.nodes.length && [...counts.keys()].every((server) => this.flushes.has(server));
    for (const [server, count] of counts) {
      if (count > (this.flushes.get(server) ?? count)) throw this.flushed();
      this.flushes.set(server, count);
    }
    // A primary that has been replaced may keep its connections, and say nothing, for many seconds.
    const { mode, shards } = link.deployment;
    if (mode !== 'standalone' && layoutOf((await this.sides.findSource()).shards) !== layoutOf(shards)) {
      throw new StartOver('the source has failed over or moved slots');
    }
    return known;
  }

  private flushed(): Halt {
    this.shared.problems.add({
      rule: 'source-flushed',
      severity: 'error',
      message: 'A database of the source was flushed or swapped during the copy. The target keeps what it had.',
      fix: 'If that was an accident, the target may hold the only copy of the data: do not run the copy again, which deletes what the source lacks.',
    });
    return new Halt();
  }
}
