/** The servers, as the engine sees them. The rest of what `Router`, `Node` and `Lane` have is for this folder. */

import type { Events } from '../base/diagnostics.js';
import type { Pauses } from '../transport/clock.js';
import type { Dialling } from '../transport/dial.js';
import type { Barrier } from './barrier.js';
import type { Parts } from './bundle.js';
import type { Call, Command } from './call.js';
import type { Dialect } from './dialect.js';
import type { Lane } from './lane.js';
import type { Endpoint, Layout, SlotRange } from './layout.js';
import type { Lease } from './lease.js';
import type { Pending, RetryState } from './pending.js';
import type { Settings } from './settings.js';
import type { Wait } from './wait.js';

export { KeyClaims } from './key-claims.js';
export { connectCluster } from './router.js';
export type { Barrier, Lease, Parts, RetryState, SlotRange };

export interface Cluster {
  readonly settings: Settings;
  readonly events: Events;
  /** They all end when it stops. */
  readonly pauses: Pauses;
  readonly map: SlotMap;
  readonly refresher: { soon(): void; now(informant?: Node): Promise<void>; within(timeout: number): Promise<void> };

  /** Gets a call to its slot's node, in order, through redirects and retries. `pastBarrier` is for a barrier's own call. */
  submit(call: Call, pastBarrier?: boolean): void;
  /** The same, with a promise of the result. */
  run<T>(call: Call, pastBarrier?: boolean): Promise<T>;
  /** The same for a small part of a batch, which needs no call of its own while all goes well. */
  submitPart(parts: Parts, index: number): void;
  /** Sends a call to one node and no other, once. */
  askNode<T>(node: Node, call: Call): Promise<T>;
  /** Waits until earlier calls to a command's keys are answered and their node is well. Undefined if that is so now. */
  awaitTurn(command: Command, deadline: number): Promise<void> | undefined;
  /** Waits for a turn, and then for a connection of the caller's own. `retry` is the `next` of the lease before. */
  lease(command: Command, turnBy: number, connectionBy: number, retry?: RetryState): Promise<Lease>;
  /** Holds later calls back for a command that concerns every key. */
  raiseBarrier(whole: Call, wait: Wait<unknown>): Barrier;
  /** Opens a socket to a node, for subscriptions. */
  dial(node: Node): Dialling;
  /** Reads of a large write's key will take the connection for large values. */
  noteLarge(call: Call, bytes: number): void;
  /** Every call of the application's that has not been settled, or that waits for its turn. */
  pending(): (Pending & Pick<Call, 'info'>)[];
  /** Those of them whose node is in trouble, or that have to be sent again. */
  stuck(): Pending[];
  /** New calls get new connections, and the old ones close once they have been answered. */
  reconnect(): void;
  stats(): ClusterStats;
  /** Fails whatever is still pending, and leaves nothing running. */
  stop(): void;
}

export interface SlotMap {
  readonly layout: Layout;
  readonly owners: readonly Node[];
  readonly nodes: ReadonlyMap<string, Node>;
  readonly listeners: { add(listener: () => void): void; delete(listener: () => void): void };
  ownerOf(slot: number): Node;
  anySlot(dialect?: Dialect): number;
  primaries(): Node[];
  listed(): Node[];
  lists(node: Node): boolean;
  ranges(): Map<Node, SlotRange[]>;
  nodeAt(endpoint: Endpoint): Node;
}

export interface Node {
  readonly address: string;
  readonly endpoint: Endpoint;
  readonly role: 'primary' | 'replica' | 'retired' | 'unlisted';
  readonly replicas: readonly Node[];
  /** How often it has been seen to stop being a primary. */
  readonly demotions: number;
  /** Undefined while it takes calls. */
  readonly trouble: { readonly code: string } | undefined;
  lane(kind: 'main', dialect?: Dialect): Carrier;
  /** The same, if it is open or opening. */
  mainFor(dialect: Dialect | undefined): Carrier | undefined;
  /** The same, while a blocked call has it. */
  lentMain(dialect: Dialect | undefined): Carrier | undefined;
  /** The longest that one of its connections has owed a reply without sending a byte. */
  silence(time: number): number;
}

type Carrying =
  | 'ask'
  | 'dialect'
  | 'hello'
  | 'opened'
  | 'error'
  | 'heardAt'
  | 'tracking'
  | 'denied'
  | 'helpersTried'
  | 'isolate'
  | 'writeAhead'
  | 'socket'
  | 'process';

/** One of a node's connections. */
export interface Carrier extends Readonly<Pick<Lane, Carrying>> {
  readonly node: Node;
}

/** Hears of what makes a cached reply doubtful. */
export interface Tracker {
  invalidate(keys: (string | Buffer)[] | null): void;
  dropSlots(affected: (slot: number) => boolean): void;
}

export interface ClusterStats {
  /** Commands given to the servers, not counting retries. A split batch counts once per part. */
  readonly commands: number;
  readonly redirects: number;
  /** Commands that were sent again, redirected ones included. */
  readonly retries: number;
  readonly refreshes: number;
  readonly connectionsLost: number;
  /** Open now, those for subscriptions and Sentinels aside. */
  readonly connections: number;
  /** Commands that have not settled. */
  readonly pending: number;
  readonly pool: { readonly inUse: number; readonly idle: number };
}
