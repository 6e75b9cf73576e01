import { invalidOption } from '../base/check-options.js';
import type { Address } from '../transport/address.js';
import type { Credentials } from '../transport/dial.js';

export interface ServerUrl extends Address, Credentials {
  readonly secure: boolean;
}

const SECURE: Record<string, boolean | undefined> = {
  'redis:': false,
  'rediss:': true,
  'valkey:': false,
  'valkeys:': true,
};
const FORM = 'redis://[user:password@]host[:port], with "/", "?", "#" and "%" in a password percent-encoded';

/** No error repeats any part of the URL, since a mistyped one may have its password anywhere. */
export function parseUrl(given: string | URL, defaultPort: number): ServerUrl {
  const text = String(given).trim();
  let url: URL;
  let credentials: Credentials;
  try {
    url = new URL(text.includes('://') ? text : `redis://${text}`);
    credentials = {
      username: decodeURIComponent(url.username) || undefined,
      password: decodeURIComponent(url.password) || undefined,
    };
  } catch {
    throw invalidOption(`A server's URL is not valid. The form is ${FORM}. Give several URLs as an array.`);
  }
  const secure = SECURE[url.protocol];
  if (secure === undefined) throw invalidOption('A URL must start with redis:// or rediss://.');
  if (/^\/0*[1-9]\d*\/?$/.test(url.pathname)) {
    throw invalidOption(
      `The URL selects database ${Number.parseInt(url.pathname.slice(1), 10)}, but a cluster has only database 0. Keep data apart with a key prefix.`,
    );
  }
  if (
    url.hostname === '' ||
    url.port === '0' ||
    !/^\/?0?\/?$/.test(url.pathname) ||
    url.search !== '' ||
    url.hash !== ''
  ) {
    throw invalidOption(
      `A server's URL must be just ${FORM}. Options go in the second argument, and the only database is 0.`,
    );
  }
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || defaultPort), secure, ...credentials };
}
