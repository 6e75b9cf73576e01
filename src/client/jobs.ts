import { Call } from '../cluster/call.js';
import { clientClosed } from '../cluster/router.js';
import type { View } from '../cluster/settings.js';
import type { Engine } from '../engine/engine.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import type { Client } from './client.js';

const PING = lookupCommand('PING') as CommandInfo;

/** What work of many calls, such as a saga, needs of a client beyond its commands. */
export class Jobs {
  constructor(
    private readonly engine: Engine,
    private readonly view: View,
    /** The caller's view, except that a closing client takes its calls for as long as it waits for jobs. */
    readonly redis: Client,
    /** The same without the caller's timeout and signal, for work that several callers share. */
    readonly shared: Client,
  ) {}

  /** The same for all views of one client. */
  get client(): object {
    return this.engine;
  }

  get closing(): boolean {
    return this.engine.closing;
  }

  /** Makes `close()` wait for a job. Rejects if that has been called already. */
  async accept<T>(job: () => Promise<T>): Promise<T> {
    if (this.engine.closing) throw clientClosed();
    this.engine.jobs++;
    try {
      return await job();
    } finally {
      this.engine.jobs--;
    }
  }

  /** Gives a function that removes the listener, to be called once. */
  onClosing(listener: () => void): () => void {
    const { closeListeners } = this.engine;
    closeListeners.push(listener);
    return () => void closeListeners.splice(closeListeners.indexOf(listener), 1);
  }

  /** It ends early when the client has closed, so that nothing is left running then. */
  pause(duration: number): Promise<void> {
    return this.engine.router.pauses.exactly(duration);
  }

  /** Tells `close()` that waiting is worth it. */
  progressed(): void {
    this.engine.jobSteps++;
  }

  /** The address to which a write to the slot would go now. */
  primaryOf(slot: number): string {
    return this.engine.router.ownerOf(slot).address;
  }

  /** If the slot's primary takes no writes now, waits as a write would, until it or its successor does. */
  awaitPrimary(slot: number): Promise<unknown> | undefined {
    const { router } = this.engine;
    if (router.ownerOf(slot).trouble === undefined) return undefined;
    if (this.engine.refuses(true)) throw clientClosed();
    // A call for the pool is not sent: it resolves when its turn has come.
    const turn = new Call(['PING'], PING, slot, this.view, undefined);
    turn.reads = false;
    turn.lane = 'pooled';
    return router.run(turn);
  }
}
