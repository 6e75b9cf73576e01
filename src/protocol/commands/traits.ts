/** What each command is like, where the server's own metadata doesn't say. It is part of every `CommandInfo`. */

/** What a server remembers of one connection. */
export type ConnectionState =
  | 'database'
  | 'transaction'
  | 'watch'
  | 'own-writes'
  | 'subscriptions'
  | 'monitor'
  | 'user'
  | 'open'
  | 'replica-reads'
  | 'tracking'
  | 'other';

export interface Traits {
  /** If it means the same when split by key: how many arguments each key has. Otherwise 0. */
  readonly splitStep: number;
  /** The state of its connection that it changes or rests on. */
  readonly state: ConnectionState | undefined;
  /** Its reply depends on nothing but the content of its one key. */
  readonly cacheable: boolean;
  /** If it writes, it may create its key. */
  readonly creates: boolean;
  readonly runsScript: boolean;
  /** Its reply may be the only copy of something. */
  readonly takes: boolean;
  /** Its reply names keys. */
  readonly keysInReply: boolean;
  /** It concerns every key of a database. */
  readonly wholeKeyspace: boolean;
  /** It empties a database, or gives it the keys of another. */
  readonly flushes: boolean;
  /** It changes nothing, whether or not it has the server's `readonly` flag. */
  readonly harmless: boolean;
  /** It writes no key, although it is not harmless or its subcommands differ in that. */
  readonly sparesKeys: boolean;
  /** It is for a node that is busy, so it must not wait for the node to be well or for a fresh slot map. */
  readonly urgent: boolean;
  /** Where it goes if it names no key, for those whose tips don't say: to one node, to each primary, or to each node. */
  readonly reach: 'any' | 'primaries' | 'all' | undefined;
}

/** Command names, with a space between them. A container such as `pubsub` stands for its subcommands too. */
type Names = string;

const SCRIPTS = 'eval eval_ro evalsha evalsha_ro fcall fcall_ro';
const POPS_OF_MANY_KEYS = 'blpop brpop lmpop blmpop bzpopmin bzpopmax zmpop bzmpop';
const POPS = `${POPS_OF_MANY_KEYS} lpop rpop spop zpopmin zpopmax`;
const SAME_ON_ANY_NODE = `echo time lolwut command function|list function|dump cluster|keyslot cluster|slots
  cluster|shards cluster|nodes cluster|info`;

/** For each trait: the commands that have a value other than the usual one. */
export const TRAITS: { readonly [Name in keyof Traits]: readonly (readonly [Traits[Name], Names])[] } = {
  splitStep: [
    [1, 'mget del unlink exists touch'],
    [2, 'mset'],
  ],
  state: [
    ['database', 'select move swapdb'],
    ['transaction', 'multi exec discard'],
    ['watch', 'watch unwatch'],
    ['own-writes', 'wait waitaof'],
    ['subscriptions', 'subscribe unsubscribe psubscribe punsubscribe ssubscribe sunsubscribe'],
    ['monitor', 'monitor'],
    ['user', 'auth hello'],
    ['open', 'quit'],
    ['replica-reads', 'readonly readwrite'],
    ['tracking', 'client|tracking client|caching'],
    [
      'other',
      'client|reply client|no-touch client|capa client|import-source reset asking sync psync replconf script|debug',
    ],
  ],
  cacheable: [
    [
      true,
      `get getrange strlen getbit bitcount bitpos type hget hmget hgetall hkeys hvals hlen hexists hstrlen lindex llen
      lrange lpos scard sismember smismember smembers zcard zcount zlexcount zrange zrank zrevrank zscore zmscore geodist
      geohash geopos geosearch xlen xrange xrevrange`,
    ],
  ],
  creates: [
    [
      false,
      `${POPS} del delex delifeq unlink getdel getex expire expireat pexpire pexpireat persist hdel hgetdel hgetex hexpire
      hexpireat hpexpire hpexpireat hpersist linsert lpushx rpushx lrem lset ltrim srem vrem zrem zremrangebylex
      zremrangebyrank zremrangebyscore xack xackdel xautoclaim xclaim xdel xdelex xreadgroup xtrim`,
    ],
  ],
  runsScript: [[true, SCRIPTS]],
  takes: [[true, `${POPS} getdel hgetdel getset xreadgroup`]],
  keysInReply: [[true, `${POPS_OF_MANY_KEYS} keys scan randomkey xread xreadgroup`]],
  wholeKeyspace: [[true, 'keys scan randomkey dbsize flushdb flushall']],
  flushes: [[true, 'flushdb flushall swapdb']],
  harmless: [[true, `${SAME_ON_ANY_NODE} ping info pubsub script|exists config|get`]],
  sparesKeys: [[true, 'object memory xinfo publish spublish']],
  urgent: [[true, 'client|kill script|kill function|kill']],
  reach: [
    ['any', `${SAME_ON_ANY_NODE} ${SCRIPTS} publish acl|whoami acl|cat acl|genpass`],
    ['primaries', 'keys randomkey'],
    ['all', 'pubsub|channels pubsub|shardchannels pubsub|numsub pubsub|shardnumsub pubsub|numpat'],
  ],
};

const USUAL: Traits = {
  splitStep: 0,
  state: undefined,
  cacheable: false,
  creates: true,
  runsScript: false,
  takes: false,
  keysInReply: false,
  wholeKeyspace: false,
  flushes: false,
  harmless: false,
  sparesKeys: false,
  urgent: false,
  reach: undefined,
};

const unusual = new Map<string, Partial<Traits>>();
for (const [trait, rows] of Object.entries(TRAITS)) {
  for (const [value, names] of rows) {
    for (const name of names.split(/\s+/)) unusual.set(name, { ...unusual.get(name), [trait]: value });
  }
}

/** `name` is in lower case, and a subcommand's is as `object|freq`. */
export function traitsOf(name: string): Traits {
  return { ...USUAL, ...unusual.get(name.split('|', 1)[0] as string), ...unusual.get(name) };
}
