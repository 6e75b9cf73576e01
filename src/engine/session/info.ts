/** Makes one server's INFO of those of all primaries. What is not named here is as the first has it. */

import { getOrCreate } from '../../base/maps.js';

/** A server that sends no redirects, and whose replicas nobody can reach through it. */
const FIXED: Readonly<Record<string, string>> = {
  redis_mode: 'standalone',
  server_mode: 'standalone',
  cluster_enabled: '0',
};
const LEFT_OUT = /^(slave\d+|errorstat_(MOVED|ASK|TRYAGAIN))$/;
const SUMMED =
  /^((used_(memory|cpu)|maxmemory$|total_(?!system)|instantaneous_|keyspace_|expired_keys|evicted_|pubsub_|lazyfree|cmdstat_|errorstat_|db\d)\w*|blocked_clients|rejected_connections|rdb_changes_since_last_save)/;
const NOT_A_COUNT = /_(human|perc)$/;
/** Each with the count that it is the average of. */
const AVERAGES: Readonly<Record<string, string>> = { avg_ttl: 'expires', usec_per_call: 'calls' };
const LEAST = /^(connected_slaves|uptime_in_\w+)$/;
const MOST = /^(loading|\w+_in_progress)$/;

const UNITS = ['B', 'K', 'M', 'G', 'T'];

function human(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes}B` : `${(bytes / 1024 ** power).toFixed(2)}${UNITS[power]}`;
}

/** Each is a number, or a list such as `keys=1,expires=0`. */
function sum(a: string, b: string): string {
  if (!a.includes('=')) return `${Number((Number(a) + Number(b)).toFixed(6))}`;
  const figure = (list: string, name: string): string => new RegExp(`(?:^|,)${name}=([\\d.]+)`).exec(list)?.[1] ?? '0';
  return a.replace(/(\w+)=([\d.]+)/g, (_, name: string, value: string) => {
    const count = AVERAGES[name];
    if (count === undefined) return `${name}=${sum(value, figure(b, name))}`;
    const [m, n] = [Number(figure(a, count)), Number(figure(b, count))];
    const average = (m * Number(value) + n * Number(figure(b, name))) / Math.max(1, m + n);
    return `${name}=${average.toFixed(value.includes('.') ? 2 : 0)}`;
  });
}

function merged(field: string, a: string | undefined, b: string): string {
  if (a === undefined || NOT_A_COUNT.test(field)) return a ?? b;
  if (LEAST.test(field)) return `${Math.min(Number(a), Number(b))}`;
  if (MOST.test(field)) return `${Math.max(Number(a), Number(b))}`;
  return SUMMED.test(field) && /^[\w.=,]+$/.test(b) ? sum(a, b) : a;
}

/** What the proxy's own subscriptions and keys are part of. */
const WITH_OWN = /^(pubsub\w*|db0_distrib_\w+)$/;

/** Which figures can't be put right: those that count the proxy's own things, or also the keys of each database. */
export type Unknown = 'none' | 'own' | 'databases';

/** The application's keys in database 0: its counts, or by how many the servers' count is higher. */
export type KeyCounts = { readonly keys: number; readonly expires: number } | { readonly less: number };

function corrected(line: string, counts: KeyCounts): string {
  if ('less' in counts) return line.replace(/(?<=^keys=)\d+/, (keys) => `${Math.max(0, Number(keys) - counts.less)}`);
  const expires = Math.min(counts.keys, counts.expires);
  const right = line.replace(/^keys=\d+,expires=\d+/, `keys=${counts.keys},expires=${expires}`);
  return expires === 0 ? right.replace(/avg_ttl=\d+/, 'avg_ttl=0') : right;
}

/** `own` are the fields that are about the proxy. */
export function mergeInfo(
  texts: readonly string[],
  own: Readonly<Record<string, string>>,
  keyCounts: KeyCounts,
  unknown: Unknown,
): string {
  const isShown = (field: string): boolean => !LEFT_OUT.test(field) && (unknown === 'none' || !WITH_OWN.test(field));
  const sections = new Map<string, Map<string, string>>();
  for (const text of texts) {
    let fields = new Map<string, string>();
    for (const line of text.split('\r\n')) {
      const [, field, value = ''] = /^([^#:]+):(.*)$/.exec(line) ?? [];
      if (line.startsWith('#')) fields = getOrCreate(sections, line, () => new Map());
      else if (field !== undefined && isShown(field)) fields.set(field, merged(field, fields.get(field), value));
    }
  }
  if (unknown === 'databases') sections.delete('# Keyspace');
  const keyspace = sections.get('# Keyspace');
  const line = keyspace?.get('db0');
  const counts = line && corrected(line, keyCounts);
  if (counts?.startsWith('keys=0,')) keyspace?.delete('db0');
  else if (counts !== undefined) keyspace?.set('db0', counts);
  const lines = (fields: Map<string, string>): string[] =>
    Array.from(fields, ([field, value]) => {
      const bytes = field.endsWith('_human') ? fields.get(field.slice(0, -'_human'.length)) : undefined;
      return `${field}:${own[field] ?? FIXED[field] ?? (bytes === undefined ? value : human(Number(bytes)))}\r\n`;
    });
  return Array.from(sections, ([title, fields]) => `${title}\r\n${lines(fields).join('')}`).join('\r\n');
}

/** What is still right of a merged text if some primaries were not asked. `loading` stays for the checks of readiness. */
export function withoutTotals(text: string): string {
  const isTotal = (field: string): boolean =>
    field !== 'loading' && [SUMMED, LEAST, MOST].some((kind) => kind.test(field.replace(/_human$/, '')));
  return text
    .split(/^(?=#)/m)
    .map((section) => section.match(/.+\r\n/g)?.filter((line) => !isTotal(line.replace(/:.*/s, ''))) ?? [])
    .filter((lines) => lines.length > 1)
    .map((lines) => lines.join(''))
    .join('\r\n');
}
