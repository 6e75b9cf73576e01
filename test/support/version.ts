import { findServer } from '../../src/dev/index.js';

/** The server that the tests run against: `{ path, name, version, major }`. */
export const server = await findServer();

export const isValkey = server.name === 'valkey';

/** For `it.runIf(atLeast({ redis: '7.4', valkey: '9.0' }))`. A server that is not named lacks the feature. */
export function atLeast(versions: { redis?: string; valkey?: string }) {
  const needed = versions[server.name];
  return needed !== undefined && server.version.localeCompare(needed, 'en', { numeric: true }) >= 0;
}
