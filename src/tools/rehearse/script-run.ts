import type { RenameRule } from '../../protocol/plan/rule.js';
import type { Name } from '../shared/deployment/walk.js';
import { HashIndex } from '../shared/hash/hash-index.js';
import { hashOfKey } from '../shared/hash/name.js';
import { type MonitorLine, unescaped } from '../shared/traffic/monitor-line.js';
import { BEFORE_KEYS, type KnownScript } from './scripts.js';
import type { Tally } from './tally.js';
import { identityOf, KeySet, type UsedKey } from './used-key.js';

/** So that a script which walks a million keys does not have them all remembered. */
const MOST_REMEMBERED = 10_000;

const NO_VALUES: readonly string[] = [];
const FIRST_WORD = /^[^:./|-]*.?/;

/** One call of a script, and the keys that it then touches. */
export class ScriptRun {
  private readonly met = new Set<string>();
  /** The declared keys that `met` has no room for. */
  private further: HashIndex | undefined;
  private undeclared: KeySet | undefined;
  /** It builds a name that the plan changes, and would go on building the old one. */
  private buildsOldName = false;
  /** ARGV as MONITOR prints it, if there are rules to judge by it. */
  private readonly values: readonly string[];
  readonly client: string;

  constructor(
    private readonly tally: Tally,
    private readonly script: KnownScript,
    private readonly command: string,
    { client, args }: MonitorLine,
    names: Iterable<Name>,
    private readonly declared: readonly UsedKey[],
  ) {
    let given = 0;
    for (const name of names) {
      if (given++ < MOST_REMEMBERED) this.met.add(identityOf(name));
      else this.declareFurther(name);
    }
    this.client = client;
    this.values = tally.plan.rules.length === 0 ? NO_VALUES : args.slice(BEFORE_KEYS + given);
    tally.totals.scripts++;
    tally.scriptsRun.set(script, (tally.scriptsRun.get(script) ?? 0) + tally.incidents.weight);
    if (tally.proxy !== undefined) tally.scriptCalls.add(script, args);
    const { needs } = script;
    if (needs === undefined) return;
    const tooFew = given < needs.keyCount;
    if (tooFew || (!needs.dynamicKeys && needs.maxKeyIndex > 0 && given > needs.maxKeyIndex)) {
      tally.incidents.add({
        rule: 'script-key-count',
        command,
        client,
        keys: new KeySet(declared).keys,
        variant: tooFew ? 'few' : 'many',
        detail: `${script.label} reads ${tooFew ? needs.keyCount : needs.maxKeyIndex} of KEYS, and was given ${given}`,
      });
    }
  }

  touch(name: Name, database: number): void {
    const identity = identityOf(name);
    if (this.met.has(identity) || this.isFurther(name)) return;
    if (this.met.size < MOST_REMEMBERED) this.met.add(identity);
    const key = this.tally.use(name, this, database);
    this.buildsOldName ||= key.newName !== key.name && !this.followsCaller(key);
    this.undeclared ??= new KeySet();
    this.undeclared.add(key);
  }

  end(): void {
    if (this.undeclared === undefined) return;
    const { script, command, client } = this;
    script.strayed = true;
    const slot = this.declared[0]?.slot;
    const near = !this.buildsOldName && this.undeclared.keys.every((key) => key.slot === slot);
    const { keys } = new KeySet([...this.undeclared.keys, ...this.declared]);
    const variant = near ? 'same-slot' : undefined;
    this.tally.incidents.add({ rule: 'undeclared-script-key', command, client, keys, variant, detail: script.label });
  }

  /** Whether the start of the name, which the plan changes, comes from the caller, who will then pass the new one. */
  private followsCaller({ name, newName }: UsedKey): boolean {
    const match = this.tally.plan.match(name);
    if (typeof name !== 'string' || typeof match !== 'object') return false;
    const { source } = this.script;
    const [word = ''] = FIRST_WORD.exec(name) ?? [];
    if (source?.includes(`'${word}`) || source?.includes(`"${word}`)) return false;
    const extendsKey = this.declared.some(
      (key) => name.startsWith(String(key.name)) && newName === key.newName + name.slice(key.name.length),
    );
    // An unseen script may as well have made stock:7:log from the 7 in ARGV.
    if (typeof match.rule.to.tag !== 'string') return extendsKey && source !== undefined;
    if (extendsKey || this.isGiven(match.rule, word)) return true;
    // A job of one queue can hold the name of its parent in another, which its producer built from that one's prefix.
    const { tag } = match.rule.to;
    return this.declared.some((key) => {
      const own = this.tally.plan.match(key.name);
      return typeof own === 'object' && own.rule.to.tag === tag && this.isGiven(own.rule, word);
    });
  }

  /** Whether ARGV holds the prefix of a rule's keys, perhaps packed into one value with others, as BullMQ does. */
  private isGiven({ from }: RenameRule, firstWord: string): boolean {
    const prefix = from.prefix.replace(/[:./|-]$/, '') || firstWord;
    return this.values.some((value) => unescaped(value).includes(prefix));
  }

  private declareFurther(name: Name): void {
    const { high, low } = hashOfKey(name);
    this.further ??= new HashIndex();
    this.further.add(high, low);
  }

  private isFurther(name: Name): boolean {
    if (this.further === undefined) return false;
    const { high, low } = hashOfKey(name);
    return this.further.find(high, low) >= 0;
  }
}
