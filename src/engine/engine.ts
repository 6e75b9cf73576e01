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
  /** Accepted work that goes on making calls of its own, such as sagas. */
  jobs = 0;
  /** How many calls of jobs have succeeded. */
  jobSteps = 0;
  /** `close()` waits for jobs no longer. */
  jobsEnded = false;
  readonly closeListeners: (() => void)[] = [];

  constructor(
    readonly router: Router,
    readonly cache: Cache | undefined,
  ) {
    this.catalog = new Catalog(router);
    this.subscriptions = new Subscriptions(router);
  }

  /** Whether it is too late for a new call. */
  refuses(ofJob: boolean): boolean {
    return this.closing && (!ofJob || this.jobsEnded);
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
