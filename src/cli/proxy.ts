import { createPrivateKey, X509Certificate } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { type AddressInfo, BlockList } from 'node:net';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { setFlagsFromString } from 'node:v8';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { readText } from '../base/files.js';
import type { ProxyOptions } from '../proxy/proxy.js';
import type { SideOptions } from '../proxy/switch/side.js';
import {
  accessFrom,
  addConnectionOptions,
  type ConnectionOptions,
  countUpTo,
  interruptSignal,
  parseDuration,
} from '../tools/shared/cli/options.js';
import { type OutputOptions, printNotice, printResult } from '../tools/shared/cli/output.js';
import { addPlanOptions, type PlanOptions, planForProxy } from '../tools/shared/cli/plan-options.js';
import { type CarryOptions, emulationsFrom, parseList } from '../tools/shared/cli/proxy-options.js';
import { type Location, locate } from '../tools/shared/deployment/locate.js';
import { type Address, formatAddress } from '../transport/address.js';

interface Options extends CarryOptions, ConnectionOptions, PlanOptions, OutputOptions {
  to?: string;
  listen: Address;
  sentinelName?: string;
  announce?: Address;
  metrics?: Address;
  tlsCert?: string;
  tlsKey?: string;
  timeout: number;
  maxClients: number;
  maxMemory: number;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');
/** Connections for blocked and watching clients that stay open, for each node, while nobody uses them. */
const MOST_IDLE = 256;

function parseAddress(text: string): Address {
  const [, bracketed, bare, port] = /^(?:(?:\[([^\]]+)\]|([^:/@\s]+)):)?(\d{1,5})$/.exec(text.trim()) ?? [];
  if (!(Number(port) < 65_536))
    throw new InvalidArgumentError('It must be HOST:PORT, such as 127.0.0.1:6380 or [::1]:6380.');
  return { host: bracketed ?? bare ?? '127.0.0.1', port: Number(port) };
}

function parseOuterAddress(text: string): Address {
  const address = parseAddress(text);
  if (text.includes(':') && address.port > 0) return address;
  throw new InvalidArgumentError('It must be a HOST:PORT that clients can dial, such as 10.0.0.5:6380.');
}

function parseMegabytes(text: string): number {
  const [, amount, unit] = /^(\d+(?:[,_]\d{3})*) ?(?:([mg])i?b?)?$/.exec(text.trim().toLowerCase()) ?? [];
  const megabytes = Number(amount?.replace(/[,_]/g, '')) * (unit === 'g' ? 1024 : 1);
  if (megabytes >= 1 && megabytes <= 65_536) return megabytes;
  throw new InvalidArgumentError('It must be a number of megabytes, or a size such as 512mb or 2gb, up to 64gb.');
}

function parseName(text: string): string {
  if (!/^[!-~]+$/.test(text)) throw new InvalidArgumentError('It must be a name without spaces.');
  return text;
}

function tlsFrom({ tlsCert, tlsKey }: Options): SecureContextOptions | undefined {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined) throw new Error('Give --tls-cert and --tls-key together.');
  const files = { cert: readText(tlsCert), key: readText(tlsKey) };
  const checked = <T>(read: () => T, trouble: string): T => {
    try {
      return read();
    } catch (cause) {
      throw new Error(`--tls-cert and --tls-key need PEM files, but ${trouble} (${(cause as Error).message}).`);
    }
  };
  // A context is also made of an empty file, or with a key of another kind, and then fails every handshake.
  const certificate = checked(() => new X509Certificate(files.cert), `${tlsCert} holds no certificate`);
  const key = checked(() => createPrivateKey(files.key), `${tlsKey} holds no private key without a passphrase`);
  if (!certificate.checkPrivateKey(key))
    throw new Error(`${tlsKey} is not the key of the first certificate in ${tlsCert}.`);
  checked(() => createSecureContext(files), 'TLS does not take these');
  return files;
}

async function listenAddress({ host, port }: Address, password: string | undefined): Promise<Address> {
  const { address, family } = await lookup(host).catch(() => {
    throw new Error(`The proxy can't listen on ${host}: that name has no address.`);
  });
  if (password === undefined && !LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4')) {
    throw new Error(`The proxy listens beyond loopback only with a password. Set SLOTWISE_PROXY_PASSWORD.`);
  }
  return { host: address, port };
}

async function run(url: string, options: Options): Promise<void> {
  const { to, timeout, maxClients, sentinelName } = options;
  if (options.announce !== undefined && sentinelName === undefined)
    throw new Error('--announce is for --sentinel-name.');
  // Calls in flight outlive a small young generation, and cost far more to collect from the old one.
  setFlagsFromString('--semi-space-growth-factor=4');
  const [{ ProxyServer }, { refuseDatabase, toolSettings }] = await Promise.all([
    import('../proxy/proxy.js'),
    import('../tools/shared/deployment/deployment.js'),
  ]);
  const served = locate(url, await accessFrom(options, to === undefined ? 'target' : 'source'));
  const next = to === undefined ? undefined : locate(to, await accessFrom(options, 'target'));
  const password = process.env.SLOTWISE_PROXY_PASSWORD || (served.options.password ?? next?.options.password);
  if (next !== undefined) refuseDatabase(next);
  // Each blocked or watching client has a connection of its own, and WAIT one to each node.
  const pool = { max: 2 * maxClients, maxIdle: Math.min(MOST_IDLE, maxClients) };
  const maxMemory = options.maxMemory * 2 ** 20;
  const sideOf = (location: Location): SideOptions => ({
    label: location.label,
    settings: { ...toolSettings(location, { timeout, pool }), largestFrame: maxMemory / 2 },
  });
  const proxyOptions: ProxyOptions = {
    login: { username: served.options.username, password },
    database: served.database,
    plan: await planForProxy(options),
    sides: next && { old: sideOf(served), new: sideOf(next), notify: printNotice },
    emulate: await emulationsFrom(options),
    trust: new Set(options.trustScript),
    listen: await listenAddress(options.listen, password),
    tls: tlsFrom(options),
    sentinel: sentinelName === undefined ? undefined : { name: sentinelName, announce: options.announce },
    maxClients,
    maxMemory,
    onFault: (fault) => printNotice(`A connection was closed after a fault in the proxy: ${fault}`),
  };
  const proxy = await ProxyServer.start(sideOf(served).settings, proxyOptions);
  const interrupted = interruptSignal();
  let metrics: Awaited<ReturnType<typeof import('../proxy/metrics.js').serveMetrics>> | undefined;
  try {
    if (options.metrics !== undefined)
      metrics = await (await import('../proxy/metrics.js')).serveMetrics(proxy, options.metrics);
    const web = metrics?.address() as AddressInfo | undefined;
    const result = {
      url: `${proxyOptions.tls ? 'rediss' : 'redis'}://${formatAddress(proxy.address)}`,
      metrics: web && `http://${formatAddress({ host: web.address, port: web.port })}/metrics`,
    };
    printResult(result, options, (shown) => shown.url);
    const kind = proxy.sessions.clustered ? 'the cluster at' : 'the server at';
    printNotice(
      `The proxy serves ${kind} ${(proxy.member?.role === 'new' ? next : served)?.label}${password === undefined ? '' : ', with a password'}. Ctrl-C stops it.`,
    );
    if (!interrupted.aborted) await once(interrupted, 'abort');
  } finally {
    await proxy.stop();
    metrics?.close().closeAllConnections();
  }
}

export function define(command: Command): void {
  command
    .description('Serve a cluster as one Redis, so that an application in any language needs only a new address.')
    .argument('<url>', 'the cluster, server or Sentinels to serve')
    .option(
      '--to <url>',
      'the cluster that slotwise switch will move to; until then <url> is served under the old names',
    );
  const listen = new Option('--listen <host:port>', 'where clients connect').argParser(parseAddress);
  const timeout = new Option(
    '--timeout <time>',
    'how long a command may take, waiting for a failover included',
  ).argParser(parseDuration);
  addPlanOptions(command)
    .addOption(listen.default({ host: '127.0.0.1', port: 6380 }, '127.0.0.1:6380'))
    .option('--emulate <commands>', 'run these across slots, without their atomicity, such as rename,sinter', parseList)
    .option(
      '--trust-script <sha>',
      "run a script or library that can't be shown to keep to one slot; or all",
      parseList,
    )
    .option('--sentinel-name <name>', 'also answer as a Sentinel that watches a primary of this name', parseName)
    .option('--announce <host:port>', 'the address that this instance gives clients as a Sentinel', parseOuterAddress)
    .option('--metrics <host:port>', 'serve /metrics for Prometheus, and /health', parseAddress)
    .option('--tls-cert <file>', 'speak TLS to clients, with this certificate')
    .option('--tls-key <file>', "the certificate's private key")
    .addOption(timeout.default(10_000, '10s'))
    .option('--max-clients <count>', 'the most connections at once', countUpTo(1_000_000), 20_000)
    .option(
      '--max-memory <MB>',
      'the most that requests and replies may take; one client gets half',
      parseMegabytes,
      1024,
    );
  addConnectionOptions(command)
    .addHelpText(
      'after',
      "Clients give the servers' password, or SLOTWISE_PROXY_PASSWORD if that is set.\n\n" +
        'Examples:\n  slotwise proxy redis://127.0.0.1:7000 --plan plan.txt\n' +
        '  slotwise proxy redis://127.0.0.1:6379 --to redis://127.0.0.1:7000 --plan plan.txt',
    )
    .action(run);
}
