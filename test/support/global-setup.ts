import { findServer } from '../../src/dev/index.js';

/** Fetches a server, if one is needed, before the workers start, and has them all use it. */
export async function setup() {
  const { path, name, version } = await findServer();
  process.env.SLOTWISE_SERVER = path;
  console.error(`Testing against ${name} ${version}`);
}
