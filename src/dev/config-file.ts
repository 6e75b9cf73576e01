import { resolve } from 'node:path';
import { invalidOption } from '../base/check-options.js';
import type { ServerBinary } from './binary.js';
import type { Config, ServerOptions } from './options.js';

/** slotwise needs its own values of these to reach, watch and stop the server. */
const RESERVED = ['port', 'tls-port', 'bind', 'daemonize', 'logfile', 'loglevel'];

function quote(text: string): string {
  return `"${text.replace(/["\\\r\n]/g, (char) => `\\x${Buffer.from(char).toString('hex')}`)}"`;
}

/** The text of one node's redis.conf. `extra` overrides everything else. */
export function configFile(
  { host, port, password, tls }: ServerOptions & { host: string; port: number },
  binary: ServerBinary,
  folder: string,
  extra: Config,
): string {
  for (const [name, value] of Object.entries(extra)) {
    if (RESERVED.includes(name.toLowerCase())) throw invalidOption(`config can't set ${name}: slotwise sets it.`);
    if (/[\r\n]/.test(name + value)) throw invalidOption('A setting in config must be one line.');
  }
  const settings: Config = {
    bind: host,
    port: `${tls ? 0 : port}`,
    dir: quote(folder),
    save: '',
    // It would turn away loopback addresses other than 127.0.0.1, and nothing else can reach the server.
    'protected-mode': 'no',
    'repl-diskless-sync-delay': '0',
    // CLUSTER SLOTS leaves a new replica out until something has been replicated to it.
    'repl-ping-replica-period': '1',
    ...(binary.major >= 7 && { 'bind-source-addr': host, 'enable-debug-command': 'local' }),
    ...(password && { requirepass: quote(password), masterauth: quote(password) }),
    ...(tls && {
      'tls-port': `${port}`,
      'tls-cert-file': quote(resolve(tls.certFile)),
      'tls-key-file': quote(resolve(tls.keyFile)),
      'tls-ca-cert-file': quote(resolve(tls.caFile)),
      'tls-auth-clients': 'no',
      'tls-cluster': 'yes',
      'tls-replication': 'yes',
    }),
    ...extra,
  };
  return Object.entries(settings)
    .map(([name, value]) => `${name} ${value === '' ? '""' : value}\n`)
    .join('');
}
