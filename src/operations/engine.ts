import type { Router } from '../cluster/router.js';
import type { Cache } from './cache.js';
import { Catalog } from './catalog.js';
import { Subscriptions } from './pubsub/subscriptions.js';

/** What a client and all its views share. */
export class Engine {
  readonly catalog: Catalog;
  readonly subscriptions: Subscriptions;
  closed: Promise<void> | undefined = undefined;
  /** No new work is accepted. */
  closing = false;
  /** Accepted work that is between two calls to the router, and so is not among its pending ones. */
  unfinished = 0;

  constructor(
    readonly router: Router,
    readonly cache: Cache | undefined,
  ) {
    this.catalog = new Catalog(router);
    this.subscriptions = new Subscriptions(router);
  }

  /** Makes `close()` wait for work of several steps. */
  async finishing<T>(work: Promise<T>): Promise<T> {
    this.unfinished++;
    try {
      return await work;
    } finally {
      this.unfinished--;
    }
  }
}
