import type { ChildProcess } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { ConnectionError } from '../base/errors.js';
import { readText } from '../base/files.js';
import type { Reply } from '../protocol/resp/reply.js';
import { formatAddress } from '../transport/address.js';
import { NodeClient } from '../transport/node-client.js';
import type { ServerBinary } from './binary.js';
import { configFile } from './config-file.js';
import type { Config, ServerOptions, TlsFiles } from './options.js';
import { ended, type Sandbox } from './sandbox.js';
import { listening } from './server-process.js';

const CALL_TIMEOUT = 30_000;

/** What the nodes of one cluster share. */
export interface NodeSetup {
  readonly sandbox: Sandbox;
  readonly binary: ServerBinary;
  readonly options: ServerOptions;
}

function tlsOptions({ caFile, certFile, keyFile }: TlsFiles): ConnectionOptions {
  const [ca, cert, key] = [caFile, certFile, keyFile].map(readText);
  // The certificate may be for any name: the process behind this port is our own.
  return { ca, cert, key, checkServerIdentity: () => undefined };
}

/** One server process on this machine. */
export class LocalNode {
  readonly host: string;
  /** `host:port`, as the servers write it. */
  readonly address: string;
  readonly url: string;
  /** The id in the cluster; for a standalone server, its first run id. */
  id = '';
  /** Changes at each restart. */
  pid = 0;
  state: 'running' | 'frozen' | 'stopped' = 'stopped';
  private readonly command: string[];
  private child: ChildProcess | undefined;
  private exit: Promise<unknown> | undefined;
  private client: Promise<NodeClient> | undefined;

  constructor(
    protected readonly setup: NodeSetup,
    readonly port: number,
    config: Config,
    flags: string[] = [],
  ) {
    const { host = '127.0.0.1', tls } = setup.options;
    this.host = host;
    this.address = `${host}:${port}`;
    this.url = `${tls ? 'rediss' : 'redis'}://${formatAddress({ host, port })}`;
    const folder = setup.sandbox.makeFolder(`${port}`);
    const file = join(folder, 'redis.conf');
    writeFileSync(file, configFile({ ...setup.options, host, port }, setup.binary, folder, config));
    this.command = [setup.binary.path, file, ...flags];
  }

  /** Runs one command on this node, without following redirects. Rejects on an error reply. */
  async call<T = Reply>(...args: (string | number | Buffer)[]): Promise<T> {
    return (await this.connection()).call<T>(args);
  }

  /** @internal */
  async keysInSlot(slot: number, count: number): Promise<Buffer[]> {
    return (await this.connection()).call(['CLUSTER', 'GETKEYSINSLOT', slot, count], 'bytes');
  }

  /** Kills the process without warning (SIGKILL). Its port and files are kept for `restart()`. */
  async stop(): Promise<void> {
    this.child?.kill('SIGKILL');
    this.forget();
    await this.exit;
  }

  /** Suspends the process (SIGSTOP): its sockets stay open and silent. */
  freeze(): void {
    if (this.child?.kill('SIGSTOP')) this.state = 'frozen';
  }

  thaw(): void {
    if (this.child?.kill('SIGCONT')) this.state = 'running';
  }

  /** Kills the process if it runs, and starts it with the same port and files. Resolves once it listens. */
  async restart(): Promise<void> {
    await this.stop();
    const child = this.setup.sandbox.spawn(this.command);
    this.child = child;
    this.pid = child.pid ?? 0;
    this.exit = ended(child).then(() => this.forget());
    await listening(child, this.address);
    this.state = 'running';
  }

  private forget(): void {
    this.state = 'stopped';
    this.child = undefined;
    this.client?.then((client) => client.close()).catch(() => {});
    this.client = undefined;
  }

  private async connection(): Promise<NodeClient> {
    const known = this.client;
    const client = await known?.catch(() => undefined);
    if (this.state === 'stopped') throw new ConnectionError(`${this.address} is stopped.`, 'CONNECT_FAILED');
    if (client && !client.closed) return client;
    // Of several calls that find no open connection, the first opens one for all.
    if (this.client === known || !this.client) this.client = this.connect();
    return this.client;
  }

  private connect(): Promise<NodeClient> {
    const { password, tls } = this.setup.options;
    return NodeClient.open(
      { host: this.host, port: this.port },
      { password, tls: tls && tlsOptions(tls), timeout: CALL_TIMEOUT, connectTimeout: CALL_TIMEOUT },
    );
  }
}

/** One field of an INFO or CLUSTER INFO reply. */
export function infoField(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(.*)$`, 'm').exec(info)?.[1];
}

/** The user's settings for the node with this index. */
export function configOf({ config = {} }: ServerOptions, index: number): Config {
  return typeof config === 'function' ? config(index) : config;
}
