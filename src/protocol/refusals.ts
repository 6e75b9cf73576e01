/** What an error from the server proves. Every part of slotwise that retries, or tells an outcome, asks here. */

/** Why the server did not run a command. All but `'final'` pass. */
export type Refusal =
  /** Another node has the key. */
  | 'redirect'
  /** The node can't run it yet. */
  | 'later'
  /** The node can't run it, and the slot map may be out of date. */
  | 'elsewhere'
  /** The node takes no work at all for now. */
  | 'node-unavailable'
  | 'missing-code'
  | 'final';

/** By the words that they start with; the first that fits counts. The server gives these before it starts a command. */
const BEFORE_RUNNING: readonly (readonly [start: string, refusal: Refusal])[] = [
  ['MOVED', 'redirect'],
  ['ASK', 'redirect'],
  ['TRYAGAIN', 'later'],
  ['NOREPLICAS', 'later'],
  ['CLUSTERDOWN Hash slot not served', 'elsewhere'],
  ['CLUSTERDOWN The cluster is down and only', 'elsewhere'],
  ['READONLY', 'elsewhere'],
  ['UNBLOCKED force unblock', 'elsewhere'],
  ['UNBLOCKED the stream key no longer exists', 'elsewhere'],
  ['CLUSTERDOWN', 'node-unavailable'],
  ['LOADING', 'node-unavailable'],
  ['BUSY', 'node-unavailable'],
  ['MASTERDOWN', 'node-unavailable'],
  ['NOSCRIPT', 'missing-code'],
  ['ERR Function not found', 'missing-code'],
  ['CROSSSLOT', 'final'],
  ['NOPERM', 'final'],
  ['NOAUTH', 'final'],
  ['OOM', 'final'],
  ['MISCONF', 'final'],
  ['ERR unknown command', 'final'],
  ['ERR wrong number of arguments', 'final'],
  ['ERR Error compiling', 'final'],
];

/** What the servers say of a command's arguments or keys, which they check before they change anything. */
const COMPLAINTS = [
  /^(WRONGTYPE|BUSYGROUP|BUSYKEY|NOGROUP|INVALIDOBJ|EXECABORT|UNBLOCKED|NOTBUSY|UNKILLABLE|WRONGPASS|NOPROTO)\b/,
  /^ERR (syntax error|no such key|unknown (subcommand|type|argument|option)|wrong number of arg|unsupported (option|unit))/i,
  /^ERR ((hash )?value|bit( offset)?|offset|index|timeout|DB index|min or max|weight value|resulting score) (is|out|not) /,
  /^ERR (increment|decrement) (or decrement )?would /,
  /^ERR invalid (expire time|longitude,latitude|stream ID|bitfield type|OVERFLOW|TTL|cursor|(start|end) ID|number of fields)/i,
  /^ERR .{0,40} (at the same time are not compatible|(must|should) be (>|greater than|positive|1 or 0))/,
  /^ERR (The ID specified in X|The stream has exhausted|The XGROUP subcommand requires|Unbalanced |INCR option supports)/,
  /^ERR (source and destination objects|string exceeds maximum|at least 1 input key|BITOP \w+ must be called)/,
  /^ERR (DUMP payload version|Bad data format|Library ('.*' already exists|not found)|One or more scores can't)/,
  /^ERR (could not decode requested zset member|(BY|GET) option of SORT denied|CONFIG SET failed|Unknown option or)/,
];

/** The server ends an error with this, and a place, if a script had started. */
export const FROM_A_SCRIPT = ' script: ';

/** Redis 6 puts this before an error that a command gave inside a script. Later servers leave the error in front. */
const RAISED_ON_REDIS_6 = /^ERR Error running script \(call to f_\w+\): (?:@user_script: ?\d+: )+-?(?=[A-Z]{3,} )/;

/** An error from its own code on. Like any error of a script, that is no proof of an outcome. */
export function fromItsCode(text: string): string {
  return text.replace(RAISED_ON_REDIS_6, '');
}

/** The starts of the errors that a script must not be able to pass off as the server's. */
export const REFUSAL_STARTS: readonly string[] = BEFORE_RUNNING.map(([start]) => start).filter(
  (start, _, all) => !all.some((other) => start.startsWith(`${other} `)),
);

/** The first words of the refusals that pass: the command did not run, and may well work later or on another node. */
export const TEMPORARY_REFUSALS: readonly string[] = BEFORE_RUNNING.flatMap(([start, refusal]) =>
  refusal === 'final' || start.includes(' ') ? [] : start,
);

/** `code` is an error's first word. */
export function isTemporaryRefusal(code: string): boolean {
  return TEMPORARY_REFUSALS.includes(code);
}

/** Whether an error, also from inside a script, tells of a full memory or disk, or of a key that left a half-moved slot. */
export function isPassingFailure(text: string): boolean {
  return /^(OOM|MISCONF)\b|non local key/.test(fromItsCode(text));
}

/** The refusal that an error reads as. A script can give any error, so from one this alone is no proof. */
export function refusalIn(text: string): Refusal | undefined {
  return BEFORE_RUNNING.find(([start]) => text.startsWith(start) && !/\w/.test(text.charAt(start.length)))?.[1];
}

/** Whether an error proves that a command which runs no script had no effect. One that is not known proves nothing. */
export function provesNoEffect(text: string): boolean {
  return refusalIn(text) !== undefined || COMPLAINTS.some((complaint) => complaint.test(text));
}

/** Whether WAIT or WAITAOF has met a replica, which gives them no READONLY or MOVED. */
export function isWaitOnReplica(text: string): boolean {
  return /^ERR WAIT(AOF)? cannot be used with replica/.test(text);
}

/** Whether the user may not run a command, or the server doesn't offer it. */
export function isDenial(text: string): boolean {
  return /^(EXECABORT .*: )?(NOPERM\b|ERR unknown (sub)?command)/.test(text);
}

/** The same, in any of the words of managed services. That suits a command that one can do without, and proves nothing. */
export function readsAsDenial(text: string): boolean {
  const words =
    /^ERR .*(unknown (sub|Redis )?command|no permissions|can't (run this command|access at least one)|not allowed|disabled|unsupported)/is;
  return isDenial(text) || words.test(text);
}

/** Whether the server will never start a script, however often it is sent. */
export function barsScript(text: string): boolean {
  return /^(NOPERM|ERR (Error compiling script|Unexpected flag in script shebang|Can not run script on cluster))/.test(
    text,
  );
}
