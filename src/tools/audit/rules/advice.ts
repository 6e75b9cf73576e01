/**
 * The form of every fix. The audit sees too little of a program to prove a rewrite safe, so each action declares what it
 * changes. What that takes is then said with the action, whichever rule advises it.
 */

interface Demand {
  /** What must be true before the action is taken, as a clause. */
  readonly condition?: string;
  /** What must still be true afterwards, as a sentence. */
  readonly goal?: string;
}

const CHANGES = {
  /** Keys get other names. */
  names: {
    goal: 'The stored keys must be renamed too, also where values hold their names, at the same time as all code that builds, matches or parses them.',
  },
  /** Any number of keys come to share a slot. */
  load: { goal: 'One node must be able to hold and serve all the keys of a tag.' },
  /** Keys that share a slot cease to. */
  slots: { condition: 'no call or library needs two of these keys in one slot' },
  /** Values are written in another form. */
  values: { condition: 'all their readers can change at once, and the stored values are converted or dropped' },
  atomicity: { condition: 'the work need not be atomic' },
  order: { condition: 'only commands on one key need to keep their order' },
  /** The build gets another version, or another library. */
  build: { condition: 'the rest of the application works with that change' },
  /** Other calls take the place of this one. */
  result: { goal: 'What is stored and returned must stay the same.' },
  /** So they do of ioredis's `exec()`. */
  pairs: { goal: "Callers must still get exec()'s [error, value] pairs, also where a command fails." },
  /** So they do of a command that counts keys. */
  count: { goal: 'Callers must still get one count of all the keys.' },
  /** So a script does, whose arguments a client may encode otherwise than those of commands. */
  script: { goal: 'The script must store the same bytes as the commands do, and callers must get the same replies.' },
  /** Something moves into KEYS, or out of it. */
  arguments: {
    goal: 'Each name and value must still reach its place in the script, from every caller, though a client may prefix or encode KEYS unlike ARGV.',
  },
  /** A client is made in another way. */
  options: { goal: 'Credentials, TLS, encodings and all other options must stay in effect.' },
  /** It works only on a cluster. */
  server: { goal: 'It must still work wherever a single server stays in use.' },
} as const satisfies Record<string, Demand>;

export type Change = keyof typeof CHANGES;

/** One way to mend a problem. */
export interface Way {
  /** A command to the reader, without a capital or a full stop. */
  readonly action: string;
  readonly changes: readonly Change[];
  /** What else the audit has not proved, as a clause. */
  readonly condition?: string | undefined;
}

export interface Advice {
  /** Sentences that say what must hold afterwards. They name no action, so they are true of any program. */
  readonly goals: readonly string[];
  /** Each is enough by itself, and the best comes first. */
  readonly ways: readonly Way[];
}

type Ways = readonly (Way | false | undefined)[];

export function way(action: string, changes: readonly Change[], condition?: string): Way {
  return { action, changes, condition };
}

export function by(...ways: Ways): Advice {
  return { goals: [], ways: ways.filter((each) => typeof each === 'object') };
}

export function must(goal: string, ...ways: Ways): Advice {
  return { ...by(...ways), goals: [goal] };
}

export function withGoals(advice: Advice, goals: readonly string[]): Advice {
  return { ...advice, goals: [...advice.goals, ...goals] };
}

function demandsOf({ changes }: Way, field: keyof Demand): string[] {
  return changes.flatMap((change) => (CHANGES[change] as Demand)[field] ?? []);
}

export function conditionsOf(way: Way): string[] {
  return [...(way.condition ? [way.condition] : []), ...demandsOf(way, 'condition')];
}

function sentenceOf(way: Way, at: number): string {
  const conditions = conditionsOf(way).join(', and ');
  if (at > 0) return conditions ? `Or, if ${conditions}, ${way.action}.` : `Or ${way.action}.`;
  return conditions
    ? `If ${conditions}, ${way.action}.`
    : `${way.action.replace(/^./, (first) => first.toUpperCase())}.`;
}

/** A line for the goals, and one for each way: its conditions, its action, and what must hold after it. */
export function adviceText({ goals, ways }: Advice): string {
  const lines = [goals, ...ways.map((way, at) => [sentenceOf(way, at), ...demandsOf(way, 'goal')])];
  return lines.flatMap((line) => line.join(' ') || []).join('\n');
}
