import { EventEmitter } from 'node:events';
import { lookupCommand } from '../protocol/commands/lookup.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { addPrefix } from './arguments.js';
import { Command } from './command.js';
import { Kind } from './kinds.js';
import { LINK, Link, type Manner } from './link.js';
import { addCommands, addMethod, COMMAND_NAMES, commandMethod, ISSUE, type Issuer, type Method } from './methods.js';
import type { RedisOptions, ScriptDefinition } from './options.js';
import { ISSUE_ALL, Pipeline, pairsOf } from './pipeline.js';
import { type Callback, type Request, withCallback } from './request.js';
import { type ScanOptions, ScanStream } from './scan-stream.js';

type Batch = Parameters<Pipeline['addBatch']>[0];

const CHAINS = Symbol('chains');
const chained = new WeakMap<Command, Request>();
/** A subclass calls it once its options are set. */
export const START = Symbol('start');

/** What `Redis` and `Cluster` have in common. */
export abstract class Client extends EventEmitter implements Issuer {
  abstract readonly isCluster: boolean;
  abstract options: RedisOptions;
  /** Libraries write it too. */
  status = 'wait';
  [LINK]!: Link;
  /** The class of its chains, which has its scripts. */
  private [CHAINS] = Pipeline;

  protected [START](manner: Manner): void {
    this[LINK] = new Link(this, manner);
    for (const [name, definition] of Object.entries(this.options.scripts ?? {})) this.defineCommand(name, definition);
    if (this.options.lazyConnect) this[LINK].setStatus('wait');
    else this.connect().catch(() => {});
  }

  [ISSUE](kind: Kind, argv: Wire[], binary: boolean, callback: Callback | undefined, method: Method): unknown {
    if (this.sendCommand !== sendCommand) return sendAsObject(this, argv, binary, callback);
    const link = this[LINK];
    const request = link.requestFor(kind, argv, binary);
    const promise = request.promise();
    link.issue(request);
    const result = this.options.showFriendlyErrorStack ? withCallersStack(promise, method) : promise;
    return callback === undefined ? result : withCallback(result, callback);
  }

  /** For the requests of a chain. */
  [ISSUE_ALL](requests: readonly Request[]): void {
    const link = this[LINK];
    if (this.sendCommand === sendCommand) for (const request of requests) link.issue(request);
    else for (const request of requests) this.sendCommand(standingFor(request));
  }

  sendCommand(command: Command): Promise<unknown> {
    const request =
      chained.get(command) ?? this[LINK].requestAsGiven(new Kind(command.name), [command.name, ...command.args], true);
    request.resolve = (reply) => command.resolve(reply);
    request.reject = (error) => command.reject(error);
    this[LINK].issue(request);
    return command.promise;
  }

  connect(callback?: Callback): Promise<void> {
    return withCallback(this[LINK].connect(), callback);
  }

  disconnect(reconnect = false): void {
    this[LINK].disconnect(reconnect);
  }

  pipeline(commands?: Batch): Pipeline {
    const pipeline = new this[CHAINS](this);
    return Array.isArray(commands) ? pipeline.addBatch(commands) : pipeline;
  }

  multi(first?: Batch | { pipeline?: boolean }, second?: { pipeline?: boolean }): Pipeline | unknown {
    const options = Array.isArray(first) ? second : (second ?? (first as typeof second));
    if (options?.pipeline === false) return MULTI.call(this);
    return Pipeline.transaction(new this[CHAINS](this)).addBatch(Array.isArray(first) ? first : []);
  }

  exec(callback?: Callback): Promise<unknown> {
    return withCallback((EXEC.call(this) as Promise<unknown>).then(pairsOf), callback);
  }

  defineCommand(name: string, definition: ScriptDefinition): void {
    addEverywhere(this, name, this[LINK].define(definition));
  }

  addBuiltinCommand(name: string): void {
    addEverywhere(this, name, (binary) => commandMethod(name, binary));
  }

  createBuiltinCommand(name: string): { string: Method; buffer: Method } {
    return { string: commandMethod(name, false), buffer: commandMethod(name, true) };
  }

  getBuiltinCommands(): string[] {
    return [...COMMAND_NAMES];
  }

  /** All calls are pipelined. This counts those that wait to be written, and that the options would have pipelined. */
  get autoPipelineQueueSize(): number {
    const { enableAutoPipelining, autoPipeliningIgnoredCommands: ignored = [] } = this.options;
    const counts = ([name]: Wire[]): boolean => !ignored.includes(`${name}`) && !lookupCommand(`${name}`)?.state;
    return enableAutoPipelining ? this[LINK].unsent().filter(counts).length : 0;
  }
}

const { sendCommand } = Client.prototype;
const MULTI = commandMethod('multi', false);
const EXEC = commandMethod('exec', false);

function addEverywhere(client: Client, name: string, methodFor: (binary: boolean) => Method): void {
  if (client[CHAINS] === Pipeline) client[CHAINS] = class extends Pipeline {};
  addMethod(client, name, methodFor);
  addMethod(client[CHAINS].prototype, name, methodFor);
}

/** For whoever has wrapped `sendCommand`, as tracers and tests do. */
function sendAsObject(client: Client, argv: Wire[], binary: boolean, callback: Callback | undefined): unknown {
  const command = new Command(argv[0] as string, [], { replyEncoding: binary ? null : 'utf8' }, callback);
  if (client.options.keyPrefix) addPrefix(argv, client.options.keyPrefix);
  command.args = argv.slice(1);
  return client.sendCommand(command);
}

/** The same for a request of a chain, whose reply is in its caller's form already. */
function standingFor(request: Request): Command {
  const { argv, resolve, reject, index } = request;
  const command = new Command(argv[0] as string);
  command.args = argv.slice(1);
  command.transformReply = (reply) => reply;
  command.promise.then(
    (value) => resolve(value, index),
    (error: Error) => reject(error, index),
  );
  chained.set(command, request);
  return command;
}

function withCallersStack(promise: Promise<unknown>, method: Method): Promise<unknown> {
  const caller: { stack?: string } = {};
  Error.captureStackTrace(caller, method);
  return promise.catch((error: Error) => {
    error.stack = caller.stack?.replace(/.*/, () => `${error.name}: ${error.message}`);
    throw error;
  });
}

addCommands(Client.prototype);
for (const command of ['scan', 'hscan', 'sscan', 'zscan'].flatMap((name) => [name, `${name}Buffer`])) {
  const keyless = command.startsWith('scan');
  Object.assign(Client.prototype, {
    [`${command}Stream`](this: Client, first?: unknown, second?: ScanOptions): ScanStream {
      return new ScanStream({
        redis: this,
        command,
        ...(keyless ? (first as ScanOptions) : { key: first, ...second }),
      });
    },
  });
}
