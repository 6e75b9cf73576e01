import type { Events } from '../base/diagnostics.js';
import type { Barriers } from './barriers.js';
import type { Call } from './call.js';
import type { LargeKeys } from './large-keys.js';
import type { Lease, Turn } from './lease.js';
import type { Node } from './node.js';
import type { Refresher } from './refresher.js';
import type { Settings } from './settings.js';
import type { SlotMap } from './slot-map.js';

/** The servers, as the engine sees them. `Router` is the one implementation, and the rest of it is for this folder. */
export interface Cluster {
  readonly settings: Settings;
  readonly events: Events;
  readonly map: SlotMap;
  readonly refresher: Pick<Refresher, 'soon' | 'now' | 'within' | 'count'>;
  readonly barriers: Barriers;
  readonly largeKeys: Pick<LargeKeys, 'route'>;
  readonly counts: Readonly<Record<'commands' | 'redirects' | 'retries' | 'connectionsLost', number>>;

  /** Gets a call to its slot's node, in order, through redirects and retries. `pastBarrier` is for a barrier's own call. */
  submit(call: Call, pastBarrier?: boolean): void;
  /** The same, with a promise of the result. */
  run<T>(call: Call, pastBarrier?: boolean): Promise<T>;
  /** Sends a call to one node and no other, once. */
  askNode<T>(node: Node, call: Call): Promise<T>;
  /** Waits for a turn, and then until `deadline` for a connection of the caller's own. */
  lease(turn: Turn, deadline: number): Promise<Lease>;
  /** Every call of the application's that has not been settled. */
  pending(): Call[];
  /** Fails whatever is still pending, and leaves nothing running. */
  stop(): void;
}
