import type { Client } from '../client/client.js';

const PAGE = 1000;

/** The matching keys of every shard, many at a time. Keys that are not text belong to somebody else. */
export async function* keyPages(redis: Client, match: string): AsyncGenerator<string[]> {
  let page: string[] = [];
  for await (const key of redis.scan({ match })) {
    if (typeof key !== 'string' || page.push(key) < PAGE) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}
