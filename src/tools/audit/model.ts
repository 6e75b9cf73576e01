/** The Redis operations and the setup that the audit found in the code. The rules see nothing else of it. */
import type { Span } from './files/source-file.js';

/** The API that the code calls. `node` is a client that is known by its use alone, so `package.json` must say which. */
export type Api =
  | 'spring'
  | 'spring-reactive'
  | 'jedis'
  | 'lettuce'
  | 'redisson'
  | 'ioredis'
  | 'node-redis'
  | 'glide'
  | 'slotwise'
  | 'node';

/** A part of a key that is only known when the code runs. */
export interface Unknown {
  /** Equal for parts that are certainly the same value. */
  readonly id: string;
  readonly name: string;
  /** It differs between the keys that one pattern stands for. */
  readonly varies: boolean;
  /** It is a key or a prefix and not an id, so it may bring a hash tag of its own. */
  readonly opaque: boolean;
  /** It is a parameter as it came, unlike a setting, or a part of a date. */
  readonly fromCaller?: boolean;
  /** Its values are those of a scan or of a stored collection, so the code does not limit their number. */
  readonly isStored?: boolean;
}

export type Pattern = readonly (string | Unknown)[];

export interface Key {
  /** One pattern for each way through the conditions that the key depends on. */
  readonly forms: readonly Pattern[];
  /** There are ways that `forms` lacks: too many, or the mixtures of several choices in one name. */
  readonly hasMoreForms?: boolean;
  /** Stands for those conditions. Keys that have one in common take their ways together. */
  readonly chosenBy?: readonly string[];
  /** How a queue's key ends, if that is known. Its prefix and its name may both have colons. */
  readonly queueName?: string | undefined;
  /** How it starts, likewise. */
  readonly queuePrefix?: string | undefined;
  /** A queue's prefix is the default of a setting. */
  readonly hasSetPrefix?: boolean | undefined;
  /** The arms in which it is added. Keys from different arms of one `branch` never meet. */
  readonly arms: readonly { readonly branch: object }[];
}

/** Lua source, or the end of the path of the file that has it. */
export type ScriptSource = { readonly text: string } | { readonly path: string };

export interface ScriptUse {
  readonly source?: ScriptSource;
  /** How many keys the call passes, if that is fixed. */
  readonly keyCount?: number;
  /** The key count that the call states, if it has fewer arguments than that. */
  readonly overstated?: number;
  /** ARGV from its start, as far as each place is certain, read as keys. */
  readonly args?: readonly Key[] | undefined;
}

export type BatchKind = 'transaction' | 'pipeline';

export interface Operation {
  /** A `loop` is a command that is sent and waited for once per key. */
  readonly kind: 'command' | BatchKind | 'script' | 'queue' | 'loop';
  /** The Redis command in lower case, a batch's kind, or the method's name if it has one key and no rule needs to know more. */
  readonly command: string;
  /** The method as the code spells it. */
  readonly method: string;
  readonly api: Api;
  readonly keys: readonly Key[];
  /** The call that supplies the keys. */
  readonly place: Span;
  /** The calls inside wrappers between `place` and the driver, the innermost first. */
  readonly through: readonly Span[];
  /** The keys are parameters of the function around `place`, so its callers decide. */
  readonly open: boolean;
  /** It was seen from a caller of the function around `place`, not from that function itself. */
  readonly indirect: boolean;
  readonly inBatch?: BatchKind;
  /** The call that opens that batch. */
  readonly batchAt?: Span | undefined;
  /** It goes to a node that the code has chosen. */
  readonly perNode?: boolean;
  /** The command is given to a Java driver by its name, so the driver can't send it to every node. */
  readonly byName?: boolean;
  /** Spring's: a StringRedisTemplate, one that can't be such a one, or a `plain` RedisTemplate that is not for objects.
   * A `plain` one may be given a StringRedisTemplate, and a `new-plain` one is made on the spot. */
  readonly template?: 'strings' | 'objects' | 'plain' | 'new-plain' | undefined;
  /** Each of its keys is an argument of its own, and none is in an array. */
  readonly hasKeysApart?: boolean;
  /** It is a batch of the keys of one reply to SCAN. */
  readonly isOfOnePage?: boolean;
  /** It is a batch of nothing but DEL and UNLINK. */
  readonly onlyDeletes?: boolean;
  /** Nothing reads its reply. */
  readonly isDiscarded?: boolean;
  /** It is in a wrapper that nothing in the application calls. */
  readonly uncalled?: boolean;
  /** In JavaScript, where no caller can be ruled out: the wrapper's name is `unused` in the code, or it is a `callback`. */
  readonly wrapper?: 'unused' | 'callback' | undefined;
  readonly script?: ScriptUse;
}

export type FactKind =
  | 'standalone-client'
  | 'cluster-client'
  /** A library's, which is one for one server unless the code makes some client that it may have been given. */
  | 'untraced-client'
  /** A queue's connection, which is named as settings are. Then the queue makes a client for one server. */
  | 'untraced-address'
  | 'connection-factory'
  /** A connection factory that is given the address of one server. */
  | 'standalone-factory'
  | 'database'
  /** MOVE, SWAPDB or COPY names it. */
  | 'second-database'
  | 'key-prefix'
  | 'keyspace-events'
  | 'node-events'
  | 'object-name'
  | 'expiring-entity'
  | 'periodic-refresh'
  | 'adaptive-refresh'
  | 'client-options'
  | 'command-timeout'
  | 'endless-wait'
  | 'bounded-wait'
  | 'unshared-connections'
  | 'read-mode'
  | 'template'
  | 'injected-template'
  | 'plain-keys'
  | 'jdk-keys'
  | 'jdk-values'
  | 'class-names'
  | 'cache-prefix'
  | 'cache-names'
  | 'cache-defaults'
  | 'cache-values'
  | 'cache-clear'
  | 'cache-scan'
  | 'transaction-support'
  | 'transactional-call'
  | 'queue-prefix'
  /** That prefix is the default of a setting. */
  | 'set-queue-prefix'
  | 'sharded-adapter'
  | 'sharded-subscribers'
  /** An SSUBSCRIBE whose channels may be in several slots. The detail is their `Sharing`. */
  | 'shard-channels'
  | 'unrouted-command'
  | 'unsupported'
  | 'script-text';

/** Something that the code sets up, as opposed to a command that it sends. */
export interface Fact {
  readonly kind: FactKind;
  readonly api: Api;
  readonly place: Span;
  readonly detail?: string;
  /** It is a standalone client, and the code or its configuration can choose a cluster client in its place. */
  readonly hasAlternative?: boolean;
  /** Its class, if that makes a standalone client, and another implementation of its interface a cluster client. */
  readonly strategy?: string | undefined;
}

export type GapKind =
  /** A file that uses Redis, in a language that is not read. */
  | 'language'
  /** A file that could not be read, or only in part. */
  | 'file'
  /** A dependency that sets Redis up, or brings classes that use it. */
  | 'dependency'
  /** A Spring Boot application whose Redis address is in none of the audited files. */
  | 'settings'
  /** A library that is handed a client. */
  | 'library'
  /** A call on something that looks like a client and could not be worked out. */
  | 'receiver'
  /** A call whose command is known only at run time. */
  | 'command'
  /** A call that is safe only if a guess is right. */
  | 'guess';

/** Code that may use Redis, and that the audit could not read or follow. */
export interface Gap {
  readonly kind: GapKind;
  /** The language, the dependency, the library, the receiver, the guess, or what is wrong with the file. */
  readonly name: string;
  readonly place: Span;
}

export interface Model {
  readonly operations: readonly Operation[];
  readonly facts: readonly Fact[];
  readonly gaps: readonly Gap[];
}

/** The driver's own call, which `place` leads to. */
export function siteOf({ through, place }: Operation): Span {
  return through[0] ?? place;
}

/** `cart:{<userId>}:<sku>`, or with the unknown parts as `spell` writes them. */
export function patternText(pattern: Pattern, spell = ({ name }: Unknown): string => `<${name}>`): string {
  return pattern.map((part) => (typeof part === 'string' ? part : spell(part))).join('');
}
