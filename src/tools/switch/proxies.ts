/** The proxies, as the switch reaches them: through the servers that they use. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { listClients, type NodeOfSide, type Side } from '../../proxy/switch/side.js';
import { type Answer, answersOf, connectionPrefix, type Question, questionsOf } from '../../proxy/switch/talk.js';

/** A replica carries no writes now, so one that is slow doesn't prolong the hold. */
const REPLICAS_GET = 50;

export class Proxies {
  private readonly listeners = new Map<string, (answer: Answer) => void>();
  private readonly heard = new Map<Side, Promise<unknown>>();
  private readonly prefix: string;

  constructor(database: number) {
    this.prefix = connectionPrefix(database);
  }

  /** The ids of those that are connected to a side, each with its host. A frozen one is among them. */
  async connectedTo(side: Side): Promise<Map<string, string>> {
    const clients = (await Promise.all((await side.primaries()).map(listClients))).flat();
    return new Map(clients.flatMap(({ name, host }) => (this.idOf(name) ? [[this.idOf(name) as string, host]] : [])));
  }

  /** Resolves when all of `ids` have answered, or else after `timeout`. Others may answer too. */
  async ask(
    side: Side,
    ask: Question['ask'],
    ids: Iterable<string>,
    timeout: number,
    scripts?: readonly string[],
  ): Promise<Map<string, Answer>> {
    const client = await side.connect();
    const hear = (message: string): void => {
      const answer = JSON.parse(message) as Answer;
      this.listeners.get(answer.nonce)?.(answer);
    };
    if (!this.heard.has(side))
      this.heard.set(side, client.subscribe(answersOf(side), hear, { onGap() {}, onError() {} }));
    await this.heard.get(side)?.catch((error: unknown) => {
      this.heard.delete(side);
      throw error;
    });
    const question: Question = { ask, nonce: randomUUID(), scripts };
    const answers = new Map<string, Answer>();
    const awaited = new Set(ids);
    const complete = new AbortController();
    this.listeners.set(question.nonce, (answer) => {
      answers.set(answer.id, answer);
      if (awaited.delete(answer.id) && awaited.size === 0) complete.abort();
    });
    try {
      await client.publish(questionsOf(side), JSON.stringify(question));
      if (awaited.size > 0) await sleep(timeout, undefined, { signal: complete.signal }).catch(() => {});
      return answers;
    } finally {
      this.listeners.delete(question.nonce);
    }
  }

  /** They would see it by themselves a little later. */
  async tellOfChange(side: Side): Promise<void> {
    const question: Question = { ask: 'look', nonce: '' };
    await side.client?.publish(questionsOf(side), JSON.stringify(question)).catch(() => {});
  }

  /** Kills the connections of every proxy but those that hold their calls. A new one reads the record before it writes. */
  async fence(side: Side, holding: ReadonlySet<string>): Promise<void> {
    const fenceOn = async (node: NodeOfSide): Promise<void> => {
      const others = (await listClients(node)).filter(
        ({ name }) => this.idOf(name) && !holding.has(this.idOf(name) as string),
      );
      await Promise.all(others.map(({ id }) => node.call('CLIENT', 'KILL', 'ID', id)));
    };
    const nodes = (await side.connect()).nodes();
    const replicas = Promise.allSettled(nodes.filter(({ role }) => role === 'replica').map(fenceOn));
    await Promise.all([
      ...nodes.filter(({ role }) => role === 'primary').map(fenceOn),
      Promise.race([replicas, sleep(REPLICAS_GET)]),
    ]);
  }

  private idOf(name: string): string | undefined {
    return name.startsWith(this.prefix) ? name.slice(this.prefix.length) : undefined;
  }
}
