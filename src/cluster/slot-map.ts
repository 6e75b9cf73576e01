import { ConnectionError } from '../base/errors.js';
import { getOrCreate } from '../base/maps.js';
import { SLOT_COUNT } from '../protocol/keys/slot.js';
import { formatAddress } from '../transport/address.js';
import { now } from '../transport/clock.js';
import { nextTick } from '../transport/timers.js';
import type { Dialect } from './dialect.js';
import { Identity } from './identity.js';
import { type Endpoint, hostOf, type Layout, type SlotRange } from './layout.js';
import { Node } from './node.js';
import type { RetryState } from './pending.js';
import type { Router } from './router.js';

/** A new primary tells every node at once, so this is ample. */
const NEWS_SPREADS_IN = 2000;

const BLOCK_BITS = 6;

interface Deposed {
  readonly id: string | undefined;
  readonly successor: Endpoint;
  readonly at: number;
}

/** Which node serves each slot, as far as this client knows. */
export class SlotMap {
  /** Every slot has an owner: one that nobody serves is sent to some primary, which says so. */
  readonly owners: Node[] = new Array<Node>(SLOT_COUNT);
  /** The owner of each block of slots that has only one. Unlike `owners`, it stays in the processor's cache. */
  private readonly blocks = new Array<Node | undefined>(SLOT_COUNT >> BLOCK_BITS);
  readonly nodes = new Map<string, Node>();
  /** The latest layout that was adopted. MOVED replies leave it as it is. */
  layout: Layout;
  /** Called after slots have changed hands, with a test for those that did. */
  readonly listeners = new Set<(moved: (slot: number) => boolean) => void>();
  readonly identity = new Identity();
  private signature = '';
  /** Primaries that a replica has replaced in the current epoch. */
  private deposed: Deposed[] = [];
  /** Slots that redirects have moved in this tick. */
  private readonly redirected = new Set<number>();

  constructor(
    layout: Layout,
    private readonly router: Router,
  ) {
    this.layout = layout;
    this.adopt(layout);
  }

  ownerOf(slot: number): Node {
    return this.blocks[slot >> BLOCK_BITS] ?? (this.owners[slot] as Node);
  }

  /** A slot for a command that any node can answer. */
  anySlot(dialect?: Dialect): number {
    for (let tries = 0; ; tries++) {
      const slot = Math.floor(Math.random() * SLOT_COUNT);
      const node = this.ownerOf(slot);
      if (tries === 16 || (node.trouble === undefined && node.mainFor(dialect)?.ready && node.silence(now()) < 100))
        return slot;
    }
  }

  /** Where a call goes next: where it was redirected to, or to its slot's owner. */
  nodeFor(slot: number, retry: RetryState | undefined): Node {
    return retry?.via === undefined ? this.ownerOf(slot) : this.nodeAt(retry.via);
  }

  primaries(): Node[] {
    return [...this.ranges().keys()];
  }

  /** The primaries and their replicas. */
  listed(): Node[] {
    return [...new Set(this.primaries().flatMap((primary) => [primary, ...primary.replicas]))];
  }

  /** Each primary's slots. */
  ranges(): Map<Node, SlotRange[]> {
    const ranges = new Map<Node, SlotRange[]>();
    for (let from = 0, to = 0; from < SLOT_COUNT; from = ++to) {
      const owner = this.ownerOf(from);
      while (this.owners[to + 1] === owner) to++;
      getOrCreate(ranges, owner, () => []).push([from, to]);
    }
    return ranges;
  }

  nodeAt(endpoint: Endpoint): Node {
    return getOrCreate(this.nodes, formatAddress(endpoint), () => new Node(endpoint, this.router));
  }

  /** The node that a redirect names. A server that has no name for it leaves the host empty, or gives `?`. */
  redirectTarget(host: string, port: number, from: Node): Endpoint {
    if (host !== '' && host !== '?') return { host, port };
    const onPort = [...this.nodes.values()].filter((node) => node !== from && node.endpoint.port === port);
    return host === '?' && onPort.length === 1 ? (onPort[0] as Node).endpoint : { host: hostOf(from.endpoint), port };
  }

  isOlder(layout: Layout): boolean {
    if (layout.epoch === undefined) return false;
    // The epoch rises when an election starts, so a node that has voted may not have heard the result yet.
    // But the election may also be one that brings the deposed primary back, so that doubt doesn't last.
    if (layout.epoch === this.layout.epoch) {
      const time = now();
      return this.deposed.some(({ id, successor, at }) => {
        const failing = this.nodes.get(formatAddress(successor))?.isUnreachable(time);
        return !failing && time - at < NEWS_SPREADS_IN && layout.shards.some(({ primary }) => primary.id === id);
      });
    }
    return layout.epoch < (this.layout.epoch ?? 0);
  }

  /**
   * Follows a MOVED from a slot's owner. A shard must never have two primaries here, so a replica takes all the slots,
   * and a node that may be either a promoted replica or a new shard takes none until the map is read: that gives false.
   */
  move(slot: number, node: Node): boolean {
    const { owners } = this;
    const old = this.ownerOf(slot);
    if (old.replicas.includes(node)) {
      node.replicas = old.replicas.map((replica) => (replica === node ? old : replica));
      node.role = 'primary';
      old.role = 'replica';
      old.demotions++;
      for (let other = 0; other < SLOT_COUNT; other++) if (owners[other] === old) this.assign(other, node);
    } else if (owners.includes(node)) {
      this.assign(slot, node);
    }
    return owners[slot] === node;
  }

  private assign(slot: number, node: Node): void {
    if (this.owners[slot] === node) return;
    this.owners[slot] = node;
    this.blocks[slot >> BLOCK_BITS] = undefined;
    // After a failover thousands of slots are redirected at once, and each notice costs time for every listener.
    const first = this.redirected.size === 0;
    this.redirected.add(slot);
    if (!first) return;
    nextTick(() => {
      this.onChange((other) => this.redirected.has(other));
      this.redirected.clear();
    });
  }

  /** Whether a server is one of the primaries or their replicas. */
  lists({ address }: Node): boolean {
    const role = this.nodes.get(address)?.role;
    return role === 'primary' || role === 'replica';
  }

  /** Gives true if anything changed. */
  adopt(layout: Layout): boolean {
    const before = this.owners.slice();
    const place = (endpoint: Endpoint, role: Node['role']): Node => {
      const node = this.nodeAt(endpoint);
      node.endpoint = endpoint;
      if (node.role !== 'primary') node.role = role;
      return node;
    };
    for (const node of this.nodes.values()) {
      node.role = node.role === 'primary' || node.role === 'retired' ? 'retired' : 'unlisted';
    }
    for (const [index, shard] of layout.shards.entries()) {
      const primary = place(shard.primary, 'primary');
      primary.replicas = shard.replicas.map((replica) => place(replica, 'replica'));
      if (index === 0) this.owners.fill(primary);
      else for (const [from, to] of shard.ranges) this.owners.fill(primary, from, to + 1);
      primary.pool.warm();
    }
    for (let block = 0; block < this.blocks.length; block++) {
      const owners = this.owners.slice(block << BLOCK_BITS, (block + 1) << BLOCK_BITS);
      this.blocks[block] = owners.every((owner) => owner === owners[0]) ? owners[0] : undefined;
    }
    for (const node of new Set(before)) if (node !== undefined && node.role !== 'primary') node.demotions++;
    this.deposed = deposedIn(layout, this.layout).concat(layout.epoch === this.layout.epoch ? this.deposed : []);
    this.layout = layout;
    this.identity.adopt(layout);

    const [previous] = before;
    if (layout.mode !== 'cluster' && previous !== undefined && previous !== this.owners[0]) {
      // Outside a cluster a demoted primary sends no redirect, so what blocks or watches there would go on doing so.
      const error = new ConnectionError(`${previous.address} is no longer the primary.`, 'CONNECTION_LOST');
      for (const lane of [...previous.pool.lent]) lane.close(error);
    }
    this.dropUnlisted();
    const moved = this.owners.some((owner, slot) => owner !== before[slot]);
    if (moved) this.onChange((slot) => this.owners[slot] !== before[slot]);
    return this.announce(layout) || moved;
  }

  private onChange(moved: (slot: number) => boolean): void {
    for (const listener of this.listeners) listener(moved);
  }

  /** A node that has left the map is kept until it has answered what it was asked. */
  private dropUnlisted(): void {
    for (const node of this.nodes.values()) if (!this.lists(node) && !node.busy) this.nodes.delete(node.address);
    for (const { node } of this.router.lanes)
      if (this.nodes.get(node.address) !== node && !node.busy) node.disconnect();
  }

  private announce({ shards }: Layout): boolean {
    const signature = JSON.stringify(
      shards.map(({ primary, replicas, ranges }) => [primary, replicas.map(formatAddress).sort(), ranges]),
    );
    if (signature === this.signature) return false;
    this.signature = signature;
    const primaries = shards.map((shard) => formatAddress(shard.primary));
    this.router.events.publishShared('slotwise:topology', {
      primaries,
      replicas: shards.flatMap((shard) => shard.replicas.map(formatAddress)),
    });
    return true;
  }
}

function deposedIn(layout: Layout, before: Layout): Deposed[] {
  const primaries = new Set(layout.shards.map(({ primary }) => primary.id));
  return before.shards.flatMap(({ primary: { id }, replicas }) => {
    const successor = replicas.find((replica) => primaries.has(replica.id));
    return successor === undefined || primaries.has(id) ? [] : [{ id, successor, at: now() }];
  });
}
