import { Client } from '../../client/client.js';
import { Engine, plainView, type Settings } from '../../engine/engine.js';
import { script } from '../../engine/script.js';
import type { Role } from '../../engine/session/sessions.js';
import { parseClientList, type ServerClient } from '../../protocol/client-list.js';
import { switchKey } from '../../protocol/keys/reserved.js';
import { slotOfName } from '../../protocol/keys/slot.js';
import { replicasIn } from '../../protocol/replicas.js';
import { parseRecord, type Replication, type SwitchRecord } from './record.js';

const TIMEOUT = 1000;

/** A server that is out of memory allows a DEL, and then whatever else the script writes. SUBSTR is for `OWN_WRITES`. */
const SWAP = script<number>(`
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[3] and not string.find(redis.call('INFO', 'replication'), ARGV[3], 1, true) then return 0 end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2])
redis.pcall('SUBSTR', KEYS[1], 0, 0)
return 1`);

/** A record as it was read. An empty text stands for none. */
export interface Reading {
  readonly text: string;
  readonly record: SwitchRecord | undefined;
}

export interface SideOptions {
  readonly settings: Settings;
  /** Its URL without credentials. */
  readonly label: string;
}

export type NodeOfSide = ReturnType<Client['nodes']>[number];

export async function listClients(node: NodeOfSide): Promise<ServerClient[]> {
  return parseClientList(await node.call<string>('CLIENT', 'LIST'));
}

/** The old or the new deployment, as the switch's record and talk use it. It has connections that carry nothing else. */
export class Side {
  readonly key: string;
  readonly label: string;
  /** Undefined until it has been reached. */
  client: Client | undefined = undefined;
  private connecting: Promise<Client> | undefined = undefined;
  private closed = false;

  /** `database` is that of the old side's URL. */
  constructor(
    readonly role: Role,
    private readonly options: SideOptions,
    database: number,
  ) {
    this.key = switchKey(database);
    this.label = options.label;
  }

  /** It changes whenever a connection is lost, as all are when a switch fences this process. */
  get losses(): number {
    return this.client?.stats().connectionsLost ?? -1;
  }

  connect(): Promise<Client> {
    this.connecting ??= Engine.connect({ ...this.options.settings, timeout: TIMEOUT }, undefined).then(
      (engine) => {
        this.client = new Client(engine, plainView(TIMEOUT));
        if (this.closed) void engine.close();
        return this.client;
      },
      (error: unknown) => {
        this.connecting = undefined;
        throw error;
      },
    );
    return this.connecting;
  }

  async read(timeout = TIMEOUT): Promise<Reading> {
    const text = (await (await this.connect()).with({ timeout }).get(this.key)) ?? '';
    return { text, record: text === '' ? undefined : parseRecord(text, this.label) };
  }

  /** Stores a record unless somebody has changed the one that was read, or the primary's replication id is not `id`. */
  async swap(from: Reading, record: SwitchRecord, id?: string): Promise<Reading | undefined> {
    const text = JSON.stringify(record);
    const args = id === undefined ? [from.text, text] : [from.text, text, `master_replid:${id}`];
    return (await (await this.connect()).run(SWAP, [this.key], args)) === 1 ? { text, record } : undefined;
  }

  /** Resolves to true once so many replicas have this record, by default all that are online. */
  async confirm({ text }: Reading, count?: number, timeout = TIMEOUT): Promise<boolean> {
    const client = await this.connect();
    const replicas = count ?? (await this.replication()).replicas;
    return (await client.with({ replicas, timeout }).run(SWAP, [this.key], [text, text])) === 1;
  }

  async primaries(): Promise<NodeOfSide[]> {
    return (await this.connect()).nodes().filter(({ role }) => role === 'primary');
  }

  /** By default of the primary that has the record. */
  async replication(primary?: NodeOfSide): Promise<Replication> {
    const slot = slotOfName(this.key);
    const node =
      primary ?? (await this.primaries()).find(({ slots }) => slots.some(([from, to]) => from <= slot && slot <= to));
    if (node === undefined) throw new Error(`${this.label} has no primary for the record of the switch.`);
    const info = await node.call<string>('INFO', 'replication');
    return {
      id: /^master_replid:(\w+)/m.exec(info)?.[1] ?? '',
      replicas: replicasIn(info).filter(({ isOnline }) => isOnline).length,
    };
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.client?.close();
  }
}
