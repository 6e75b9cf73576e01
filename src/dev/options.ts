import { isIPv4 } from 'node:net';
import { UsageError } from '../base/errors.js';
import { BUS_OFFSET } from './ports.js';

/** Server settings, each value as it would stand in redis.conf. */
export type Config = Record<string, string>;

/** Paths of PEM files. */
export interface TlsFiles {
  readonly certFile: string;
  readonly keyFile: string;
  readonly caFile: string;
}

export interface ServerOptions {
  /** By default a free one. In a cluster, the first of consecutive ports. */
  port?: number;
  /** A loopback address; by default 127.0.0.1. */
  host?: string;
  /** The path of redis-server or valkey-server. By default SLOTWISE_SERVER, one on PATH or a fetched one. */
  server?: string;
  /** Extra settings, or a function that gives them for the node with this index. */
  config?: Config | ((index: number) => Config);
  /** The default user's password. URLs don't include it. */
  password?: string;
  /** Speak only TLS, also between nodes. */
  tls?: TlsFiles;
}

export interface ClusterOptions extends ServerOptions {
  /** The number of primaries; by default 3. */
  shards?: number;
  /** Replicas of each primary; by default 1. */
  replicas?: number;
  /** Milliseconds of silence after which the others take a node for dead; by default 1000. */
  nodeTimeout?: number;
}

const MAX_NODES = 100;
const SERVER_OPTIONS = ['port', 'host', 'server', 'config', 'password', 'tls'];

export function refuseOption(message: string): never {
  throw new UsageError(message, 'INVALID_OPTION');
}

function checkRange(name: string, value: number | undefined, min: number, max: number): void {
  if (value !== undefined && !(Number.isInteger(value) && value >= min && value <= max)) {
    refuseOption(`${name} must be a whole number from ${min} to ${max}.`);
  }
}

export function checkServerOptions(options: ServerOptions, known = SERVER_OPTIONS, lastPort = 65_535): void {
  if (process.platform === 'win32') refuseOption('Redis has no build for Windows. Run this under WSL.');
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) refuseOption(`There is no option ${name}. The options are ${known.join(', ')}.`);
  }
  const { host = '127.0.0.1', port, tls } = options;
  if (host !== '::1' && !(isIPv4(host) && host.startsWith('127.'))) {
    refuseOption('host must be a loopback address, such as 127.0.0.1 or ::1.');
  }
  checkRange('port', port, 1, lastPort);
  if (tls && !(tls.certFile && tls.keyFile && tls.caFile)) refuseOption('tls needs certFile, keyFile and caFile.');
}

export function checkClusterOptions(options: ClusterOptions & { shards: number; replicas: number }): void {
  checkRange('shards', options.shards, 1, MAX_NODES);
  checkRange('replicas', options.replicas, 0, MAX_NODES - 1);
  checkRange('nodeTimeout', options.nodeTimeout, 100, 86_400_000);
  const nodes = options.shards * (1 + options.replicas);
  if (nodes > MAX_NODES) refuseOption(`That makes ${nodes} nodes; a local cluster has at most ${MAX_NODES}.`);
  checkServerOptions(options, ['shards', 'replicas', 'nodeTimeout', ...SERVER_OPTIONS], 65_536 - BUS_OFFSET - nodes);
}
