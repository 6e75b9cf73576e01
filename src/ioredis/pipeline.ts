/** The chains that `pipeline()` and `multi()` give. */

import type { Wire } from '../protocol/resp/encoder.js';
import type { Client } from './client.js';
import type { Command } from './command.js';
import { ReplyError } from './errors.js';
import { Kind, lastingKind } from './kinds.js';
import { LINK } from './link.js';
import { addCommands, addMethod, ISSUE, type Issuer, type Method } from './methods.js';
import type { ScriptDefinition } from './options.js';
import { type Callback, callBack, type Request, withCallback } from './request.js';
import { traceTransaction } from './tracing.js';

type Result = [error: Error] | [error: null, value: unknown];

const [MULTI, EXEC] = ['multi', 'exec'].map(lastingKind) as [Kind, Kind];

/** The reply to EXEC as callers get it. */
export function pairsOf(reply: unknown): Result[] | null {
  return Array.isArray(reply) ? reply.map((item): Result => (item instanceof Error ? [item] : [null, item])) : null;
}

const CHAIN = Symbol('chain');
export const ISSUE_ALL = Symbol('issue all');

/** A chain's requests, and their results once it runs. */
class Chain {
  readonly requests: Request[] = [];
  /** Where the commands of each open transaction start. */
  readonly open: number[] = [];
  /** It is one transaction, and gives only EXEC's reply. */
  whole = false;
  running: Promise<unknown> | undefined = undefined;
  private callbacks: Map<number, Callback> | undefined = undefined;
  private results: Result[] = [];
  private left = 0;
  private finish!: (results: Result[]) => void;
  private readonly resolve = this.succeed.bind(this);
  private readonly reject = this.fail.bind(this);

  add(request: Request, callback: Callback | undefined): void {
    request.resolve = this.resolve;
    request.reject = this.reject;
    request.index = this.requests.push(request) - 1;
    if (callback === undefined) return;
    this.callbacks ??= new Map();
    this.callbacks.set(request.index, callback);
  }

  run(client: Client): Promise<Result[]> {
    return new Promise((resolve) => {
      this.finish = resolve;
      this.left = this.requests.length;
      this.results = new Array(this.left);
      if (this.left === 0) resolve([]);
      client[ISSUE_ALL](this.requests);
    });
  }

  private succeed(value: unknown, index: number): void {
    this.settle([null, value], index);
  }

  private fail(error: Error, index: number): void {
    this.settle([error], index);
  }

  private settle(result: Result, index: number): void {
    const callback = this.callbacks?.get(index);
    if (callback !== undefined) void Promise.resolve().then(() => callBack(callback, ...(result as [Error])));
    this.results[index] = result;
    if (--this.left === 0) this.finish(this.results);
  }
}

function committed(results: Result[]): Result[] | null {
  const [error, reply] = results.at(-1) as Result;
  if (error === null) return pairsOf(reply);
  const previousErrors = results.flatMap(([earlier]) => (earlier === null || earlier === error ? [] : earlier));
  throw error instanceof ReplyError ? Object.assign(error, { previousErrors }) : error;
}

export class Pipeline implements Issuer {
  declare readonly isPipeline: true;
  private readonly [CHAIN] = new Chain();

  constructor(readonly redis: Client) {}

  /** A chain that is one transaction. */
  static transaction(pipeline: Pipeline): Pipeline {
    pipeline[CHAIN].whole = true;
    return pipeline.multi();
  }

  get length(): number {
    return this[CHAIN].requests.length;
  }

  get options(): Client['options'] {
    return this.redis.options;
  }

  get isCluster(): boolean {
    return this.redis.isCluster;
  }

  [ISSUE](kind: Kind, argv: Wire[], binary: boolean, callback: Callback | undefined): this {
    this[CHAIN].add(this.redis[LINK].requestFor(kind, argv, binary), callback);
    return this;
  }

  sendCommand(command: Command): this {
    const kind = new Kind(command.name);
    kind.toReply = (reply) => {
      command.resolve(reply);
      return command.transformReply(reply);
    };
    command.promise.catch(() => {});
    const request = this.redis[LINK].requestAsGiven(kind, [command.name, ...command.args], true);
    this[CHAIN].add(request, (error) => error && command.reject(error));
    return this;
  }

  addBatch(commands: readonly (readonly [string, ...unknown[]])[]): this {
    for (const [name, ...args] of commands) (this[name as never] as Method).apply(this, args);
    return this;
  }

  defineCommand(name: string, definition: ScriptDefinition): void {
    addMethod(this, name, this.redis[LINK].define(definition));
  }

  multi(callback?: Callback): this {
    this[ISSUE](MULTI, ['multi'], false, typeof callback === 'function' ? callback : undefined);
    this[CHAIN].open.push(this.length);
    return this;
  }

  /** Ends a transaction within the chain, or else runs the chain, once. */
  exec(callback?: Callback): this | Promise<unknown> {
    const chain = this[CHAIN];
    if (chain.running === undefined) {
      const first = chain.open.pop();
      if (first !== undefined) {
        this[ISSUE](EXEC, ['exec'], false, chain.whole ? undefined : callback);
        chain.requests.at(-1)?.commits(chain.requests.slice(first, -1));
        if (!chain.whole) return this;
      }
      const { redis } = this;
      const commit = (): Promise<unknown> => chain.run(redis).then(committed);
      chain.running = chain.whole
        ? traceTransaction(this.length - 2, redis.options, redis[LINK].database, commit)
        : chain.run(redis);
    }
    return withCallback(chain.running, callback);
  }

  execBuffer(callback?: Callback): this | Promise<unknown> {
    return this.exec(callback);
  }
}

Object.assign(Pipeline.prototype, { isPipeline: true });
addCommands(Pipeline.prototype);
