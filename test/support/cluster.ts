import { afterAll, beforeAll } from 'vitest';
import { type ClusterOptions, type ServerOptions, startCluster, startServer } from '../../src/dev/index.js';

/** Stands for what `start` gives, from `beforeAll` to `afterAll`. */
export function useResource<T extends AsyncDisposable>(start: () => Promise<T>): T {
  let resource: T | undefined;
  beforeAll(async () => {
    resource = await start();
  });
  afterAll(() => resource?.[Symbol.asyncDispose]());
  return new Proxy({} as T, {
    get(_, name) {
      if (!resource) throw new Error(`${String(name)} is there only inside tests and hooks.`);
      const value = Reflect.get(resource, name);
      return typeof value === 'function' ? value.bind(resource) : value;
    },
  });
}

/** One cluster for the tests of a file or a `describe`: `const cluster = useCluster()`, then `cluster.url` in a test. */
export const useCluster = (options?: ClusterOptions) => useResource(() => startCluster(options));

/** The same for a standalone server. */
export const useServer = (options?: ServerOptions) => useResource(() => startServer(options));
