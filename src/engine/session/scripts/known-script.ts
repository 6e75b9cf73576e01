import { getOrCreate } from '../../../base/maps.js';
import { type Inspection, inspect, type ScriptAnalysis } from '../../../lua/analyze.js';
import { type Effects, mayBeWide } from '../../../lua/effects.js';
import { Budget } from '../../../lua/limits.js';
import { allCommands, lookupCommand } from '../../../protocol/commands/lookup.js';
import { wordOf } from '../../../protocol/commands/word.js';
import type { Wire } from '../../../protocol/resp/encoder.js';
import { bytesOf } from '../../../protocol/resp/text.js';
import type { Code } from '../../script-call.js';
import { scriptText, sha1 } from '../../script-text.js';
import { unsupported } from '../refusal.js';
import { leadingArguments } from './leading-arguments.js';
import { bodyOf, type StudyAside, type StudyRequest } from './study.js';

type Words = StudyRequest['words'];

const QUICK_BYTES = 8 * 1024;
const QUICK_STEPS = 20_000;
const MOST_VARIANTS = 64;
const MOST_ARGUMENTS = 64;
const WIDE_NAMES = allCommands()
  .filter(mayBeWide)
  .map(({ name }) => name);
const WIDE_WORD = new RegExp(`^(${WIDE_NAMES.join('|')})$`);
const QUOTED_WIDE_WORD = new RegExp(`['"[](${WIDE_NAMES.join('|')})['"\\]]`, 'i');
const LOOKING_WORDS = 'info|channels|select';
const LOOKING_WORD = new RegExp(`^(${LOOKING_WORDS})$`);
/** Not where one section of INFO follows that counts no keys, channels or clients. */
const QUOTED_LOOKING_WORD = new RegExp(
  `['"[](${LOOKING_WORDS})['"\\]](?!\\s*,\\s*['"](server|memory|persistence|replication|cpu|modules|cluster)['"]\\s*\\))`,
  'i',
);
const LONGEST_WORD = 16;

const hasWord = (args: readonly Wire[], word: RegExp): boolean =>
  args.some((argument) => argument.length <= LONGEST_WORD && word.test(wordOf(argument)));

/** The effects of one call. What the analyzer could not follow is judged by the words in the text and the arguments. */
export interface CallEffects extends Pick<Effects, 'wide' | 'publishes' | 'counts' | 'keepsStateAt' | 'channelKeys'> {
  /** Only running it shows whether it has a command that concerns the whole server. */
  readonly mayBeWide: boolean;
}

/** What the servers are given in place of a script's text. */
export interface Loadable extends Code {
  readonly sha: string;
}

/** A script or a function library, with what has been worked out from its text. */
export class KnownScript {
  /** Some client has loaded it, or has called it without its text. */
  calledBySha = false;
  /** Its bytes, as latin1. */
  readonly text: string;
  readonly publishes: boolean;
  /** For a library: the flags of each function, by its name in lower case. */
  readonly functionFlags = new Map<string, readonly string[]>();
  private readonly namesPublish: boolean;
  private readonly namesWide: boolean;
  private keyStarts: ReadonlySet<number | 'any'> | undefined = undefined;
  private knownBody: string | undefined = undefined;
  private isSlow = false;
  private readonly studies = new Map<string | undefined, Promise<void>>();
  private general: Inspection | undefined = undefined;
  private readonly byCommands = new Map<string, Inspection>();
  private readonly loadables = new Map<string, Loadable>();

  constructor(
    readonly sha: string,
    readonly source: Buffer,
  ) {
    this.text = bytesOf(source);
    this.publishes = /publish|\.p?call\s*\(\s*ARGV/i.test(this.text);
    this.namesPublish = /\bpublish\b/i.test(this.text);
    this.namesWide = QUOTED_WIDE_WORD.test(this.text);
  }

  /** What runs behind a prelude, as latin1. */
  get body(): string {
    this.knownBody ??= bodyOf(this.text);
    return this.knownBody;
  }

  /** Undefined while only a long analysis would give it. */
  get verdictAtHand(): ScriptAnalysis['verdict'] | undefined {
    return (this.general ?? this.inspectQuickly(undefined))?.analysis.verdict;
  }

  /** Undefined if the other members can answer at once for a call with these arguments, or else resolves when they can. */
  studying(argsOf: () => readonly Wire[], aside: StudyAside): Promise<void> | undefined {
    const words = this.general && this.wordsOf(this.general, argsOf);
    const key = words?.join();
    if (this.general !== undefined && (key === undefined || this.byCommands.has(key))) return undefined;
    if (this.inspectQuickly(words) !== undefined) return this.studying(argsOf, aside);
    const start = (): Promise<void> => this.inspectAside(words, aside).finally(() => this.studies.delete(key));
    return getOrCreate(this.studies, key, start).then(() => this.studying(argsOf, aside));
  }

  analysisFor(args: readonly Wire[]): ScriptAnalysis {
    return this.inspectionFor(args).analysis;
  }

  /** `called` is the function's name in lower case, for a library. */
  effectsFor(args: readonly Wire[], called: string | undefined): CallEffects {
    const effects = this.inspectionFor(args).effectsOf(called);
    const open = effects.computesCommand || effects.unfollowed;
    const mayPublish = open && (this.namesPublish || hasWord(args, /^publish$/));
    return {
      wide: effects.wide,
      channelKeys: effects.channelKeys,
      keepsStateAt: effects.keepsStateAt,
      publishes: effects.publishes || mayPublish,
      counts: effects.counts || mayPublish,
      mayBeWide: effects.computesCommand || (open && (this.namesWide || hasWord(args, WIDE_WORD))),
    };
  }

  /** Whether its text or these arguments name a command that shows channels, or the keys of other databases. */
  mayLookBeyondKeys(args: readonly Wire[]): boolean {
    return QUOTED_LOOKING_WORD.test(this.text) || hasWord(args, LOOKING_WORD);
  }

  /** Those of a call's arguments that are seen to start a key. For a function it is all of them. */
  startingKeys(args: readonly Wire[]): readonly Wire[] {
    const { findings, library } = this.analysisFor([]);
    this.keyStarts ??= leadingArguments(this.source.toString(), findings);
    const { keyStarts } = this;
    return library !== undefined || keyStarts.has('any') ? args : args.filter((_, index) => keyStarts.has(index + 1));
  }

  /** `variant` names the text that `make` gives, as latin1. */
  loadable(command: string, variant: string, make: () => string): Loadable {
    return getOrCreate(this.loadables, `${command} ${variant}`, () => {
      const body = Buffer.from(scriptText(make()), 'latin1');
      return { command, body, sha: sha1(body), functionName: undefined, loadedOn: undefined };
    });
  }

  private inspectionFor(args: readonly Wire[]): Inspection {
    this.general ??= inspect(this.source.toString(), undefined);
    const words = this.wordsOf(this.general, () => args);
    if (words === undefined) return this.general;
    return this.byCommands.get(words.join()) ?? this.keep(words, inspect(this.source.toString(), words));
  }

  /** A script may take a command's name from its arguments, as Redisson's do. Then it is judged with the names that it got. */
  private wordsOf({ analysis: { verdict, library, findings } }: Inspection, argsOf: () => readonly Wire[]): Words {
    if (verdict === 'safe' || library !== undefined) return undefined;
    if (!findings.some(({ rule }) => rule === 'unknown-command')) return undefined;
    const args = argsOf();
    if (args.length > MOST_ARGUMENTS || (verdict === 'unsafe' && !hasWord(args, WIDE_WORD))) return undefined;
    return args.map((argument) => (lookupCommand(wordOf(argument)) ? String(argument) : undefined));
  }

  private keep(words: Words, inspection: Inspection): Inspection {
    if (this.byCommands.size > MOST_VARIANTS) this.byCommands.clear();
    if (words === undefined) this.general = inspection;
    else this.byCommands.set(words.join(), inspection);
    return inspection;
  }

  /** Undefined if it would take more than a few milliseconds. */
  private inspectQuickly(words: Words): Inspection | undefined {
    if (this.isSlow || this.source.length > QUICK_BYTES) return undefined;
    const inspection = inspect(this.source.toString(), words, new Budget(QUICK_STEPS));
    this.isSlow = inspection.analysis.findings.some(({ rule }) => rule === 'too-complex');
    return this.isSlow ? undefined : this.keep(words, inspection);
  }

  private async inspectAside(words: Words, aside: StudyAside): Promise<void> {
    const { analysis, effects, keyStarts, body } = await aside({ source: this.source, words }).catch((error: Error) => {
      throw unsupported(`The script ${this.sha} could not be analyzed: ${error.message}`);
    });
    this.keyStarts ??= keyStarts;
    this.knownBody ??= body;
    this.keep(words, { analysis, effectsOf: (called) => (effects.get(called) ?? effects.get(undefined)) as Effects });
  }
}
