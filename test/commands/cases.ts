/** Random calls of the typed methods, each with the command line that it should stand for. */

export interface Dice {
  int(min: number, max: number): number;
  pick<T>(...choices: T[]): T;
  /** A key in the step's slot, nearly always one that holds this kind. */
  key(kind: string): unknown;
  /** A string key in any slot. */
  anywhere(): unknown;
}

/** Something whose words on the command line are not simply its items in order. */
export class Spelled {
  constructor(
    readonly value: unknown,
    readonly words: unknown[],
  ) {}
}

/** The arguments of a method; or those as the `value` of a `Spelled`, where the command has another order. */
type Case = () => unknown[] | Spelled;

export const FAR = 4_000_000_000;

export function casesFor({ int, pick, key, anywhere }: Dice): Record<string, Case> {
  const as = (value: unknown, ...words: unknown[]) => new Spelled(value, words);
  const flags = (...choices: [object, string][]) => {
    const [options, line] = pick<[object | undefined, string]>([undefined, ''], ...choices);
    return as(options, ...line.split(' ').filter(Boolean));
  };
  const toggles = (...names: string[]) => flags(...names.map((name): [object, string] => [{ [name]: true }, name]));
  const several = <T>(make: () => T) => Array.from({ length: int(1, 3) }, make);
  const many = (make: () => unknown) => pick<unknown>(make(), several(make));
  const counted = (make: () => unknown, ...before: string[]) => {
    const items = several(make);
    return as(items, ...before, items.length, items);
  };
  const maybe = (value: unknown) => pick([], [value]);
  const [S, H, L, T, Z, X, A, V] = ['string', 'hash', 'list', 'set', 'zset', 'stream', 'array', 'vectorset'].map(
    (kind) => () => key(kind),
  );
  const [G, B, P] = ['zset:geo', 'string:bits', 'string:sketch'].map((kind) => () => key(kind));
  const K = () => pick(S, H, L, T, Z)();
  const v = () => pick('a', 'b', 'c', '', '7', '-3', '2.5', 'é😀', 'two\r\nlines');
  const f = () => pick('f1', 'f2', 'f3', 'é', '__proto__');
  const i = () => int(-3, 4);
  const n = () => int(0, 6);
  const count = () => int(1, 3);
  const score = () => pick(i(), i() / 4, 0.1, 1e21, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY);
  const bound = () => pick<unknown>(i(), `(${i()}`, '-inf', '+inf', Number.POSITIVE_INFINITY);
  const lex = () => pick('-', '+', '[a', '(c');
  const side = () => pick('LEFT', 'RIGHT');
  let lastId = 10;
  const newId = () => `${++lastId}-1`;
  const id = () => `${lastId - int(0, 9)}-1`;
  const pairs = (name: () => unknown) => several(() => [name(), v()]);
  const fields = () => {
    const entries = [...new Map(pairs(f) as [string, string][])];
    return as(pick<unknown>(entries, new Map(entries), Object.fromEntries(entries)), entries);
  };
  const names = () => counted(f, 'FIELDS');
  const ids = () => counted(id, 'IDS');
  const ttl = () => int(1, 9) * 10_000;
  const when = () => toggles('nx', 'xx', 'gt', 'lt');
  const expiry: [object, string][] = [
    [{ ex: 50_000 }, 'EX 50000'],
    [{ px: 60_000_000 }, 'PX 60000000'],
    [{ exat: FAR }, `EXAT ${FAR}`],
    [{ pxat: FAR * 1000 }, `PXAT ${FAR * 1000}`],
  ];
  const getex = () => flags(...expiry, [{ persist: true }, 'PERSIST']);
  const limit = () => flags([{ limit: 1 }, 'LIMIT 1']);
  const upTo = () => flags([{ count: 2 }, 'COUNT 2']);
  const page: [object, string] = [{ limit: [1, 2] }, 'LIMIT 1 2'];
  const scores: [object, string] = [{ withscores: true }, 'WITHSCORES'];
  const weighted: [object, string] = [{ weights: [2, 0.5], aggregate: 'MAX' }, 'WEIGHTS 2 0.5 AGGREGATE MAX'];
  const two = () => {
    const keys = [Z(), Z()];
    return as(keys, 2, keys);
  };
  const near = () =>
    flags([{ withdist: true, asc: true }, 'WITHDIST ASC'], [{ withcoord: true, count: 2 }, 'WITHCOORD COUNT 2']);
  const area: [object, string][] = [
    [{ frommember: 'a', byradius: [300, 'km'], desc: true }, 'FROMMEMBER a BYRADIUS 300 km DESC'],
    [
      { fromlonlat: [3, 3], bybox: [900, 500, 'km'], count: 2, any: true },
      'FROMLONLAT 3 3 BYBOX 900 500 km COUNT 2 ANY',
    ],
  ];
  const oneOf = (...choices: [object, string][]) => {
    const [options, line] = pick(...choices);
    return as(options, ...line.split(' '));
  };
  const trims: [object, string][] = [
    [{ maxlen: 6 }, 'MAXLEN 6'],
    [{ minid: '20' }, 'MINID 20'],
    [{ maxlen: 1, approximate: true, limit: 9 }, 'MAXLEN ~ 1 LIMIT 9'],
  ];
  const references = () => toggles('keepref', 'delref', 'acked');
  const streams = (from: () => string) => {
    const [name, start] = [X(), from()];
    return as([[name, start]], 'STREAMS', name, start);
  };
  const sorting = () =>
    flags([{ alpha: true }, 'ALPHA'], [{ alpha: true, desc: true, limit: [0, 2] }, 'ALPHA DESC LIMIT 0 2']);
  const vector = () => {
    const values = [int(1, 50), int(1, 50)];
    return as(pick<unknown>(values, Float32Array.from(values)), 'VALUES', 2, values);
  };
  /** The method takes these arguments in the order given; the command has them in `order`. */
  const reordered = (args: unknown[], order: number[]) => as(args, ...order.map((at) => args[at]));
  const each = (methods: string, make: Case) => Object.fromEntries(methods.split(' ').map((name) => [name, make]));

  return {
    ...each('get getdel strlen incr decr digest', () => [S()]),
    ...each('setnx getset append delifeq', () => [S(), v()]),
    ...each('incrby decrby', () => [S(), pick<unknown>(i(), BigInt(i()))]),
    ...each('getrange substr', () => [S(), pick(0, 9), pick(-1, 99)]),
    set: () => [
      S(),
      v(),
      flags(
        ...expiry,
        [{ nx: true, xx: false }, 'NX'],
        [{ xx: true, get: true }, 'XX GET'],
        [{ keepttl: true }, 'KEEPTTL'],
        [{ ifeq: 'a' }, 'IFEQ a'],
      ),
    ],
    setex: () => [S(), ttl(), v()],
    psetex: () => [S(), ttl() * 1000, v()],
    getex: () => [S(), getex()],
    delex: () => [S(), flags([{ ifeq: 'a' }, 'IFEQ a'], [{ ifne: 'a' }, 'IFNE a'])],
    incrbyfloat: () => [S(), i() / 4],
    increx: () => [
      S(),
      flags(
        [{ byint: 3, ubound: 5, saturate: true }, 'BYINT 3 UBOUND 5 SATURATE'],
        [{ byfloat: 0.5, ex: 50_000, enx: true }, 'BYFLOAT 0.5 EX 50000 ENX'],
      ),
    ],
    setrange: () => [B(), n(), v()],
    lcs: () => [
      B(),
      B(),
      flags(
        [{ len: true }, 'LEN'],
        [{ idx: true, minmatchlen: 1, withmatchlen: true }, 'IDX MINMATCHLEN 1 WITHMATCHLEN'],
      ),
    ],
    ...each('mget exists touch', () => [many(anywhere)]),
    ...each('del unlink', () => [many(pick(anywhere, K))]),
    mset: () => [pairs(anywhere)],
    msetnx: () => [pairs(S)],
    msetex: () => [counted(() => [S(), v()]), flags(...expiry, [{ nx: true }, 'NX'])],

    ...each('type persist objectEncoding', () => [K()]),
    ...each('rename renamenx', () => [L(), L()]),
    copy: () => [H(), H(), toggles('replace')],
    expire: () => [K(), ttl(), toggles('nx', 'xx')],
    pexpire: () => [K(), ttl() * 1000, toggles('nx', 'xx')],
    expireat: () => [K(), FAR + ttl(), when()],
    pexpireat: () => [K(), (FAR + ttl()) * 1000, when()],
    ...each('ttl pttl expiretime pexpiretime', () => [K()]),
    ...each('sort sort_ro', () => [L(), sorting()]),
    dbsize: () => [],
    keys: () => [pick('*', 'hash*')],

    ...each('hget hexists hstrlen', () => [H(), f()]),
    ...each('hgetall hlen hkeys hvals', () => [H()]),
    ...each('hmget hdel', () => [H(), many(f)]),
    hset: () => pick([H(), f(), v()], [H(), fields()]),
    hmset: () => [H(), fields()],
    hsetnx: () => [H(), f(), v()],
    hincrby: () => [H(), f(), i()],
    hincrbyfloat: () => [H(), f(), i() / 4],
    ...each('hgetdel hpersist httl hpttl hexpiretime hpexpiretime', () => [H(), names()]),
    hexpire: () => reordered([H(), ttl(), names(), toggles('nx', 'xx')], [0, 1, 3, 2]),
    hpexpire: () => reordered([H(), ttl() * 1000, names(), toggles('nx', 'xx')], [0, 1, 3, 2]),
    hexpireat: () => reordered([H(), FAR + ttl(), names(), when()], [0, 1, 3, 2]),
    hpexpireat: () => reordered([H(), (FAR + ttl()) * 1000, names(), when()], [0, 1, 3, 2]),
    hgetex: () => reordered([H(), names(), getex()], [0, 2, 1]),
    hsetex: () =>
      reordered([H(), counted(() => [f(), v()], 'FIELDS'), flags(...expiry, [{ fnx: true }, 'FNX'])], [0, 2, 1]),

    ...each('lpush rpush lpushx rpushx', () => [L(), many(v)]),
    ...each('lpop rpop', () => [L(), ...maybe(count())]),
    ...each('lrange ltrim', () => [L(), i(), i()]),
    ...each('blpop brpop', () => [many(L), 1]),
    llen: () => [L()],
    lindex: () => [L(), i()],
    ...each('lset lrem', () => [L(), i(), v()]),
    linsert: () => [L(), pick('BEFORE', 'AFTER'), v(), v()],
    lpos: () => [L(), v(), flags([{ rank: -1 }, 'RANK -1'], [{ count: 0, maxlen: 5 }, 'COUNT 0 MAXLEN 5'])],
    lmove: () => [L(), L(), side(), side()],
    blmove: () => [L(), L(), side(), side(), 1],
    rpoplpush: () => [L(), L()],
    brpoplpush: () => [L(), L(), 1],
    lmpop: () => [counted(L), side(), upTo()],
    blmpop: () => reordered([counted(L), side(), 1, upTo()], [2, 0, 1, 3]),

    ...each('sadd srem smismember', () => [T(), many(v)]),
    ...each('smembers scard', () => [T()]),
    ...each('sinter sunion sdiff', () => [many(T)]),
    ...each('sinterstore sunionstore sdiffstore', () => [T(), many(T)]),
    ...each('spop srandmember', () => [T(), 99]),
    sismember: () => [T(), v()],
    smove: () => [T(), T(), v()],
    sintercard: () => [counted(T), limit()],

    zadd: () => {
      const members = several(() => [v(), score()]);
      const options = flags(
        [{ nx: true }, 'NX'],
        [{ gt: true, ch: true }, 'GT CH'],
        [{ incr: true, xx: true }, 'INCR XX'],
      );
      const spelled = as(
        members,
        members.map((pair) => pair.toReversed()),
      );
      return pick(reordered([Z(), score(), v(), options], [0, 3, 1, 2]), reordered([Z(), spelled, options], [0, 2, 1]));
    },
    zincrby: () => [Z(), score(), v()],
    ...each('zrem zmscore', () => [Z(), many(v)]),
    zscore: () => [Z(), v()],
    ...each('zrank zrevrank', () => [Z(), v(), toggles('withscore')]),
    zcard: () => [Z()],
    ...each('zcount zremrangebyscore', () => [Z(), bound(), bound()]),
    ...each('zlexcount zremrangebylex', () => [Z(), lex(), lex()]),
    zremrangebyrank: () => [Z(), i(), i()],
    zrange: () =>
      pick(
        [Z(), i(), i(), toggles('rev', 'withscores')],
        [
          Z(),
          bound(),
          bound(),
          oneOf([{ byscore: true, limit: [0, 2], withscores: true }, 'BYSCORE LIMIT 0 2 WITHSCORES']),
        ],
        [Z(), lex(), lex(), oneOf([{ bylex: true }, 'BYLEX'])],
      ),
    zrangestore: () => [Z(), Z(), i(), i(), toggles('rev', 'byscore')],
    zrevrange: () => [Z(), i(), i(), flags(scores)],
    ...each('zrangebyscore zrevrangebyscore', () => [Z(), bound(), bound(), flags(scores, page)]),
    ...each('zrangebylex zrevrangebylex', () => [Z(), lex(), lex(), flags(page)]),
    zrandmember: () => [Z(), 99, flags(scores)],
    hrandfield: () => [H(), 99, toggles('withvalues')],
    ...each('zpopmin zpopmax', () => [Z(), ...maybe(count())]),
    ...each('bzpopmin bzpopmax', () => [many(Z), 1]),
    zmpop: () => [counted(Z), pick('MIN', 'MAX'), upTo()],
    bzmpop: () => reordered([counted(Z), pick('MIN', 'MAX'), 1, upTo()], [2, 0, 1, 3]),
    ...each('zinter zunion', () => [two(), flags(scores, weighted)]),
    ...each('zinterstore zunionstore', () => [Z(), two(), flags(weighted)]),
    zdiff: () => [counted(Z), flags(scores)],
    zdiffstore: () => [Z(), counted(Z)],
    zintercard: () => [counted(Z), limit()],

    getbit: () => [B(), int(0, 40)],
    setbit: () => [B(), int(0, 40), pick(0, 1)],
    bitcount: () => [B(), ...pick([], [i(), i()], [i(), i(), 'BIT'])],
    bitpos: () => [B(), pick(0, 1), ...pick([], [i()], [i(), i(), 'BIT'])],
    bitop: () => [pick('AND', 'OR', 'XOR'), B(), many(B)],
    bitfield: () => [
      B(),
      [
        ['OVERFLOW', pick('SAT', 'FAIL')],
        ['INCRBY', 'i4', n(), i() * 3],
        ['SET', 'u8', '#1', n()],
      ],
    ],
    bitfield_ro: () => [B(), several(() => ['GET', 'u8', n()])],
    pfadd: () => [P(), many(v)],
    pfcount: () => [many(P)],
    pfmerge: () => [P(), many(P)],

    geoadd: () => {
      const places = several(() => ({ longitude: n(), latitude: n(), member: v() }));
      return reordered([G(), as(places, places.map(Object.values)), toggles('nx', 'ch')], [0, 2, 1]);
    },
    ...each('geopos geohash', () => [G(), many(v)]),
    geodist: () => [G(), v(), v(), ...maybe('km')],
    geosearch: () => [
      G(),
      oneOf(...area, [
        { ...area[0][0], withcoord: true, withdist: true, withhash: true },
        `${area[0][1]} WITHCOORD WITHDIST WITHHASH`,
      ]),
    ],
    geosearchstore: () => [G(), G(), oneOf(...area)],
    ...each('georadius georadius_ro', () => [G(), n(), n(), 400, 'km', near()]),
    ...each('georadiusbymember georadiusbymember_ro', () => [G(), v(), 400, 'km', near()]),

    xadd: () =>
      reordered([X(), newId(), fields(), flags(...trims, [{ nomkstream: true }, 'NOMKSTREAM'])], [0, 3, 1, 2]),
    xlen: () => [X()],
    xrange: () => [X(), '-', pick('+', id()), flags([{ count: 2 }, 'COUNT 2'], [{ count: 0 }, 'COUNT 0'])],
    xrevrange: () => [X(), '+', '-', upTo()],
    xread: () => reordered([streams(() => pick('0', id())), upTo()], [1, 0]),
    xdel: () => [X(), many(id)],
    xdelex: () => reordered([X(), ids(), references()], [0, 2, 1]),
    xtrim: () => [X(), oneOf(...trims)],
    xsetid: () => [X(), newId(), flags([{ entriesadded: lastId }, `ENTRIESADDED ${lastId}`])],
    xcfgset: () => [X(), oneOf([{ 'idmp-duration': 9 }, 'IDMP-DURATION 9'], [{ 'idmp-maxsize': 9 }, 'IDMP-MAXSIZE 9'])],
    xgroupCreate: () => [X(), 'g', pick('0', '$'), toggles('mkstream')],
    xgroupSetid: () => [X(), 'g', '0', flags([{ entriesread: 0 }, 'ENTRIESREAD 0'])],
    xgroupDestroy: () => [X(), pick('g', 'other', 'other')],
    ...each('xgroupCreateconsumer xgroupDelconsumer', () => [X(), 'g', pick('c1', 'c2')]),
    xreadgroup: () =>
      reordered(
        [
          as('g', 'GROUP', 'g'),
          'c1',
          streams(() => pick('>', '0')),
          flags([{ count: 2 }, 'COUNT 2'], [{ noack: true }, 'NOACK']),
        ],
        [0, 1, 3, 2],
      ),
    xack: () => [X(), 'g', many(id)],
    xackdel: () => reordered([X(), 'g', ids(), references()], [0, 1, 3, 2]),
    xnack: () => [X(), 'g', 'FAIL', ids(), flags([{ retrycount: 2, force: true }, 'RETRYCOUNT 2 FORCE'])],
    xpending: () => [X(), 'g'],
    xclaim: () => [X(), 'g', 'c2', 0, many(id), toggles('justid', 'force')],
    xautoclaim: () => [X(), 'g', 'c2', 0, '0', flags([{ justid: true }, 'JUSTID'], [{ count: 1 }, 'COUNT 1'])],
    ...each('xinfoStream xinfoGroups', () => [X()]),

    arset: () => [A(), n(), many(v)],
    armset: () => [A(), pairs(n)],
    arinsert: () => [A(), many(v)],
    arring: () => [A(), 4, many(v)],
    ...each('arnext arlen arcount', () => [A()]),
    ...each('arseek arget', () => [A(), n()]),
    ...each('armget ardel', () => [A(), many(n)]),
    argetrange: () => [A(), n(), n()],
    arscan: () => [A(), n(), n(), limit()],
    arlastitems: () => [A(), count(), toggles('rev')],
    argrep: () => [A(), '-', '+', several(() => [pick('EXACT', 'MATCH'), v()]), toggles('and', 'nocase', 'withvalues')],
    arop: () => [A(), 0, 9, ...pick(['SUM'], ['XOR'], ['USED'], ['MATCH', v()])],
    ardelrange: () => [A(), several(() => [n(), n()])],
    arinfo: () => [A(), toggles('full')],

    vadd: () => [
      V(),
      vector(),
      v(),
      flags([{ setattr: '{"n":1}' }, 'SETATTR {"n":1}'], [{ q8: true, ef: 50 }, 'Q8 EF 50']),
    ],
    ...each('vrem vismember vemb vgetattr', () => [V(), v()]),
    ...each('vcard vdim', () => [V()]),
    vsetattr: () => [V(), v(), '{"n":2}'],
    vsim: () => [
      V(),
      pick(vector(), as({ ele: 'a' }, 'ELE', 'a')),
      flags(scores, [{ withscores: true, withattribs: true, truth: true }, 'WITHSCORES WITHATTRIBS TRUTH']),
    ],
    vrandmember: () => [V(), 99],
    vrange: () => [V(), lex(), '+', ...maybe(2)],

    ...each('publish spublish', () => ['news', v()]),
    ping: () => [],
  };
}
