/** How a line wants its client connected. */
export interface Setup {
  host: string;
  port: number;
  shards: number;
  /** Connect with TLS, and trust this authority. */
  ca?: string;
  /** `get` gives Buffers. */
  binary?: boolean;
  /** `get` carries an AbortSignal, in the clients that take one. */
  signal?: boolean;
  cache?: boolean;
}

/** The same keys and values in each form that some client takes, so that none pays for converting them. */
export interface Batch {
  keys: string[];
  pairs: [string, string][];
  record: Record<string, string>;
}

export interface Fields {
  record: Record<string, string>;
  pairs: [string, string][];
  flat: string[];
}

export const SCRIPT = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
/** The same work in 9 KB, as much as a queue library's scripts have. */
export const LONG_SCRIPT = `${'-- A line of a long script, which the server never has to run.\n'.repeat(143)}${SCRIPT}`;
export const TTL = 3600;
/** As slotwise's default. */
export const SCAN_COUNT = 2000;

/** The work, done one client's way. Where it can, a method returns the client's own promise and reply. */
export interface Driver {
  get(key: string): Promise<unknown>;
  set(key: string, value: string | Buffer): Promise<unknown>;
  hgetall(key: string): Promise<unknown>;
  lrange(key: string): Promise<unknown>;
  /** Keys of one slot. */
  mget(keys: string[]): Promise<unknown>;
  mset(batch: Batch): Promise<unknown>;
  /** Keys of any slots; the values come in their order. */
  getMany(keys: string[]): Promise<unknown>;
  setMany(batch: Batch): Promise<unknown>;
  /** EXPIRE and GET for each key, of any slots; the replies come in their order. */
  pipeline(keys: string[]): Promise<unknown>;
  /** INCR and GET, atomically. */
  multi(counter: string, key: string): Promise<unknown>;
  /** WATCH and GET, then a transaction that writes the value back. */
  watch(key: string): Promise<unknown>;
  /** Resolves to the number of keys in the cluster. */
  scan(): Promise<number>;
  /** Runs `SCRIPT` with the argument 1. */
  script(key: string): Promise<unknown>;
  /** The same for `LONG_SCRIPT`. */
  longScript(key: string): Promise<unknown>;
  getJson(id: number): Promise<unknown>;
  setJson(id: number, value: object): Promise<unknown>;
  xadd(key: string, fields: Fields): Promise<unknown>;
  xrange(key: string, count: number): Promise<unknown>;
  subscribe(channel: string, sharded: boolean, listener: (message: unknown) => void): Promise<unknown>;
  publish(channel: string, sharded: boolean, message: string): Promise<unknown>;
  /** Pushes to a list of this worker's, and takes from it with BLPOP. */
  pushAndPop(worker: number, key: string, value: string): Promise<unknown>;
  /** Starts a BullMQ worker, and gives what adds a job for it. */
  jobs?(name: string, run: (data: number) => void): Promise<(data: number) => Promise<unknown>>;
}

/** Each module in clients/ exports one. `way` picks among the library's ways of doing the same work. */
export type Open = (setup: Setup, way: string | undefined) => Promise<Driver>;
