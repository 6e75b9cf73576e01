import { UsageError } from '../base/errors.js';
import { isWellFormed } from '../base/unicode.js';
import { weightOf } from '../cluster/backlog.js';
import { Call } from '../cluster/call.js';
import { LARGE_BYTES } from '../cluster/large-keys.js';
import type { View } from '../cluster/settings.js';
import { TypedKey } from '../codecs/typed-key.js';
import type { Argument, Shape } from '../commands/group.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { wordOf } from '../protocol/commands/word.js';
import { crossSlotError } from '../protocol/keys/cross-slot.js';
import { slotOfGlob } from '../protocol/keys/glob.js';
import { slotOfName } from '../protocol/keys/slot.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { illFormed, weigh, wireOf } from './arguments.js';
import type { Engine } from './engine.js';
import { refuseIfPersisting } from './lifetimes.js';
import { reachOf, refuseIfStateful, refuseOtherDatabase } from './policy.js';
import { RawScriptCall } from './raw-script-call.js';
import type { Script } from './script.js';
import { ScriptCall } from './script-call.js';

/** In place of a slot. */
export const ANY_NODE = -1;
export const MANY_NODES = -2;
export const MANY_SLOTS = -3;

/** Checks a command and finds its slot. It throws where the command is refused, and sends nothing. */
export function prepare(
  engine: Engine,
  view: View,
  given: Argument[],
  shape: Shape | undefined,
  script?: Script,
): Call {
  engine.router.backlog.checkRoom();
  const argv = given as Wire[];
  let lifetimes: Map<string, number> | undefined;
  let length = 0;
  for (let i = 1; i < given.length; i++) {
    const argument = given[i];
    if (typeof argument !== 'string') {
      if (argument instanceof TypedKey && argument.family.lifetime !== undefined) {
        lifetimes ??= new Map();
        lifetimes.set(argument.name, argument.family.lifetime);
      }
      argv[i] = wireOf(argument, argv, i);
    } else if (!isWellFormed(argument)) {
      throw illFormed(argv, i);
    }
    length += (argv[i] as Wire).length;
  }

  const name = argv[0] as string;
  const info = lookupCommand(name, argv[1]) ?? engine.catalog.describe(name, argv);
  const call =
    script !== undefined
      ? new ScriptCall(argv, info, view, shape, script, engine.router.order)
      : info.runsScript
        ? new RawScriptCall(argv, info, 0, view, shape)
        : new Call(argv, info, 0, view, shape);
  const key = info.soleKey > 0 ? argv[info.soleKey] : undefined;
  call.slot = key === undefined ? slotOfKeys(call) : slotOfName(key);
  if (hasRules(info)) checkRules(call);
  if (lifetimes !== undefined && !call.reads) {
    call.lifetimes = lifetimes;
    refuseIfPersisting(call, script);
  }

  call.weight = weightOf(info, argv.length, length, lifetimes !== undefined);
  const bytes = weigh(argv, length, engine.router.settings.maxValueBytes);
  if (bytes > LARGE_BYTES && call.slot !== MANY_SLOTS) {
    call.lane = 'large';
    if (!call.reads) engine.router.largeKeys.note(call, 'write', bytes);
  }
  return call;
}

function slotOfKeys(call: Call): number {
  const { argv, info } = call;
  if (info.splitStep > 0) return slotOfBatch(argv, info.splitStep);
  refuseIfStateful(info);
  const keys = call.keys();
  const [first] = keys;
  if (first === undefined) return reachOf(info) === 'any' ? ANY_NODE : MANY_NODES;
  const slot = slotOfName(first);
  for (let i = 1; i < keys.length; i++) {
    if (slotOfName(keys[i] as Wire) !== slot) throw crossSlotError(call.name, keys);
  }
  return slot;
}

function slotOfBatch(argv: readonly Wire[], step: number): number {
  const count = (argv.length - 1) / step;
  if (!Number.isInteger(count)) throw new UsageError(`${argv[0]} needs a value for each key.`);
  if (count === 0) return MANY_SLOTS;
  const slot = slotOfName(argv[1] as Wire);
  for (let i = 1 + step; i < argv.length; i += step) if (slotOfName(argv[i] as Wire) !== slot) return MANY_SLOTS;
  return slot;
}

const [MOVE, COPY, SORT, SORT_RO] = ['move', 'copy', 'sort', 'sort_ro'].map((name) => lookupCommand(name));

function hasRules(info: CommandInfo): boolean {
  return info === MOVE || info === COPY || info === SORT || info === SORT_RO;
}

/** What a standalone server would run, but a cluster would not. */
function checkRules({ argv, info, slot }: Call): void {
  refuseIfStateful(info);
  for (let i = info === COPY ? 3 : 2; i < argv.length - 1; i++) {
    const word = wordOf(argv[i]);
    const operand = argv[i + 1] as Wire;
    if (word === 'db' && info === COPY && wordOf(operand) !== '0') refuseOtherDatabase();
    if ((word === 'by' || word === 'get') && operand.includes('*') && slotOfGlob(operand) !== slot) {
      throw crossSlotError(`${argv[0]} … ${word.toUpperCase()}`, [argv[1] as Wire, operand]);
    }
    if (word === 'by' || word === 'get' || word === 'store') i++;
  }
}
