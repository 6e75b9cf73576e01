import type { Carrier, Cluster, Node } from '../../cluster/cluster.js';
import { dialectOf } from '../../cluster/settings.js';
import { now } from '../../transport/clock.js';
import { Holdings } from '../scan/holdings.js';

export const EVENTS = 'notify-keyspace-events';
const PERIOD = 1000;

interface Reading {
  readonly carrier: Carrier;
  readonly value: string;
}

/** Where the run id is denied, each new connection may lead to a new process. */
const serverOf = ({ carrier }: Reading): unknown => carrier.process ?? carrier;

/**
 * Applications turn keyspace notifications on once, at their start. This gives the setting to servers that join or
 * restart later. A change on a server that has had it is somebody's wish, and is followed.
 */
export class EventSetting {
  private value = '';
  private keeping = false;
  /** No client of this instance has set it, so a server that has a value of its own keeps that. */
  private inherited = false;
  private lookedAt = Number.NEGATIVE_INFINITY;
  /** The server that each address led to when it had the setting. */
  private readonly given = new Map<string, unknown>();
  /** How many servers were listed at most. */
  private most = 0;

  constructor(private readonly cluster: Cluster) {}

  /** Call it when the setting has changed. `value` counts if no primary tells it. */
  async remember(value = ''): Promise<void> {
    this.start(await this.read(this.cluster.map.primaries()), value, false);
  }

  /**
   * Call it when a client subscribes to keyspace events. The instance through which they were turned on may be gone, and
   * some primaries may have joined or restarted since.
   */
  async inherit(): Promise<void> {
    if (this.keeping || now() - this.lookedAt < PERIOD) return;
    this.lookedAt = now();
    const readings = await this.read(this.cluster.map.primaries().filter(({ trouble }) => trouble === undefined));
    const having = readings.filter(({ value }) => value !== '');
    if (this.keeping || having.length === 0) return;
    this.start(having, '', true);
    await this.spread(readings);
  }

  private start(readings: Reading[], value: string, inherited: boolean): void {
    this.inherited = inherited;
    this.value = readings[0]?.value ?? value;
    for (const reading of readings) this.noteGiven(reading);
    if (!this.keeping) void this.keep();
  }

  private async keep(): Promise<void> {
    const { map, pauses, refresher } = this.cluster;
    this.keeping = true;
    while (this.value !== '' && !pauses.ended) {
      const nodes = map.listed();
      // Nothing else tells of a replica that is back, and it needs the setting before it takes over.
      if (nodes.length < this.most) refresher.soon();
      this.most = Math.max(this.most, nodes.length);
      await this.spread(await this.read([...nodes, ...(await this.unlisted(nodes))]));
      await pauses.jittered(PERIOD);
    }
    this.keeping = false;
  }

  /** A node that has joined needs the setting before its first key, and the slot map lists it only after that. */
  private async unlisted(listed: Node[]): Promise<Node[]> {
    const { map } = this.cluster;
    const informant = map.layout.mode === 'cluster' ? listed.find(({ trouble }) => trouble === undefined) : undefined;
    const view = informant && (await Holdings.of(informant, PERIOD));
    if (!(view instanceof Holdings)) return [];
    const ids = new Set(listed.map(({ endpoint }) => endpoint.id));
    return view.members().flatMap((id) => (ids.has(id) ? [] : (view.nodeOf(id, map) ?? [])));
  }

  private async spread(readings: Reading[]): Promise<void> {
    const known = readings.filter((reading) => this.given.get(reading.carrier.node.address) === serverOf(reading));
    const values = new Set(known.map(({ value }) => value));
    if (values.size === 1) this.value = known[0]?.value as string;
    // Somebody may be changing it on one server after another.
    if (!values.has(this.value) && values.size > 1) return;
    const giving = readings
      .filter((reading) => !known.includes(reading))
      .map(async (reading) => {
        const setting = ['CONFIG', 'SET', EVENTS, this.value];
        const lacks = this.inherited ? reading.value === '' : reading.value !== this.value;
        if (lacks) await reading.carrier.ask(setting, this.cluster.settings.connectTimeout);
        this.noteGiven(reading);
      });
    await Promise.allSettled(giving);
  }

  private noteGiven(reading: Reading): void {
    this.given.set(reading.carrier.node.address, serverOf(reading));
  }

  /** Of those that answer. */
  private async read(nodes: Node[]): Promise<Reading[]> {
    const asking = nodes.map(async (node) => {
      const carrier = node.lane('main', dialectOf(3, 0, true));
      const getting = ['CONFIG', 'GET', EVENTS];
      const settings = await carrier.ask<Record<string, string>>(getting, this.cluster.settings.connectTimeout);
      return { carrier, value: settings[EVENTS] ?? '' };
    });
    return (await Promise.allSettled(asking)).flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  }
}
