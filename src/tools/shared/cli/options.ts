import { X509Certificate } from 'node:crypto';
import { type Command, InvalidArgumentError } from 'commander';
import { readText } from '../../../base/files.js';
import { SLOT_COUNT } from '../../../protocol/keys/slot.js';
import type { Access } from '../deployment/deployment.js';

const MILLISECONDS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const MULTIPLES: Record<string, number> = { '': 1, k: 1000, m: 1_000_000 };
const LONGEST = 7 * 24 * 3_600_000;

/** `500ms`, `60s`, `1.5m` or `2h`, in milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h)?$/.exec(text.trim()) ?? [];
  const duration = Math.round(Number(amount) * (MILLISECONDS[unit] as number));
  if (duration > 0 && duration <= LONGEST) return duration;
  throw new InvalidArgumentError('It must be a time such as 500ms, 60s, 5m or 2h, and at most a week.');
}

/** A parser for a whole number from 1 to `max`: `5000`, `5,000`, `50k` or `1M`. */
export function countUpTo(max: number): (text: string) => number {
  return (text) => {
    const [, digits, multiple = ''] = /^(\d+(?:[,_]\d{3})*)([km])?$/.exec(text.trim().toLowerCase()) ?? [];
    const count = Number(digits?.replace(/[,_]/g, '')) * (MULTIPLES[multiple] as number);
    if (count >= 1 && count <= max) return count;
    throw new InvalidArgumentError(`It must be a whole number from 1 to ${max.toLocaleString('en-US')}.`);
  };
}

export const parseCount = countUpTo(1e12);
export const parseShards = countUpTo(SLOT_COUNT);

export interface ConnectionOptions {
  readonly ca?: string;
}

const CONNECTION_HELP = `
A URL is redis://[user:password@]host[:port][/database], for a single server or any node of a cluster,
or redis+sentinel://[user:password@]host[:port][,host[:port]…]/name[/database]. Write rediss for TLS.
A password that is not in the URL is taken from SLOTWISE_SOURCE_PASSWORD (a server that is only read) or
SLOTWISE_TARGET_PASSWORD (one that is written to), else from SLOTWISE_PASSWORD. That of the Sentinels
themselves is taken from SLOTWISE_SENTINEL_PASSWORD.`;

/** Adds `--ca`, and help on URLs and passwords. */
export function addConnectionOptions(command: Command): Command {
  return command
    .option('--ca <file>', 'trust the certificate authorities in this PEM file, for rediss:// URLs')
    .addHelpText('after', CONNECTION_HELP);
}

function readAuthorities(file: string): string {
  try {
    const pem = readText(file);
    // TLS would ignore a file without a certificate, and then blame the server's.
    new X509Certificate(pem);
    return pem;
  } catch (cause) {
    throw new Error(`--ca needs a PEM file of certificates, and ${file} is not one: ${(cause as Error).message}`);
  }
}

/** The second argument of `openDeployment` or `connectTarget`, from the options and the environment. */
export async function accessFrom({ ca }: ConnectionOptions, side: 'source' | 'target'): Promise<Access> {
  const { env } = process;
  return {
    password: env[`SLOTWISE_${side.toUpperCase()}_PASSWORD`] || env.SLOTWISE_PASSWORD || undefined,
    sentinelPassword: env.SLOTWISE_SENTINEL_PASSWORD,
    ca: ca === undefined ? undefined : readAuthorities(ca),
  };
}

/** Fires at the first Ctrl-C or SIGTERM, so that a command can print what it has. A second one ends the process. */
export function interruptSignal(): AbortSignal {
  const controller = new AbortController();
  const interrupt = (): void => {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    controller.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}
