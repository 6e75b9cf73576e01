/** Every rule of every tool. One problem has one name. `npm run rules` writes docs/rules.md from this. */
import { SEVERITIES, type Severity } from './finding.js';

export const TOOLS = ['audit', 'rehearse', 'inspect', 'copy', 'switch', 'check', 'bench', 'saga', 'slot'] as const;
export type Tool = (typeof TOOLS)[number];

/** Each tool that reports the rule has an entry: when, and how severely, or `true` if there is nothing to add. */
export interface Rule extends Partial<Record<Tool, string | true>> {
  readonly problem: string;
  /** In general. A finding has a fix for its own case. */
  readonly fix?: string;
}

const SLOTS = {
  'cross-slot-command': {
    problem: "A command's keys are in several slots.",
    switch: 'error',
    fix: 'Give the keys one tag, or send a command per key.',
    audit: 'unless the driver splits it',
    rehearse: 'error; less if a proxy splits or emulates it',
  },
  'split-command': {
    problem: 'The driver splits a command, so it is not atomic.',
    fix: 'If it must be atomic, give the keys one tag.',
    audit: 'on slotwise, only writes',
  },
  'lossy-emulation': {
    problem: "The driver's emulation across slots loses data or lifetimes.",
    fix: 'Give the keys one tag.',
    audit: '`rename`, `rightPopAndLeftPush`, `multiSetIfAbsent`',
  },
  'cross-slot-transaction': {
    problem: "A transaction's keys are in several slots.",
    switch: 'error',
    fix: 'Give the keys one tag, or give up atomicity.',
    audit: 'also atomic Redisson and GLIDE batches',
    rehearse: 'error; a warning under `--emulate multi`',
  },
  'cross-slot-watch': {
    problem: 'A WATCH and its transaction span slots.',
    switch: 'error',
    rehearse: 'error',
  },
  'cross-slot-pipeline': {
    problem: "The driver's pipeline fails across nodes.",
    fix: 'Send single commands, and await them together.',
    audit: 'on ioredis and node-redis',
    rehearse: 'note, from a proxy',
  },
  'cross-slot-script': {
    problem: "A script's or function's keys are in several slots.",
    switch: 'error',
    fix: 'Give the keys one tag, or split the script.',
    audit: true,
    rehearse: 'error',
  },
  'sort-pattern': {
    problem: 'SORT has a BY or GET pattern.',
    switch: 'error',
    audit: "within the key's slot",
    rehearse: "error, or a warning within the key's slot",
  },
  'unsupported-call': {
    problem: 'The driver refuses this call on any cluster.',
    switch: 'error',
    fix: 'Replace it, as MULTI with a script.',
    audit: "such as Spring's `multi`",
    rehearse: 'warning, if a proxy refused it',
  },
  'untagged-queue': {
    problem: 'A Bull or BullMQ queue has no tag, or a flow has several.',
    fix: 'Tag its prefix, and drain or rename stored jobs.',
    audit: true,
  },
} satisfies Record<string, Rule>;

const SCRIPTS = {
  'undeclared-script-key': {
    problem: "A script's key does not come whole from KEYS.",
    switch: 'error',
    fix: 'Pass it in KEYS, with their tag.',
    audit: true,
    rehearse: 'error; a warning within its slot or in an unused branch, or if a proxy trusts it',
  },
  'script-key-count': {
    problem: 'A script gets too many or too few keys, or a value as one.',
    fix: 'Pass keys in KEYS, values in ARGV.',
    audit: true,
    rehearse: 'error for fewer, else a warning',
  },
  'risky-script': {
    problem: 'A script behaves differently on a cluster.',
    audit: 'keyspace-wide commands, `allow-cross-slot-keys`, errors that look like redirects',
  },
  'unresolved-script': {
    problem: "A script's source or keys are unknown.",
    switch: 'error',
    fix: 'Audit its file too.',
    audit: true,
    rehearse: 'note; the keys it touched were checked',
  },
  database: {
    problem: 'A database other than 0 is used.',
    switch: 'error',
    fix: 'Use database 0, with a prefix for each old one.',
    audit: true,
    rehearse: 'error, unless the plan gives it a prefix; always for MOVE, SWAPDB and `COPY … DB`; a warning in scripts',
    inspect: 'error, without a prefix; a warning on a Valkey cluster',
    copy: 'error, without a prefix; a warning if the URL names a database',
    check: 'as for `copy`',
  },
  'single-node-command': {
    problem: 'A keyspace-wide command reaches one node.',
    switch: 'error',
    fix: 'Send it to every primary.',
    audit: 'also SCRIPT LOAD and CONFIG SET',
    rehearse: 'error; a warning for DBSIZE and RANDOMKEY; a note if a proxy carries it',
  },
  'blocking-keys': {
    problem: 'KEYS blocks every primary.',
    fix: 'Use SCAN, if keys may repeat.',
    audit: 'with `--all`; also behind `@CacheEvict(allEntries = true)`',
  },
  'per-node-reply': {
    problem: "A reply is one node's, or prefixed with nodes' addresses.",
    fix: 'Ask every node, and combine the replies.',
    audit: 'such as INFO, PUBSUB NUMSUB and CLIENT ID',
  },
  'keyspace-events': {
    problem: 'Keyspace notifications arrive from one node only.',
    fix: 'Subscribe on every primary.',
    audit: true,
    rehearse: 'error; a warning for patterns older than the watch; a note from a proxy',
  },
} satisfies Record<string, Rule>;

const NAMES = {
  'empty-hash-tag': {
    problem: 'An empty tag is ignored.',
    fix: 'Put an id in the braces.',
    audit: true,
    rehearse: 'warning',
    inspect: 'warning',
    slot: 'warning',
  },
  'unclosed-tag': { problem: 'No `}` follows the first `{`.', slot: 'warning' },
  'nested-braces': { problem: 'Braces are nested.', slot: 'warning' },
  'several-tags': { problem: 'Only the first braces count.', slot: 'note' },
  'unfilled-placeholder': { problem: 'A tag is like `{undefined}`.', slot: 'warning' },
  'padded-key': { problem: 'A key or tag has a space at an end.', slot: 'note' },
  'quoted-key': { problem: 'Quotes were hashed with a key.', slot: 'note' },
  'no-prefix': { problem: 'A name has no prefix, such as `user:`.', inspect: 'warning' },
  'binary-key': { problem: 'A name is not UTF-8.', rehearse: 'warning', inspect: 'warning' },
  'jdk-keys': {
    problem: 'Keys are JDK-serialized.',
    fix: 'Serialize them as strings, and convert stored keys.',
    audit: 'with `--all`',
    rehearse: 'warning',
    inspect: 'warning',
    copy: 'warning, if undecodable',
    slot: 'warning',
  },
  'jdk-fields': {
    problem: 'Keys are decoded, but their fields or members stay JDK-serialized.',
    switch: 'error',
    fix: 'Keep that serializer, or rewrite them.',
    inspect: 'error, if sampled',
    copy: 'error',
  },
  'jdk-values': {
    problem: 'Values are JDK-serialized.',
    fix: 'Write JSON, and convert stored values.',
    audit: 'with `--all`',
    inspect: 'warning, if sampled',
  },
  'class-names-in-json': {
    problem: 'JSON values hold Java class names.',
    fix: 'Use a serializer per type, and convert stored values.',
    audit: 'with `--all`',
  },
} satisfies Record<string, Rule>;

const LOAD = {
  'constant-hash-tag': {
    problem: 'A constant tag puts a family of keys in one slot.',
    fix: 'Remove the braces, unless calls need one slot.',
    audit: 'also in prefixes, or on several queues',
  },
  'hot-tag': {
    problem: 'One tag overloads its slot.',
    rehearse: 'warning, over 10% of at least 200 uses',
    inspect: "warning, over 5% of keys or memory, or a quarter of a shard's share, and over 50 keys or 1 MB",
    slot: 'warning, from 10% of at least 100 keys',
  },
  'hot-key': {
    problem: 'One key gets 10% of all use.',
    rehearse: 'warning, from 200 uses',
    inspect: 'warning, also for a full LFU counter',
  },
  skew: {
    problem: 'A shard has more than its share.',
    rehearse: 'warning, over 1.5 times the average load',
    inspect: 'warning, over 1.25 times the average keys or memory, by over 50 keys or 1 MB, and beyond chance',
  },
  'big-value': {
    problem: 'A value is over 200 KB.',
    rehearse: 'warning; from a proxy, also replies',
    inspect: 'warning',
  },
  'big-collection': { problem: 'A collection is over 200 KB or 10,000 elements.', inspect: 'warning' },
  'call-per-key': {
    problem: 'A loop waits for one call per key.',
    fix: 'Batch the independent calls.',
    audit: 'with `--all`',
  },
  'slow-batch': {
    problem: 'A batch is slow.',
    bench: 'warning, over 1 s at p99, or from 100 keys, slower than single calls',
  },
  'uncovered-slots': { problem: 'No shard serves some slots.', inspect: 'error' },
  'failed-node': { problem: 'The cluster takes a node for dead.', inspect: 'error if it has slots, else a warning' },
  'open-slot': { problem: 'A slot is half-moved.', inspect: 'warning' },
  'no-replica': { problem: 'A primary has no working replica.', inspect: 'warning' },
  'saga-stuck': { problem: 'A saga is [stuck](sagas.md#stuck-sagas).', saga: 'error' },
} satisfies Record<string, Rule>;

const CLIENTS = {
  'standalone-client': {
    problem: 'A client follows no redirects.',
    fix: 'Use a cluster client, or the proxy.',
    audit: "unless a cluster client is its alternative; also Spring's settings",
  },
  'replica-reads': {
    problem: 'Redisson reads from replicas, which may be stale.',
    fix: 'Set `readMode: MASTER`.',
    audit: true,
  },
  'topology-refresh': {
    problem: 'The slot map lacks periodic or adaptive refresh.',
    fix: 'Set `lettuce.cluster.refresh.period` and `.adaptive`.',
    audit: 'on Lettuce',
  },
  'connection-pool': {
    problem: 'There is no pool, or an endless wait for it.',
    fix: "Set the pool's `max-active` and `max-wait`.",
    audit: 'also pool settings without commons-pool2',
  },
  'missing-timeout': {
    problem: 'No command timeout is set.',
    fix: 'Set `timeout` above the longest command.',
    audit: "Lettuce's default is 60 s",
  },
  'property-prefix': {
    problem: "Properties have another Spring Boot version's prefix.",
    fix: 'Use `spring.redis` on Boot 2, else `spring.data.redis`.',
    audit: true,
  },
  'leftover-sentinel': {
    problem: '`sentinel.*` overrides `cluster.nodes`.',
    fix: 'Move it to another profile.',
    audit: true,
  },
} satisfies Record<string, Rule>;

const COPYING = {
  'ambiguous-rename': {
    problem: 'A key can be renamed in two ways.',
    rehearse: 'error',
    inspect: 'error',
    copy: 'error',
  },
  'key-collision': {
    problem: 'Two keys get one name.',
    rehearse: 'error, within one operation',
    inspect: 'error, among the first two million names',
    copy: 'error',
  },
  'reserved-name': {
    problem: 'A new name starts with `slotwise-copy:` or `slotwise-proxy:`.',
    copy: 'error',
  },
  'unencoded-id': {
    problem: '`defineKey` would give another name.',
    rehearse: 'warning',
    inspect: 'warning',
    copy: 'warning',
  },
  'brace-in-id': {
    problem: 'A brace in an id changes the tag.',
    rehearse: 'warning',
    inspect: 'warning',
    copy: 'warning',
  },
  'odd-keys': {
    problem: 'A few keys get [a tag unlike the rest](plans.md#keys-unlike-the-rest).',
    inspect: 'warning',
    copy: 'error; a warning once written',
  },
  'one-way-name': {
    problem: 'A key could not [come back](plans.md#backwards) under its old name.',
    rehearse: 'warning; an error if a proxy refuses it',
    switch: 'error',
    copy: 'warning; an error on [the way back](way-back.md#what-it-refuses)',
  },
  'no-match': { problem: 'A rule or `--match` fits no key.', copy: 'warning' },
  'key-name-in-value': { problem: "A value seems to hold a renamed key's old name.", copy: 'warning' },
  'target-conflict': { problem: 'Somebody else wrote or deleted a target key.', copy: 'error' },
  'library-conflict': {
    problem: 'A function library differs between servers.',
    copy: 'error',
  },
  'leftover-keys': { problem: 'An earlier copy may have left keys.', copy: 'error' },
  'other-target-keys': { problem: 'The target has other keys.', copy: 'warning' },
  'other-source-keys': {
    problem: "The way back leaves out others' keys.",
    copy: 'warning; an error if they may be yours',
  },
  'encoded-name': { problem: 'The first release percent-encoded a name.', copy: 'error' },
  'source-flushed': { problem: 'The source has lost copied data.', copy: 'error' },
  'source-evicts': { problem: 'The source evicts keys.', copy: 'warning' },
  'target-full': {
    problem: 'A shard has no room under its `maxmemory`.',
    copy: 'error',
    check: 'error; a warning if it fits once emptied',
  },
  'not-copied': { problem: "The target can't store a key.", copy: 'error' },
  'content-differs': { problem: 'The two sides differ in the end.', copy: 'error' },
  'clock-skew': { problem: "The servers' clocks are over a second apart.", switch: 'error', copy: 'warning' },
} satisfies Record<string, Rule>;

const SWITCHING = {
  'no-proxy': { problem: 'No proxy with `--to` is connected.', switch: 'error' },
  'other-plan': { problem: 'A proxy has another plan.', switch: 'error' },
  'other-target': { problem: "A proxy has another target, or can't reach it.", switch: 'error' },
  'silent-proxy': { problem: 'A connected proxy does not answer.', switch: 'warning' },
  'lost-setting': { problem: "A server refused the application's setting.", switch: 'warning' },
  'outside-writer': {
    problem: 'A writer bypasses the proxies.',
    switch: 'error; a warning if idle, or after the switch',
  },
  'hold-too-long': { problem: 'Six tries outlasted `--max-hold`.', switch: 'error' },
} satisfies Record<string, Rule>;

const CHECKING = {
  'name-mismatch': {
    problem: 'The release and the cluster name a key differently.',
    check: 'error; a note if only its prefix is in doubt',
  },
  'unbuilt-name': {
    problem: 'The release never builds a new name, or that of stored keys which it may need.',
    check: 'warning',
  },
  'unknown-name': { problem: "A call's key is unknown, and may be renamed.", check: 'note' },
  'stray-name': { problem: 'A name is close to that of stored keys, and finds none.', check: 'note' },
  'received-name': { problem: 'A scan or a keyspace listener gets names of a new form.', check: 'note' },
  'missing-command': { problem: 'A node lacks a command in use.', check: 'error' },
  'missing-module': { problem: 'A node lacks a module of the source.', check: 'warning' },
  'setting-differs': {
    problem: "A setting differs from the source's.",
    check: 'error for keyspace events, eviction and `maxclients`, else a warning',
  },
  'load-test-failed': { problem: '`--load-test` failed, or caused CROSSSLOT.', check: 'error' },
  'no-evidence': { problem: 'An item lacks evidence.', check: 'note' },
  'unused-acceptance': { problem: 'A line of `--accept-file` accepts no finding.', check: 'warning' },
  checklist: { problem: 'Items fail on warnings alone.', check: 'error' },
} satisfies Record<string, Rule>;

const RUNS = {
  'unresolved-call': {
    problem: "A call's client or command is unknown.",
    fix: 'Add a type annotation, or check it yourself.',
    audit: true,
  },
  'unread-file': {
    problem: 'A file was not read whole.',
    fix: 'Correct it, or check it yourself.',
    audit: true,
  },
  'bad-suppression': {
    problem: 'A suppression lacks a reason or a known rule.',
    fix: 'Write `slotwise-ignore RULE: reason`.',
    audit: true,
  },
  'unknown-command': { problem: "A command's keys are not known.", rehearse: 'note' },
  'unread-lines': { problem: 'Lines were skipped.', rehearse: 'note' },
  'no-traffic': { problem: 'No key was used.', rehearse: 'note' },
  'stopped-early': { problem: 'The run broke off.', rehearse: 'note', copy: 'error' },
  'not-checked': {
    problem: 'Something was refused or left out.',
    inspect: 'note',
    copy: 'warning or note',
    check: 'note',
  },
  'bench-failed': { problem: 'A call failed.', bench: 'error' },
  'keys-left': { problem: "The load test's keys could not be deleted.", bench: 'warning' },
  'not-a-cluster': { problem: 'The server is no cluster.', bench: 'note' },
} satisfies Record<string, Rule>;

export const SECTIONS = {
  'Keys in several slots': SLOTS,
  'Scripts and the whole keyspace': SCRIPTS,
  'Names and values': NAMES,
  'Load and health': LOAD,
  'Clients and settings': CLIENTS,
  'Plans and copying': COPYING,
  Switching: SWITCHING,
  'The go-live check': CHECKING,
  'The run itself': RUNS,
};

type RulesIn<Section, T extends Tool> = Section extends unknown
  ? { [Name in keyof Section]: T extends keyof Section[Name] ? Name : never }[keyof Section]
  : never;

/** The rules that a tool may report. Users' comments, baselines and scripts hold these names, so they are stable. */
export type RuleName<T extends Tool = Tool> = {
  [Each in Tool]: RulesIn<(typeof SECTIONS)[keyof typeof SECTIONS], Each>;
}[T];

/** For a rule whose entry starts with the one severity that the tool gives it. */
export function severityOf<T extends Tool>(tool: T, rule: RuleName<T>): Severity {
  const entry = String(rulesOf(tool).get(rule)?.[tool]);
  return SEVERITIES.find((severity) => entry.startsWith(severity)) ?? 'error';
}

export function rulesOf(tool: Tool): Map<string, Rule> {
  const all = Object.values(SECTIONS).flatMap((section) => Object.entries<Rule>(section));
  return new Map(all.filter(([, rule]) => tool in rule));
}
