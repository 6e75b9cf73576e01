import { ReplyError } from '../../errors.js';
import type { NodeClient } from '../../transport/node-client.js';
import { readInfo } from '../source/info.js';
import { avoidTouching } from '../source.js';
import type { Gaps } from './gaps.js';
import type { Aspect } from './result.js';

type Argv = readonly (string | Buffer)[];

/** Asks one node about its keys, and notes what it refuses. */
export class Looker {
  /** The commands that it has refused outright, which are not sent again. */
  private readonly denied = new Set<string>();

  private constructor(
    readonly node: NodeClient,
    private readonly gaps: Gaps,
    /** Undefined if the server won't say. */
    readonly policy: string | undefined,
    /** Whether reading a key could change which keys are evicted. SCAN, TYPE, MEMORY USAGE and OBJECT never do. */
    readonly readsDisturb: boolean,
  ) {}

  static async on(node: NodeClient, gaps: Gaps): Promise<Looker> {
    const policy = (await readInfo(node, 'memory'))?.get('maxmemory_policy');
    const byUse = policy === undefined || /lru|lfu/.test(policy);
    return new Looker(node, gaps, policy, byUse && !(await avoidTouching(node)));
  }

  denies(command: string): boolean {
    return this.denied.has(command);
  }

  /** The reply, or undefined if it is an error. That is a gap in `aspect`, if one is given. */
  ask<T>(argv: Argv, aspect?: Aspect): Promise<T | undefined> {
    if (this.denied.has(argv[0] as string)) return Promise.resolve(undefined);
    return this.node.call<T>(argv, 'names').catch((error) => this.afterError(error, argv, aspect));
  }

  /** `ask` for a whole page, at the cost of one promise for each key as long as nothing fails. */
  async askAll<T>(commands: readonly Argv[], aspect?: Aspect): Promise<(T | undefined)[]> {
    if (this.denied.has(commands[0]?.[0] as string)) return [];
    const calls = commands.map((argv) => this.node.call<T>(argv, 'names'));
    return Promise.all(calls).catch(() =>
      Promise.all(
        calls.map((call, i) => call.catch((error) => this.afterError<T>(error, commands[i] as Argv, aspect))),
      ),
    );
  }

  private async afterError<T>(error: unknown, argv: Argv, aspect: Aspect | undefined): Promise<T | undefined> {
    if (!(error instanceof ReplyError)) throw error;
    // The key has been replaced by one of another type, or has left for another node.
    if (error.code === 'WRONGTYPE' || error.code === 'ASK') return undefined;
    if (error.code === 'MOVED') {
      // A key that has arrived in a slot that is still moving answers only after ASKING.
      const [, reply] = await Promise.allSettled([this.node.call(['ASKING']), this.node.call<T>(argv, 'names')]);
      if (reply.status === 'fulfilled') return reply.value;
    }
    const outright = error.code === 'ERR' || (error.code === 'NOPERM' && error.message.includes('to run the'));
    if (outright) this.denied.add(argv[0] as string);
    // The server's text may name the key, which would make each refusal a reason of its own.
    if (aspect)
      this.gaps.add(
        aspect,
        `${argv[0]} was refused${outright ? `: ${error.message}` : ` for some keys (${error.code}).`}`,
      );
    return undefined;
  }
}
