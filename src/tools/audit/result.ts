import type { Finding } from '../shared/finding.js';
import type { Inventory } from './inventory.js';
import type { GapKind } from './model.js';
import type { Driver } from './project/project.js';

export interface Place {
  /** Relative to the path that was given. */
  readonly file: string;
  /** Relative to the working directory, so it also tells the files of several paths apart. */
  readonly path: string;
  readonly line: number;
  /** The call or the setting, on one line. */
  readonly code: string;
}

/** What becomes of a finding if the application stays as it is, with a client for one server, behind the proxy. */
export interface ProxyAnswer {
  /** `yes` is under the audit's plan and without flags. `if` needs all of `rules` and `flags`. */
  readonly carries: 'yes' | 'if' | 'no' | 'unknown';
  /** Lines to add to the plan. */
  readonly rules: readonly string[];
  /** Such as `--emulate rename`. */
  readonly flags: readonly string[];
  /** All of this in a sentence. */
  readonly text: string;
}

export interface AuditFinding extends Omit<Finding<'audit'>, keyof Place>, Place {
  /** Set for an atomic operation whose keys share no id, so that no tag can bring them together. */
  readonly remedy?: 'saga' | undefined;
  /** Every error has one, and so has a warning on keys or a script. */
  readonly proxy?: ProxyAnswer | undefined;
  /** The other places that have the same cause, such as the callers of a wrapper. */
  readonly places?: readonly Place[];
  /** It costs no more on a cluster than on one server, so the command lists it only with `--all`. */
  readonly aside?: boolean;
}

/** Spring properties that mend findings, to paste at the end of a file. */
export interface SettingsBlock {
  readonly file: string;
  readonly text: string;
  /** What must be true of the application for that to be safe, as clauses. */
  readonly conditions: readonly string[];
  /** A method that must go into a `@Configuration` class at the same time. */
  readonly bean?: string;
}

/** A place that uses a name which one of the plan's rules is about. */
export interface PlanPlace extends Place {
  /** The name or the pattern as the code builds it, such as `stock:<id>`. */
  readonly name: string;
  readonly rule: string;
  /** What the plan calls that key, such as `mall:stock:{<id>}`. */
  readonly planned: string;
  /** False if the name starts with something that is known only at run time. */
  readonly certain: boolean;
}

/** How the code agrees with a plan. A release for the cluster should have only `newNames`. */
export interface PlanUse {
  /** Names that the plan renames. */
  readonly oldNames: readonly PlanPlace[];
  /** Patterns of KEYS and SCAN that find such names. */
  readonly scans: readonly (PlanPlace & { readonly findsNewName: boolean })[];
  /** Names that look like new ones, but under which the plan writes nothing. */
  readonly nearMisses: readonly PlanPlace[];
  readonly newNames: readonly PlanPlace[];
  /** Calls of whose keys no text is known, so that any rule may apply. */
  readonly unknownNames: readonly Place[];
  /** The rules whose keys were seen nowhere, under any name. */
  readonly unusedRules: readonly string[];
}

/** Each place counts once, by its worst finding: an error is broken, a warning at risk, and a note or a guess undecided. */
export interface SiteCounts {
  readonly safe: number;
  readonly broken: number;
  readonly atRisk: number;
  readonly undecided: number;
}

/** Code of one kind and name that the audit could not read or follow, such as all Kotlin files or all calls on `redisKit`. */
export interface Unseen {
  readonly kind: GapKind;
  readonly name: string;
  readonly places: readonly { readonly file: string; readonly line: number }[];
}

/** What an audit saw. No findings means something only together with this. */
export interface AuditSummary {
  /** Whether there was any call, client, script or setting of Redis at all. */
  readonly usesRedis: boolean;
  readonly files: {
    readonly read: number;
    /** Source files that mention Redis, or that a key or a client led to. */
    readonly parsed: number;
    readonly unread: number;
    readonly testsLeftOut: number;
    readonly otherLanguages: number;
  };
  /** Their names, for people. */
  readonly drivers: readonly string[];
  readonly driverIds: readonly Driver[];
  /** The places where the code makes a client. */
  readonly clients: readonly {
    readonly driver: string;
    readonly cluster: boolean;
    readonly file: string;
    readonly line: number;
  }[];
  readonly callSites: SiteCounts;
  /** Empty only if nothing was missed. A place whose note is suppressed with a reason has been checked, and is left out. */
  readonly unseen: readonly Unseen[];
  /** How many of the call sites are commands, transactions, pipelines or scripts with several keys. */
  readonly multiKeySites: number;
  readonly scriptCalls: number;
  readonly scriptsAnalysed: number;
  /** The Spring configuration files that were checked. */
  readonly configurationFiles: readonly string[];
  /** What the code or its configuration was seen to get right, at least once. Findings say where it does not. */
  readonly seen: {
    /** Keys are written as plain strings. */
    readonly plainKeys: boolean;
    /** Topology refresh is both periodic and adaptive. */
    readonly topologyRefresh: boolean;
    /** There is a connection pool with a bounded wait. */
    readonly boundedPool: boolean;
  };
  /** Calls in wrappers that nothing in the application calls. They are not judged. */
  readonly uncalledWrappers: number;
  readonly suppressed: number;
  readonly inBaseline: number;
  /** How many findings are left out for being `aside`. */
  readonly asides?: number;
}

export interface AuditResult {
  /** In the order of files and lines. */
  readonly findings: readonly AuditFinding[];
  readonly summary: AuditSummary;
  readonly settings: readonly SettingsBlock[];
  /** Only if a plan was given. */
  readonly plan?: PlanUse;
  /** Only if it was asked for. */
  readonly inventory?: Inventory;
}
