import type { Severity } from '../../shared/finding.js';
import type { Span } from '../files/source-file.js';

/** Every rule, with what it finds. The names are stable: suppressions, baselines and the checklist use them. */
export const RULES = {
  'cross-slot-command': 'A command with several keys fails unless they share a slot.',
  'split-command': 'The driver splits a command whose keys are in several slots, so it is no longer atomic.',
  'lossy-emulation': 'The driver emulates a command across slots, and loses data or lifetimes in doing so.',
  'cross-slot-transaction': 'A transaction fails unless all its keys share a slot.',
  'cross-slot-pipeline': "The driver's pipeline fails when its keys are on several nodes.",
  'cross-slot-script': 'A script fails unless all its keys share a slot.',
  'unsupported-call': 'The driver refuses this call on a cluster, whatever the keys are.',
  'undeclared-script-key': 'A script uses a key that does not come whole from KEYS.',
  'script-key-count': 'A script is given more or fewer keys than it uses, or uses a key as a value.',
  'risky-script': 'A script does something that behaves differently on a cluster.',
  'single-node-command': 'A command about the whole keyspace reaches one node only.',
  'blocking-keys': 'KEYS blocks every primary while it walks the keyspace.',
  'keyspace-events': 'Keyspace notifications arrive from one node only.',
  'call-per-key': 'A loop waits for one call per key.',
  'empty-hash-tag': 'A key has an empty hash tag, which is ignored.',
  'constant-hash-tag': 'A constant hash tag puts a whole family of keys in one slot.',
  'untagged-queue': "A Bull or BullMQ queue has no hash tag, or a flow's queues have different ones.",
  database: 'A database other than 0 is selected.',
  'standalone-client': 'A client follows no redirects.',
  'replica-reads': 'Reads go to replicas by default and may be stale.',
  'jdk-keys': 'Keys are written with JDK serialization.',
  'jdk-values': 'Values are written with JDK serialization.',
  'class-names-in-json': 'JSON values hold Java class names.',
  'topology-refresh': 'The slot map is not refreshed both periodically and on signals.',
  'connection-pool': 'There is no connection pool, or callers wait for it without end.',
  'missing-timeout': 'No command timeout is set.',
  'property-prefix': 'Redis properties have the wrong prefix for this version of Spring Boot.',
  'leftover-sentinel': 'Sentinel settings override the cluster settings.',
  'unresolved-script': "A script's source could not be found, or its keys could not be decided.",
  'unresolved-call': 'A call may go to Redis, but its client or its command could not be worked out.',
  'unread-file': 'A file could not be read, or only in part.',
  'bad-suppression': 'A suppression comment has no reason, or names no known rule.',
} as const;

export type RuleName = keyof typeof RULES;

/** What a rule has to say. */
export interface Problem {
  readonly rule: RuleName;
  readonly severity: Severity;
  readonly message: string;
  readonly fix: string;
  readonly keys?: readonly string[];
  readonly remedy?: 'saga' | undefined;
}

export interface Issue extends Problem {
  readonly place: Span;
}

export const SEVERITY_RANK: Record<Severity, number> = { error: 2, warning: 1, note: 0 };
