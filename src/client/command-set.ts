import { ScriptKeyError, SlotwiseError, UsageError } from '../base/errors.js';
import type { Key } from '../codecs/typed-key.js';
import { tooManyArguments } from '../commands/arguments.js';
import type { Argument, Mode, Result, Shape, Text } from '../commands/group.js';
import { COMMAND_GROUPS, type Commands } from '../commands/index.js';
import { Script } from '../engine/script.js';
import type { Reply } from '../protocol/resp/reply.js';

type Method = (this: CommandSet<Mode>, ...args: unknown[]) => unknown;

/** A list can be left out where the script takes an empty one. */
type ScriptInput<Keys, Args> = [] extends Args
  ? [] extends Keys
    ? [keys?: Keys, args?: Args]
    : [keys: Keys, args?: Args]
  : [keys: Keys, args: Args];

const TypedCommands = class {} as unknown as abstract new <M extends Mode>() => Commands<M>;

/** Every command method, for the client, a batch and a watch session alike. They differ in what `send` does. */
export abstract class CommandSet<M extends Mode> extends TypedCommands<M> {
  protected abstract override send<T>(argv: Argument[], shape?: Shape, script?: Script): Result<M, T>;

  /** What a method that threw gives its caller. */
  protected refuse(error: SlotwiseError): unknown {
    return Promise.reject(error);
  }

  /**
   * Any command, routed by its keys. An array among the arguments is spread.
   *
   * This is the way to send what has no method: modules' commands, PUBSUB, the `STORE` flags of GEORADIUS and the `RAW`
   * flag of VEMB. No codec applies to its arguments or its reply. EVAL, EVALSHA and FCALL go between MULTI and EXEC,
   * which tells the server's refusal from a script's own error.
   */
  call<T = Reply<Text<M>>>(command: string, ...args: (Argument | readonly Argument[])[]): Result<M, T> {
    return this.send(commandLine(command, args));
  }

  /**
   * Runs a script or a function, whose keys must share a slot.
   *
   * It refuses fewer keys than the script surely uses. A script that returns an error rejects with a `ReplyError`, and
   * an error inside its reply comes as an `ErrorReply`. One of its own that starts with MOVED, BUSY or the like gets
   * the ending ` script: returned this error`, and is not taken for a refusal.
   *
   * A script goes by its SHA-1 when it is the only call in flight on its slot, and later calls on that slot wait for
   * its answer. Otherwise its text goes along, so that no later call can overtake it.
   */
  run<T, Keys extends readonly Key[] = readonly Key[], Args extends readonly Argument[] = readonly Argument[]>(
    script: Script<T, Keys, Args>,
    ...given: NoInfer<ScriptInput<Readonly<Keys>, Readonly<Args>>>
  ): Result<M, unknown extends T ? Reply<Text<M>> : T>;
  run(script: Script, keys?: readonly Key[], args?: readonly Argument[]): Result<M, unknown> {
    if (!(script instanceof Script)) throw new UsageError('run() takes what script() or library().function() gives.');
    const count = listed('keys', keys).length;
    if (count < script.keyCount) {
      throw new ScriptKeyError(
        `The script uses KEYS[${script.keyCount}], but was given ${count} key${count === 1 ? '' : 's'}.`,
      );
    }
    const argv: Argument[] = [script.command, script.handle, `${count}`];
    for (const key of listed('keys', keys)) argv.push(key);
    for (const argument of listed('arguments', args)) argv.push(argument);
    return this.send(argv, undefined, script);
  }

  static {
    const own = CommandSet.prototype as unknown as Record<string, Method>;
    /** Makes whatever a method throws, and any argument too many, a refusal. */
    const install = (name: string, method: Method, most: number): void => {
      const value: Method = function (...args) {
        try {
          if (args.length > most) throw tooManyArguments(name, most);
          return method.apply(this, args);
        } catch (error) {
          return this.refuse(refusalOf(error, name));
        }
      };
      Object.defineProperty(own, name, { value, writable: true, configurable: true });
    };
    for (const { prototype } of COMMAND_GROUPS) {
      for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
        if (name !== 'constructor') install(name, value as Method, (value as Method).length);
      }
    }
    install('call', own.call as Method, Number.POSITIVE_INFINITY);
    install('run', own.run as Method, 3);
  }
}

const NONE: readonly never[] = [];

function listed<T>(what: string, items: readonly T[] | undefined): readonly T[] {
  if (items === undefined || Array.isArray(items)) return items ?? NONE;
  throw new UsageError(`run() takes its ${what} as an array: run(script, [keys], [arguments]).`);
}

export function commandLine(command: string, args: (Argument | readonly Argument[])[]): Argument[] {
  if (typeof command !== 'string' || command === '' || command.includes(' ')) {
    throw new UsageError(
      `call() takes a command's name and then its arguments, as in call('OBJECT', 'ENCODING', key).`,
    );
  }
  const argv: Argument[] = [command];
  for (const argument of args) {
    if (Array.isArray(argument)) for (const item of argument) argv.push(item);
    else argv.push(argument as Argument);
  }
  return argv;
}

/** A method that trips over an argument of the wrong type has sent nothing. */
function refusalOf(error: unknown, method: string): SlotwiseError {
  if (error instanceof SlotwiseError) return error;
  return new UsageError(`${method}() can't use its arguments. The cause has the details.`, 'INVALID_ARGUMENT', {
    cause: error,
  });
}
