/** ioredis's options, and what the engine makes of them. Those that nothing here reads change nothing. */
import type { ConnectionOptions } from 'node:tls';
import { invalidOption, LONGEST_DURATION } from '../base/check-options.js';
import { settingsOf } from '../client/options.js';
import type { Settings } from '../engine/session/direct/connection.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { type Address, formatAddress, socketAddress } from '../transport/address.js';

type Given<T> = T | null | undefined;
type Tls = Given<(ConnectionOptions & { profile?: string }) | boolean | string>;
type NatMap = Record<string, Address> | ((key: string) => Given<Address>);
export type RetryStrategy = Given<(times: number, reason?: Error) => unknown>;

export interface ScriptDefinition {
  readonly lua: string;
  readonly numberOfKeys?: number | undefined;
  readonly readOnly?: boolean | undefined;
}

export interface Place {
  host?: string | undefined;
  port?: number | string | undefined;
  path?: Given<string>;
}

export interface RedisOptions extends Place {
  family?: number | string | undefined;
  tls?: Tls;
  username?: Given<string>;
  password?: Given<string>;
  db?: number | undefined;
  connectionName?: Given<string>;
  disableClientInfo?: boolean;
  clientInfoTag?: string | undefined;
  readOnly?: boolean;
  monitor?: boolean;
  keyPrefix?: Wire | undefined;
  stringNumbers?: boolean;
  protocol?: 2 | 3;
  replyMapping?: 'legacy' | 'resp3';
  showFriendlyErrorStack?: boolean;
  scripts?: Record<string, ScriptDefinition>;
  lazyConnect?: boolean;
  connectTimeout?: number;
  disconnectTimeout?: number;
  commandTimeout?: number;
  socketTimeout?: number;
  blockingTimeout?: number;
  retryStrategy?: RetryStrategy;
  maxRetriesPerRequest?: Given<number>;
  reconnectOnError?: Given<(error: Error) => unknown>;
  enableOfflineQueue?: boolean;
  enableReadyCheck?: boolean;
  autoResubscribe?: boolean;
  enableAutoPipelining?: boolean;
  autoPipeliningIgnoredCommands?: string[];
  sentinels?: Given<Place[]>;
  name?: Given<string>;
  role?: string;
  sentinelUsername?: string;
  sentinelPassword?: string;
  sentinelTLS?: Tls;
  enableTLSForSentinelMode?: boolean;
  sentinelRetryStrategy?: RetryStrategy;
  natMap?: Given<NatMap>;
  /** With `'report'`, each call that a single server runs and a cluster would refuse is a `slotwise:refusal` event. */
  slotRules?: 'report' | undefined;
}

/** As ioredis 6 has them, since libraries read `options` and pass them on. */
export const DEFAULTS: RedisOptions = {
  host: 'localhost',
  port: 6379,
  family: 0,
  username: null,
  password: null,
  db: 0,
  connectionName: null,
  disableClientInfo: false,
  readOnly: false,
  keyPrefix: '',
  stringNumbers: false,
  protocol: 3,
  replyMapping: 'legacy',
  lazyConnect: false,
  connectTimeout: 10_000,
  disconnectTimeout: 2000,
  retryStrategy: (times) => Math.min(25 * 2 ** times, 5000) + Math.floor(200 * Math.random()),
  maxRetriesPerRequest: 20,
  reconnectOnError: null,
  enableOfflineQueue: true,
  enableReadyCheck: true,
  autoResubscribe: true,
  sentinels: null,
  name: null,
  role: 'master',
  enableTLSForSentinelMode: false,
  sentinelRetryStrategy: (times) => Math.min(10 * times, 1000),
  natMap: null,
};

const REFUSED: Readonly<Record<string, string>> = {
  Connector: 'slotwise opens its connections itself. Use "natMap", "path" or "tls".',
  preferredSlaves: 'Reads go to any replica that is well.',
  himportFieldsets: 'Fieldsets belong to one connection, and calls may take several.',
  useSRVRecords: 'Look the records up first, and give their hosts and ports.',
};

/** Throws for an option that can be neither followed nor ignored. */
export function checkOptions(options: RedisOptions): void {
  for (const [name, reason] of Object.entries(REFUSED)) {
    if (options[name as never]) throw invalidOption(`The option "${name}" is not supported. ${reason}`);
  }
  for (const tls of [options.tls, options.sentinelTLS]) tlsOf(tls);
  if (options.replyMapping === 'resp3' && options.protocol !== 3) {
    throw invalidOption('The "resp3" replyMapping is only supported with protocol 3');
  }
  if (![undefined, 'report'].includes(options.slotRules))
    throw invalidOption(`The option "slotRules" must be 'report'.`);
  if (options.sentinels && !options.name) throw invalidOption('Requires the name of master.');
  if (options.sentinels?.length === 0) throw invalidOption('Requires at least one sentinel to connect to.');
}

/** The first that has a field gives it. */
export function merged<T extends object>(...sources: readonly Given<T>[]): T {
  const options: Record<string, unknown> = {};
  for (const source of sources) {
    for (const name in source) if (options[name] === undefined && name !== '__proto__') options[name] = source[name];
  }
  return options as T;
}

/** A port, a socket's path, `host:port` or a URL. The query may hold any option. No error repeats a password. */
export function optionsIn(given: string | number): RedisOptions {
  const text = String(given);
  if (/^\d+$/.test(text)) return { port: Number(text) };
  const [, path, query] = /^(\/(?!\/)[^?]*)(.*)$/s.exec(text) ?? [];
  if (path !== undefined) return { ...Object.fromEntries(new URLSearchParams(query)), path };
  try {
    const whole = /^(rediss?:)?\/\//i.test(text);
    const url = new URL(whole ? text.replace(/^\//, 'redis:/') : `redis://${text}`);
    const login = { username: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
    const rest = url.pathname.slice(1);
    return merged<object>(
      url.username || url.password ? login : {},
      { host: url.hostname.replace(/^\[|\]$/g, '') || undefined, port: url.port || undefined },
      rest === '' ? {} : whole ? { db: rest } : { path: url.pathname },
      Object.fromEntries(url.searchParams),
      url.protocol === 'rediss:' ? { tls: true } : {},
    );
  } catch {
    throw invalidOption(
      'The URL is not valid. Its form is redis://[user:password@]host[:port][/db], with "/", "?", "#" and "%" in a password percent-encoded.',
    );
  }
}

function tlsOf(tls: Tls): ConnectionOptions | undefined {
  const profile = typeof tls === 'object' ? tls?.profile : typeof tls === 'string' && tls.startsWith('RedisCloud');
  if (profile) throw invalidOption('TLS profiles are not supported. Give the provider\'s certificate as "tls.ca".');
  return typeof tls === 'object' ? (tls ?? undefined) : tls ? {} : undefined;
}

export function addressOf({ host, port, path }: Place, usualPort = 6379): Address {
  return path ? socketAddress(path) : { host: host || 'localhost', port: Number(port || usualPort) };
}

/** A number from a URL is text, and 0 turns a limit off. */
export const limitOf = (milliseconds: unknown): number | undefined =>
  Number(milliseconds) > 0 ? Number(milliseconds) : undefined;

/** The credentials are read from `options` at each new connection, as an application that renews them expects. */
export function settingsFor(seeds: readonly Address[], options: RedisOptions): Settings {
  const { sentinels, natMap } = options;
  const sentinel = sentinels && {
    name: options.name as string,
    username: options.sentinelUsername || undefined,
    password: options.sentinelPassword || undefined,
    tls: tlsOf(options.sentinelTLS),
  };
  const mapAddress = (address: Address): Address | undefined => {
    const mapped = typeof natMap === 'function' ? natMap(keyOf(address)) : natMap?.[keyOf(address)];
    return mapped ? addressOf(mapped) : undefined;
  };
  return {
    ...settingsOf(formatAddress(addressOf({})), {
      timeout: limitOf(options.socketTimeout),
      connectTimeout: limitOf(options.connectTimeout) ?? LONGEST_DURATION,
      family: Number(String(options.family ?? 0).replace('IPv', '')) as 0 | 4 | 6,
      mapAddress: natMap ? mapAddress : undefined,
    }),
    target: sentinel ? { seeds: sentinels.map((place) => addressOf(place, 26379)), sentinel } : { seeds },
    tls: sentinels && !options.enableTLSForSentinelMode ? undefined : tlsOf(options.tls),
    get username() {
      return options.username || undefined;
    },
    get password() {
      return options.password || undefined;
    },
  };
}

/** ioredis's name for a node, which has no brackets round an IPv6 address. */
export const keyOf = ({ host, port }: Address): string => `${host}:${port}`;
