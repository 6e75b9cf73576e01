import { printable } from '../../base/display.js';
import { isJdkSerialized } from '../../protocol/jdk.js';
import { SLOT_COUNT, shardOfSlot, slotOfName, tagOf } from '../../protocol/keys/slot.js';
import type { Finding } from '../shared/finding.js';
import { evenRanges, sum, sumWithin } from '../shared/spread.js';

/** Where one key lands. Names that are not UTF-8 are written with `\xHH`. */
export interface Placement {
  readonly key: string;
  readonly slot: number;
  /** What is hashed in place of the whole key. */
  readonly tag: string | null;
  /** From 0. */
  readonly shard: number;
}

export interface Spread {
  readonly total: number;
  /** How many different slots the keys are in. */
  readonly slots: number;
  readonly shards: readonly {
    readonly shard: number;
    readonly from: number;
    readonly to: number;
    readonly keys: number;
  }[];
  readonly findings: readonly Finding<'slot'>[];
}

interface Surprise extends Pick<Finding<'slot'>, 'rule' | 'severity' | 'message' | 'fix'> {
  readonly test: RegExp;
}

const SURPRISES: readonly Surprise[] = [
  {
    rule: 'empty-hash-tag',
    severity: 'warning',
    test: /^[^{]*\{\}/,
    message: 'The first braces are empty, so the whole key is hashed. The server does not look for a later tag.',
    fix: 'Put the id between the braces. An empty {} often comes from an id that was missing.',
  },
  {
    rule: 'unclosed-tag',
    severity: 'warning',
    test: /^[^{]*\{[^}]*$/,
    message: 'No } follows the first {, so the whole key is hashed.',
    fix: 'Close the tag, as in stock:{1001}.',
  },
  {
    rule: 'nested-braces',
    severity: 'warning',
    test: /^[^{]*\{[^{}]*\{[^}]*\}/,
    message: 'Braces do not nest. The tag runs from the first { to the next }, so that of {{a}} is {a.',
    fix: 'Use one pair of braces.',
  },
  {
    rule: 'several-tags',
    severity: 'note',
    test: /^[^{]*\{[^}]+\}[^{]*\{[^}]*\}/,
    message: 'Only the first pair of braces is the tag. Later ones have no effect on the slot.',
    fix: 'Keep braces only around the id that the keys of one atomic operation share.',
  },
  {
    rule: 'unfilled-placeholder',
    severity: 'warning',
    test: /^[^{]*(?:\$\{[^}]+\}|\{(?:undefined|null|NaN|None|nil|\[object Object\])\})/,
    message: 'The tag looks like a placeholder or a missing id. All such keys land in one slot.',
    fix: 'Check the code that builds the key. A defineKey() family refuses a missing id.',
  },
  {
    rule: 'padded-key',
    severity: 'note',
    test: /^[ \t]|[ \t]$|^[^{]*\{(?:[ \t][^}]*|[^}]*[ \t])\}/,
    message: 'There is a space or tab at an end of the key or of its tag. It is hashed like any other byte.',
    fix: 'Remove it unless the real key has it too.',
  },
  {
    rule: 'quoted-key',
    severity: 'note',
    test: /^(?: *\d+\) )?".*"$/s,
    message: 'The quotes, and any number before them, were hashed as part of the key.',
    fix: 'Give bare names, one on each line, as `redis-cli --scan` writes them to a pipe.',
  },
];

/** Each surprise needs one of these characters, which most keys lack. */
const MAY_SURPRISE = /[{" \t]/;

const JDK_KEY: Omit<Surprise, 'test'> = {
  rule: 'jdk-keys',
  severity: 'warning',
  message: "The key is JDK-serialized. Java's header is hashed with it, so it lands elsewhere than its text would.",
  fix: 'Give RedisTemplate a StringRedisSerializer for keys.',
};

const EXAMPLES = 8;

/** With fewer keys, a crowded slot is more likely one operation's keys than a sample of the data. */
const SAMPLE_SIZE = 100;

/** Places keys one at a time, and sums them up in memory that does not grow with their number. */
export class SlotSurvey {
  private readonly keysInSlot = new Float64Array(SLOT_COUNT);
  private readonly firstKeyInSlot: string[] = new Array(SLOT_COUNT);
  private readonly surprised = new Map<Omit<Surprise, 'test'>, string[]>();

  constructor(private readonly shards: number) {}

  place(key: string | Buffer): Placement {
    const slot = slotOfName(key);
    const name = typeof key === 'string' ? key : printable(key);
    const tag = tagOf(key);
    this.keysInSlot[slot] = (this.keysInSlot[slot] as number) + 1;
    this.firstKeyInSlot[slot] ??= name;
    if (typeof key !== 'string' && isJdkSerialized(key)) this.note(JDK_KEY, name);
    if (MAY_SURPRISE.test(name)) {
      for (const surprise of SURPRISES) if (surprise.test.test(name)) this.note(surprise, name);
    }
    return {
      key: name,
      slot,
      tag: tag instanceof Uint8Array ? printable(tag) : (tag ?? null),
      shard: shardOfSlot(slot, this.shards),
    };
  }

  spread(): Spread {
    const shards = evenRanges(this.shards).map(([from, to], shard) => ({
      shard,
      from,
      to,
      keys: sumWithin(this.keysInSlot, [[from, to]]),
    }));
    const total = sum(this.keysInSlot);
    const findings = Array.from(this.surprised, ([{ rule, severity, message, fix }, keys]) => ({
      rule,
      severity,
      message,
      fix,
      keys,
    }));
    const slots = this.keysInSlot.filter((keys) => keys > 0).length;
    return { total, slots, shards, findings: [...findings, ...this.crowdedSlot(total)] };
  }

  private note(surprise: Omit<Surprise, 'test'>, name: string): void {
    const examples = this.surprised.get(surprise) ?? [];
    if (examples.length < EXAMPLES) this.surprised.set(surprise, [...examples, name]);
  }

  private crowdedSlot(total: number): Finding<'slot'>[] {
    const most = Math.max(...this.keysInSlot);
    if (total < SAMPLE_SIZE || most < total / 10) return [];
    const slot = this.keysInSlot.indexOf(most);
    return [
      {
        rule: 'hot-tag',
        severity: 'warning',
        message: `Slot ${slot} holds ${Math.round((most / total) * 100)}% of the keys. A slot can't be split, so more shards will not spread them.`,
        fix: 'Tag keys by an id that takes many values, or not at all if they are never used in one atomic operation.',
        keys: [this.firstKeyInSlot[slot] as string],
      },
    ];
  }
}
