/** The methods that Node's clients have for one server and lack for a cluster. A test holds this against the packages. */

import { lookupCommand } from '../../../protocol/commands/lookup.js';
import type { Driver } from './project.js';
import { isAtLeast } from './versions.js';

export type Instead =
  | 'on-primaries'
  | 'on-a-node'
  | 'per-connection'
  | 'by-cursor'
  | 'own-connection'
  | 'command-options'
  | 'promises'
  | 'multi';

interface Absence {
  readonly drivers: RegExp;
  readonly methods: RegExp;
  /** The first version that lacks it, and the first that has it again. */
  readonly from?: number;
  readonly before?: readonly [major: number, minor?: number];
  readonly instead: Instead;
}

const NODE_REDIS = /^node-redis/;
/** Methods are in lower case without underscores, since node-redis has both `configSet` and `CONFIG_SET`. */
const ABSENCES: readonly Absence[] = [
  { drivers: /^ioredis$/, methods: /^(monitor|scanbufferstream)$/, instead: 'on-primaries' },
  { drivers: NODE_REDIS, methods: /^scaniterator$/, from: 4, before: [6, 4], instead: 'on-primaries' },
  { drivers: NODE_REDIS, methods: /^[hsz]scan\w*iterator$/, from: 4, before: [6, 4], instead: 'by-cursor' },
  { drivers: NODE_REDIS, methods: /^executeisolated$/, from: 4, before: [5], instead: 'own-connection' },
  { drivers: NODE_REDIS, methods: /^multiexecutor$/, from: 4, before: [5], instead: 'multi' },
  { drivers: NODE_REDIS, methods: /^createpool$/, from: 5, instead: 'own-connection' },
  { drivers: NODE_REDIS, methods: /^(withabortsignal|asap)$/, from: 5, instead: 'command-options' },
  { drivers: NODE_REDIS, methods: /^legacy$/, from: 5, instead: 'promises' },
  { drivers: NODE_REDIS, methods: /^monitor$/, from: 5, instead: 'on-primaries' },
  {
    drivers: NODE_REDIS,
    methods: /^(cluster\w+|command(count|getkeys\w*|info|list)|wait|time|echo|lolwut|hello|auth)$/,
    from: 4,
    before: [5],
    instead: 'on-a-node',
  },
  {
    drivers: NODE_REDIS,
    methods: /^client(id|info|getname|getredir|tracking\w*|caching)$/,
    from: 4,
    before: [5],
    instead: 'per-connection',
  },
  {
    drivers: NODE_REDIS,
    methods:
      /^((acl|client|config|function|latency|module|pubsub|script)\w+|memory\w+|bg\w+|dbsize|flush(all|db)|info|keys|(last)?save|ping|randomkey|role|scan|shutdown)$/,
    from: 4,
    before: [5],
    instead: 'on-primaries',
  },
];

const CONTAINER = /^(acl|client|cluster|command|config|function|latency|memory|module|pubsub|script|slowlog)(\w*)$/;

/** `config set` for `configSet`, and for `config` with `SET` as its first argument. */
export function subcommandOf(method: string, first = ''): string | undefined {
  const [, container, rest = ''] = CONTAINER.exec(method.replace(/Async$|_/g, '').toLowerCase()) ?? [];
  const name = container && lookupCommand(container, (rest || first).replace(/^no(?=evict|touch)/, 'no-'))?.name;
  return name?.includes('|') ? name.replace('|', ' ') : undefined;
}

/** What to use in place of a method that the driver's cluster client lacks. An unknown version is taken to have it. */
export function absence(driver: Driver, version: string | undefined, method: string): Instead | undefined {
  const name = method.replaceAll('_', '').toLowerCase();
  return ABSENCES.find(
    ({ drivers, methods, from, before }) =>
      drivers.test(driver) &&
      methods.test(name) &&
      (from === undefined || isAtLeast(version, from)) &&
      !(before && isAtLeast(version, ...before)),
  )?.instead;
}
