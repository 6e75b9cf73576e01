import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import type { LocalCluster, LocalNode } from '../../src/dev/index.js';
import { type Client, type ConnectOptions, slotOf } from '../../src/index.js';
import { connectForTest } from '../support/client.js';
import { proxyCluster } from '../support/proxy.js';
import { heal } from './actions.js';

/** For tests whose subject is not the deadline. */
export const PATIENT = { timeout: 30_000, connectTimeout: 10_000 };
/** A cluster in which no node is ever taken for dead, however loaded the machine is. */
export const STEADY = { replicas: 0, nodeTimeout: 60_000 };

/** Stops a cluster or a server that the current test started when it ends, after its clients are closed. */
export async function forTest<T extends AsyncDisposable>(starting: Promise<T>) {
  const resource = await starting;
  onTestFinished(() => resource[Symbol.asyncDispose]() as Promise<void>);
  return resource;
}

/** Brings back whatever the current test kills or freezes. */
export function healAfterTest(cluster: LocalCluster) {
  onTestFinished(() => heal(cluster));
}

/** A client that reaches each node through a proxy. */
export async function connectThroughProxies(cluster: LocalCluster, options: ConnectOptions = PATIENT) {
  const proxies = await forTest(proxyCluster(cluster));
  const redis = await connectForTest(proxies.url, { ...options, mapAddress: proxies.mapAddress });
  /** The proxy before a key's primary, which the client is connected to by then. */
  const proxyOf = async (key: string) => {
    await redis.with({ timeout: PATIENT.timeout }).exists(key);
    return proxies.of(await ownerOf(cluster, key));
  };
  return { redis, proxies, proxyOf };
}

export const ownerOf = (cluster: LocalCluster, key: string) => cluster.ownerOf(slotOf(key));

export const primaryFor = (redis: Client, key: string) =>
  redis
    .nodes()
    .find(({ role, slots }) => role === 'primary' && slots.some(([a, b]) => a <= slotOf(key) && slotOf(key) <= b));

/** A figure from one section of INFO, such as `blocked_clients:` or `cmdstat_get:calls=`. */
export async function figure(node: LocalNode, section: string, label: string) {
  const info = await node.call<string>('INFO', section);
  return info.includes(`\n${label}`) ? Number.parseInt(info.split(`\n${label}`)[1] as string, 10) : 0;
}

export const timesRun = (node: LocalNode, command: string) => figure(node, 'commandstats', `cmdstat_${command}:calls=`);
export const blockedOn = (node: LocalNode) => figure(node, 'clients', 'blocked_clients:');

export const sum = async (counts: Promise<number>[]) => (await Promise.all(counts)).reduce((a, b) => a + b, 0);

/** For a call whose result is looked at later, so that an early rejection is not an unhandled one. */
export function started<T>(call: Promise<T>) {
  call.catch(() => {});
  return call;
}

/** Runs a module that has `connect` in scope in a process of its own. `done` resolves if that exits by itself. */
export function runProgram(source: string, flags: string[] = []) {
  const entry = new URL('../../src/index.ts', import.meta.url).href;
  const program = `import { connect } from '${entry}';\n${source}`;
  const child = spawn(process.execPath, [
    ...flags,
    '--import',
    'tsx',
    '--expose-gc',
    '--input-type=module',
    '-e',
    program,
  ]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].on('data', (text) => {
      output[stream] += text;
    });
  }
  const done = once(child, 'close').then(([code]) => {
    if (code !== 0 || output.stderr !== '') throw new Error(`The program exited with ${code}: ${output.stderr}`);
    return JSON.parse(output.stdout.trim().split('\n').at(-1) as string);
  });
  return { child, output, done: started(done) };
}
