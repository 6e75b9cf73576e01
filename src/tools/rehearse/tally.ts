import { isJdkSerialized } from '../../protocol/jdk.js';
import type { RenamePlan } from '../../protocol/plan/plan.js';
import type { Name } from '../shared/deployment/walk.js';
import { type FoundPattern, PatternFinder } from '../shared/key-patterns.js';
import { detached } from '../shared/key-segments.js';
import { Incidents } from './incidents.js';
import { KnownCommands } from './known-commands.js';
import { LoadMeter } from './load.js';
import { RepeatFilter } from './repeat-filter.js';
import type { RehearsalRule, Totals } from './result.js';
import { type KnownScript, Scripts } from './scripts.js';
import { type KeySet, type Naming, UsedKey } from './used-key.js';

const MOST_NAMES = 20_000;

/** What has been learned from the traffic of all servers. */
export class Tally implements Naming {
  readonly patterns = new PatternFinder();
  readonly incidents = new Incidents(this.patterns);
  readonly load = new LoadMeter();
  readonly scripts = new Scripts();
  readonly commands = new KnownCommands();
  /** Of every key that was seen, also outside any conflict. */
  readonly seenPatterns = new Set<FoundPattern>();
  readonly scriptsRun = new Map<KnownScript, number>();
  readonly clientNames = new Map<string, string>();
  readonly totals: Totals = {
    commands: 0,
    multiKey: 0,
    transactions: 0,
    scripts: 0,
    writes: 0,
    blocking: 0,
    besideBlocking: 0,
    conflicts: 0,
    resolved: 0,
    unreadLines: 0,
  };

  private readonly repeats = new RepeatFilter();

  constructor(
    readonly plan: RenamePlan,
    readonly decodeJdk: boolean,
  ) {}

  /** Counts one use of a key, and reports what is wrong with its name. */
  use(name: Name, origin: { readonly client: string }): UsedKey {
    const key = UsedKey.named(name, this);
    this.load.add(key);
    if (this.repeats.mayBeNew(key.name)) this.seenPatterns.add(key.pattern);
    const flaw = flawOf(key);
    for (const rule of flaw === undefined ? key.planFlaws : [...key.planFlaws, flaw]) {
      this.incidents.add({ rule, command: 'Commands', client: origin.client, keys: [key] });
    }
    return key;
  }

  /** Judges an operation whose keys must share a slot. */
  together(set: KeySet, rule: RehearsalRule, command: string, client: string, detail?: string): void {
    if (set.keys.length > 1) this.totals.multiKey++;
    if (set.crossesSlots) {
      this.totals.conflicts++;
      this.incidents.add({ rule, command, client, keys: set.keys, detail });
    } else if (set.merged !== undefined) {
      this.incidents.add({ rule: 'key-collision', command, client, keys: set.merged });
    } else if (set.crossedSlotsBefore) {
      this.totals.resolved++;
    }
  }

  nameClient(address: string, name: string): void {
    if (this.clientNames.size < MOST_NAMES) this.clientNames.set(detached(address), detached(name.slice(0, 64)));
  }
}

function flawOf({ newName }: UsedKey): RehearsalRule | undefined {
  if (typeof newName !== 'string') return isJdkSerialized(newName) ? 'jdk-keys' : 'binary-key';
  const open = newName.indexOf('{');
  return open >= 0 && newName[open + 1] === '}' ? 'empty-hash-tag' : undefined;
}
