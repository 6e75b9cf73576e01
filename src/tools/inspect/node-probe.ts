import { ReplyError } from '../../base/errors.js';
import type { Endpoint } from '../../cluster/layout.js';
import { traitsOf } from '../../protocol/commands/traits.js';
import { ErrorReply, type ReplyForm } from '../../protocol/resp/reply.js';
import type { NodeClient } from '../../transport/node-client.js';
import { replyError } from '../../transport/reply-error.js';
import { avoidTouching, type Deployment } from '../shared/deployment/deployment.js';
import { callCounts, readInfo } from '../shared/deployment/info.js';
import type { Name } from '../shared/deployment/walk.js';
import type { Gaps } from './gaps.js';
import type { Aspect } from './result.js';

const PERIOD = 100;
/** Commands in a second. Fewer are a health check, and no application. */
const BUSY = 100;

/** Tells from INFO commandstats whether a node has other work than the walk. Until that shows, it counts as busy. */
class OtherLoad {
  /** The commands that the inspection sends, in upper case. Their calls are not counted. */
  readonly own = new Set<unknown>(['INFO', 'DBSIZE', 'CLUSTER', 'CLIENT']);
  private busy = true;
  private calls: Map<string, number> | undefined;
  private askedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly node: NodeClient) {}

  async isBusy(): Promise<boolean> {
    const elapsed = performance.now() - this.askedAt;
    if (elapsed < PERIOD) return this.busy;
    this.askedAt = performance.now();
    const calls = await callCounts(this.node);
    if (calls === undefined) {
      this.askedAt = Number.POSITIVE_INFINITY;
      return this.busy;
    }
    let others = 0;
    for (const [name, count] of calls) {
      const added = count - (this.calls?.get(name) ?? 0);
      if (added > 0 && this.isWork(name)) others += added;
    }
    if (this.calls !== undefined) this.busy = others >= (BUSY * elapsed) / 1000;
    this.calls = calls;
    return this.busy;
  }

  /** HELLO, SELECT and their like only set up a connection, perhaps one of the inspection's. */
  private isWork(name: string): boolean {
    return !this.own.has(name.replace(/\|.*/, '').toUpperCase()) && traitsOf(name).state === undefined;
  }
}

export function databasesIn(probes: readonly NodeProbe[]): number[] {
  return [...new Set(probes.map(({ database }) => database))];
}

/** Asks one node about its keys, and notes what it refuses. */
export class NodeProbe {
  /** The commands that it has refused outright, which are not sent again, each with what the server said. */
  private readonly denied = new Map<unknown, string>();

  private constructor(
    readonly node: NodeClient,
    readonly database: number,
    readonly load: OtherLoad,
    /** A second connection, for the commands that every key gets. */
    private readonly bulk: NodeClient,
    private readonly gaps: Gaps,
    /** Undefined if the server won't say. */
    readonly policy: string | undefined,
    /** Whether reading a key could change which keys are evicted. SCAN, TYPE, MEMORY USAGE and OBJECT never do. */
    readonly readsDisturb: boolean,
  ) {}

  static async open(source: Deployment, endpoint: Endpoint, gaps: Gaps): Promise<NodeProbe> {
    const node = await source.open(endpoint);
    try {
      const policy = (await readInfo(node, 'memory'))?.get('maxmemory_policy');
      const byUse = policy === undefined || /lru|lfu/.test(policy);
      const readsDisturb = byUse && !(await avoidTouching(node));
      const load = new OtherLoad(node);
      // The first reading is only a baseline. Taken now, it lets the walk start at the right pace.
      await load.isBusy();
      return new NodeProbe(node, source.database, load, await source.open(endpoint), gaps, policy, readsDisturb);
    } catch (error) {
      node.close();
      throw error;
    }
  }

  denies(command: string): boolean {
    return this.denied.has(command);
  }

  /** As the node's own `call`, but the command is not taken for the application's work. */
  call<T>(argv: readonly (Name | number)[], form?: ReplyForm): Promise<T> {
    this.load.own.add(argv[0]);
    return this.node.call<T>(argv, form);
  }

  /** The reply, or undefined if it is an error. That is a gap in `aspect`, if one is given. */
  async ask<T>(argv: readonly Name[], aspect?: Aspect): Promise<T | undefined> {
    const refusal = this.denied.get(argv[0]);
    if (refusal !== undefined) return this.missed(aspect, refusal);
    return this.call<T>(argv, 'names').catch((error) => this.afterError<T>(error, argv, aspect));
  }

  /** `ask` for each of many keys, which takes the place of the third word of `argv`. */
  async askEach<T>(argv: readonly Name[], keys: readonly Name[], aspect: Aspect): Promise<(T | undefined)[]> {
    const refusal = this.denied.get(argv[0]);
    if (refusal !== undefined) return [this.missed(aspect, refusal)];
    this.load.own.add(argv[0]);
    const command = [...argv];
    const replies = new Array<T | ErrorReply>(keys.length);
    const commandAt = (index: number): Name[] => {
      command[2] = keys[index] as Name;
      return command;
    };
    await this.bulk.callEach(
      { form: 'names', commandAt, replies },
      keys.map((_, index) => index),
    );
    if (!replies.some((reply) => reply instanceof ErrorReply)) return replies as T[];
    const mended = replies.map((reply, i) =>
      reply instanceof ErrorReply
        ? this.afterError<T>(replyError(reply, 'not-run'), argv.with(2, keys[i] as Name), aspect)
        : reply,
    );
    return Promise.all(mended);
  }

  close(): void {
    this.node.close();
    this.bulk.close();
  }

  private missed(aspect: Aspect | undefined, reason: string): undefined {
    if (aspect !== undefined) this.gaps.add(aspect, reason);
  }

  private async afterError<T>(
    error: unknown,
    argv: readonly Name[],
    aspect: Aspect | undefined,
  ): Promise<T | undefined> {
    if (!(error instanceof ReplyError)) throw error;
    // The key has been replaced by one of another type, or has left for another node.
    if (error.code === 'WRONGTYPE' || error.code === 'ASK') return undefined;
    if (error.code === 'MOVED') {
      // A key that has arrived in a slot that is still moving answers only after ASKING.
      const [, reply] = await Promise.allSettled([this.node.call(['ASKING']), this.node.call<T>(argv, 'names')]);
      if (reply.status === 'fulfilled') return reply.value;
    }
    const outright = error.code === 'ERR' || (error.code === 'NOPERM' && error.message.includes('to run the'));
    // The server's text may name the key, which would make each refusal a reason of its own.
    if (!outright) return this.missed(aspect, `${argv[0]} was refused for some keys (${error.code}).`);
    const refusal = this.denied.get(argv[0]) ?? `${argv[0]} was refused: ${error.message}`;
    this.denied.set(argv[0], refusal);
    return this.missed(aspect, refusal);
  }
}
