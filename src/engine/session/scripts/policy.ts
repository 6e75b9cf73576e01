/** Whether a script may run, and as what. One that would fail after its first write is refused before it is sent. */

import { keysOf } from '../../../cluster/call.js';
import { isUnusedKey } from '../../../lua/analysis.js';
import type { ScriptAnalysis } from '../../../lua/analyze.js';
import type { CommandInfo } from '../../../protocol/commands/command-info.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import type { RenameRule } from '../../../protocol/plan/rule.js';
import { sameName } from '../../../protocol/plan/rule-set.js';
import type { Wire } from '../../../protocol/resp/encoder.js';
import type { Frame } from '../../../protocol/resp/frame.js';
import { error } from '../../../protocol/resp/replies.js';
import { bytesOf } from '../../../protocol/resp/text.js';
import { MANY_SLOTS } from '../../prepare.js';
import { MARK } from '../../script-text.js';
import { Refusal, unsupported } from '../refusal.js';
import type { Broadcast, Command, Routed, Routing } from '../routing.js';
import type { CallEffects, KnownScript } from './known-script.js';
import { guardedRules, renamingPrelude, taggedPrefixes } from './renaming.js';
import { behind, hidingOwn, STOPPING_WIDE, withoutRecords } from './wrapping.js';

/** The plain ways by which Lua would get at the real `redis`. The renaming itself closes them, and the others. */
const ESCAPES = /\b(_G|getfenv|setfenv|getmetatable|loadstring)\b\s*[.[(]/;
const BEFORE_KEYS = 3;
/** A shorter argument is the start of too many names to be taken for one. */
const SHORTEST_PREFIX = 3;

/**
 * Scripts that are batches: each key has one argument, after those that all share, and one element of the reply. This is
 * how Redisson renews its locks. It only logs a refusal, so their holders would lose them unawares.
 */
const BATCHES = new Map([['6a3d31570dc6f4b0bd32bcdc8e75667747c6f635', { shared: 1 }]]);
export const isBatchScript = (sha: string): boolean => BATCHES.has(sha);

/** SHA-1s, and names of functions and libraries, in lower case; or `all`. */
export type Trust = ReadonlySet<string>;

export class ScriptPolicy {
  /** The rules whose names a script must not build, and the starts of those names, as latin1. */
  private readonly guardedRules: RenameRule[];
  private readonly guarded: string[];
  private readonly tagged: ReadonlyMap<string, string>;

  constructor(
    private readonly routing: Routing,
    private readonly trust: Trust,
  ) {
    this.guardedRules = guardedRules(routing.names.plan).filter(({ keeps }) => !keeps);
    this.tagged = taggedPrefixes(routing.names.plan);
    const starts = this.guardedRules.map(({ from, isJdk }) => (isJdk ? '' : bytesOf(from.prefix)));
    this.guarded = [...new Set(starts)].filter((start) => start !== '');
  }

  trustsByName(...names: (string | undefined)[]): boolean {
    return names.some((name) => name !== undefined && this.trust.has(name.toLowerCase()));
  }

  /** Throws a `Refusal`. `script` is the library, for a function. */
  route(command: Command, database: number, script: KnownScript): Routed {
    const { routing } = this;
    const { info, argv } = command;
    const { old, args, called } = partsOf(command);
    const effects = script.effectsFor(args, called);
    const analysis = script.analysisFor(args);
    const what = called === undefined ? `The script ${script.sha}` : `The function ${called}`;
    if (effects.wide !== undefined) throw this.refusalOfWide(what, effects.wide);
    const safe = this.judge(what, script, analysis, called, old, args);

    const isUnused = (index: number): boolean =>
      isUnusedKey(analysis, analysis, index) || effects.channelKeys.includes(index);
    const unused = old.map((_, index) => safe && called === undefined && isUnused(index + 1));
    const renamed = old.map((key, index) => (unused[index] ? '' : routing.names.toNew(key, database)));
    const changes = renamed.some((name, index) => !unused[index] && !sameName(name, old[index] as Wire));
    const strays = unused.includes(true) && routing.commonSlot(old) === MANY_SLOTS;
    const wrapped = isWellCounted(argv, old) && (changes || strays || (!safe && routing.names.renames));
    const guarded = effects.mayBeWide;
    if ((wrapped || guarded) && effects.keepsStateAt !== undefined) throw refusalOfState(what, effects.keepsStateAt);
    const placed = safe
      ? renamed
      : old.map((key, index) => this.placeOfPrefix(key, database) ?? (renamed[index] as Wire));
    const keys = wrapped ? placed.filter((_, index) => !unused[index]) : old;
    const shared = BATCHES.get(script.sha)?.shared ?? -1;
    if (shared >= 0 && args.length === shared + old.length && routing.commonSlot(keys) === MANY_SLOTS) {
      const parts = old.map((key, index) => {
        const own = [...argv.slice(0, 2), '1', key, ...args.slice(0, shared), args[shared + index] as Wire];
        return this.route({ info, argv: own }, database, script);
      });
      return { info, argv, keys, slot: MANY_SLOTS, parts };
    }
    const slot = routing.sharedSlot('cross-slot-script', what, keys);
    const needs: Broadcast | undefined = effects.counts ? 'counted' : effects.publishes ? 'ordered' : undefined;
    const broadcast = slot >= 0 ? needs : undefined;
    const publishes = script.publishes || needs !== undefined || keys.length === 0;
    if (called !== undefined && !wrapped && !guarded) return { info, argv, keys, slot, broadcast, publishes };

    const text = (): string => {
      if (wrapped) return behind(renamingPrelude(routing.names.plan, script), script, called);
      return guarded ? behind(STOPPING_WIDE, script, called) : script.text;
    };
    const names = old.flatMap((key, index) => [key, renamed[index] as Wire]);
    const prefix = routing.names.prefixOf(database);
    const rest = wrapped ? [`${keys.length}`, ...keys, ...args, ...names, prefix, `${old.length}`] : argv.slice(2);
    const reads = info.readOnly || (safe && analysis.readOnly && !script.publishes);
    const variant = wrapped ? 'renaming' : guarded ? 'guarded' : 'plain';
    const sent = asScript(command, script, called, variant, text, rest);
    // Spreading the one into the other would take longer than all the rest of the call.
    return {
      info: sent.info,
      argv: sent.argv,
      keys,
      slot,
      broadcast,
      publishes,
      code: sent.code,
      reads,
      restore: sent.restore,
    };
  }

  /**
   * For the old side of a switch, where a script needs no change unless it could see the `records`. Undefined if it needs
   * none. A library's variables would not last in a script, so for its functions the records step aside.
   */
  hiding(command: Command, database: number, script: KnownScript, records: string[]): Routed | Refusal | undefined {
    const { old, args, called } = partsOf(command);
    const { wide, mayBeWide, keepsStateAt } = script.effectsFor(args, called);
    if (!(wide || mayBeWide) || !isWellCounted(command.argv, old)) return undefined;
    const routed = this.routing.route(command, database);
    if (keepsStateAt === undefined) {
      const text = (): string => behind(hidingOwn(records, database === 0), script, called);
      return {
        ...routed,
        ...asScript(command, script, called, `hiding ${database === 0}`, text, command.argv.slice(2)),
      };
    }
    if (script.mayLookBeyondKeys(mayBeWide ? args : [])) return refusalOfLook(`The function ${called}`, keepsStateAt);
    return database === 0 ? { ...routed, between: withoutRecords(records) } : undefined;
  }

  /** Trust is only about the slots of keys, so it changes nothing here. */
  private refusalOfWide(what: string, { command, line }: NonNullable<CallEffects['wide']>): Refusal {
    const sees = this.routing.clustered ? 'only one shard' : 'the names that the plan gives';
    const fix =
      command === 'INFO' ? 'Send it from the client, or ask for the section server alone.' : 'Send it from the client.';
    return new Refusal(
      'single-node-command',
      () => `${what} calls ${command} in line ${line}, which would see ${sees}. ${fix}`,
    );
  }

  /** A queue library passes the bare start of its names in KEYS. No rule renames that, but it stands for their slot. */
  private placeOfPrefix(key: Wire, database: number): Wire | undefined {
    const start = this.tagged.get(bytesOf(key));
    if (start === undefined) return undefined;
    return Buffer.concat([this.routing.names.prefixOf(database), Buffer.from(start, 'latin1')]);
  }

  /** Gives true if it is shown to take every key from KEYS, and false if it is only trusted to stay in its slot. */
  private judge(
    what: string,
    script: KnownScript,
    analysis: ScriptAnalysis,
    called: string | undefined,
    keys: readonly Wire[],
    args: readonly Wire[],
  ): boolean {
    const fault = analysis.findings.find(({ severity }) => severity !== 'warning');
    if (fault === undefined) return true;
    const refuse = (reason: string, flag?: string): never => {
      throw new Refusal('undeclared-script-key', () => `${what} ${reason} Line ${fault.line}: ${fault.message}`, flag);
    };
    const { clustered, names } = this.routing;
    if (clustered && !this.trust.has('all') && !this.trustsByName(script.sha, called, analysis.library)) {
      const flag = `--trust-script ${analysis.library ?? script.sha}`;
      refuse(`can't be shown to keep to the slot of its KEYS. If you know that it does, say ${flag}.`, flag);
    }
    if (!names.renames) return false;
    const has = (...rules: string[]): boolean => analysis.findings.some(({ rule }) => rules.includes(rule));
    const written = this.guarded.some((start) => [`'${start}`, `"${start}`].some((text) => script.text.includes(text)));
    // Most arguments are values, such as a job's id or its error, and those may look like anything.
    const given = (): boolean =>
      script.startingKeys(args).some((name) => this.startsGuarded(name)) ||
      args.some((name) => this.guarded.some((start) => start.length === name.length && start === bytesOf(name)));
    const evident =
      has('database') ||
      (has('literal-key', 'built-key') && written) ||
      (has('argv-key', 'built-key') && given()) ||
      (has('built-key') && keys.some((name) => this.startsGuarded(name)));
    if (evident || ESCAPES.test(script.text)) refuse('may use the old form of a name that the plan renames.');
    return false;
  }

  /** Whether it is a name that a script must not build, or the start of such names. */
  private startsGuarded(given: Wire): boolean {
    const match = this.routing.names.plan.match(given);
    if (typeof match === 'object' && this.guardedRules.includes(match.rule)) return true;
    const name = bytesOf(given.slice(0, 256));
    return this.guarded.some(
      (start) => name.startsWith(start) || (name.length >= SHORTEST_PREFIX && start.startsWith(name)),
    );
  }
}

/** A call's keys and other arguments, and the function's name in lower case. */
export function partsOf({ info, argv }: Command): { old: Wire[]; args: Wire[]; called: string | undefined } {
  const old = keysOf({ info, argv });
  const called = info.name.startsWith('fcall') ? bytesOf(argv[1] as Wire).toLowerCase() : undefined;
  return { old, args: argv.slice(BEFORE_KEYS + old.length), called };
}

function refusalOfState(what: string, line: number): Refusal {
  const reason = `Line ${line} changes a variable of its library, which would start afresh with each call.`;
  return new Refusal(
    'unsupported-call',
    () =>
      `${what} has to run as a script, for its keys to be renamed or its commands checked. ${reason} Keep the value in a key, or in a local of the function.`,
  );
}

function refusalOfLook(what: string, line: number): Refusal {
  return unsupported(
    `${what} may call INFO, PUBSUB CHANNELS or SELECT, which would show what is the proxy's. Only as a script can it run without that, but line ${line} changes a variable of its library. Keep the value in a key, or send that command from the client.`,
  );
}

/** The call of a text that stands in for a script or a function. `rest` starts with the number of keys. */
function asScript(
  { info }: Command,
  script: KnownScript,
  called: string | undefined,
  variant: string,
  text: () => string,
  rest: readonly Wire[],
): Pick<Routed, 'info' | 'argv' | 'code' | 'restore'> {
  const evalsha = lookupCommand(info.readOnly ? 'evalsha_ro' : 'evalsha') as CommandInfo;
  const code = script.loadable(evalsha.name.toUpperCase(), `${variant} ${called ?? ''}`, text);
  const restore = (reply: Frame): Frame => {
    if (!reply.isError) return reply;
    const own = bytesOf(reply.content())
      .replace(MARK, '')
      .replaceAll(code.sha, called ?? script.sha);
    return error(Buffer.from(called === undefined ? own : own.replaceAll('user_script', 'user_function'), 'latin1'));
  };
  return { info: evalsha, argv: [code.command, code.sha, ...rest], code, restore };
}

/** The server refuses a call with any other count of keys before it starts the script. */
function isWellCounted(argv: readonly Wire[], keys: readonly Wire[]): boolean {
  return String(argv[2]) === `${keys.length}`;
}
