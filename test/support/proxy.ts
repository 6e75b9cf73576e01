import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { LocalCluster } from '../../src/dev/index.js';

interface Address {
  host: string;
  port: number;
}

/** Lasting faults. They hold for open connections and for new ones. */
export interface Faults {
  /** Milliseconds added to each reply. */
  replyDelay: number;
  /** Milliseconds added in each direction, so a round trip takes twice this. */
  latency: number;
  /** The limit for each direction of each connection. */
  bytesPerSecond: number;
  /** Replies are forwarded in pieces of at most this many bytes, one per turn of the event loop. */
  pieceSize: number;
  /** Commands arrive; their replies are dropped. */
  swallowReplies: boolean;
  /** Replies are kept back until this is false again. */
  holdReplies: boolean;
  /** New connections are reset at once. */
  refuse: boolean;
  /** Connections without traffic for this many milliseconds are closed; 0 for never. */
  idleTimeout: number;
}

const HEALTHY: Faults = {
  replyDelay: 0,
  latency: 0,
  bytesPerSecond: Number.POSITIVE_INFINITY,
  pieceSize: Number.POSITIVE_INFINITY,
  swallowReplies: false,
  holdReplies: false,
  refuse: false,
  idleTimeout: 0,
};

/** Past this many waiting bytes the sender is paused, as by a full TCP window. */
const WINDOW = 1 << 20;

type Direction = 'requests' | 'replies';

interface Link {
  client: Socket;
  server: Socket;
  silent: boolean;
}

/** A TCP proxy before one server, which misbehaves on request. */
export class TcpProxy {
  readonly host = '127.0.0.1';
  port = 0;
  /** Connections that came in so far, refused ones too. */
  accepted = 0;
  /** Bytes that reached the proxy so far, whether or not they were passed on. */
  readonly received = { requests: 0, replies: 0 };
  private faults = HEALTHY;
  private cut: { direction: Direction; left: number; done(): void } | undefined;
  private readonly links = new Set<Link>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));

  constructor(public target: Address) {}

  get address() {
    return `${this.host}:${this.port}`;
  }

  get url() {
    return `redis://${this.address}`;
  }

  /** Connections open now. */
  get connections() {
    return this.links.size;
  }

  async listen() {
    await once(this.listener.listen(0, this.host), 'listening');
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  set(faults: Partial<Faults>) {
    this.faults = { ...this.faults, ...faults };
    for (const { client } of this.links) client.setTimeout(this.faults.idleTimeout);
  }

  /** Lifts every lasting fault and a pending cut. Black-holed connections stay dead. */
  heal() {
    this.cut = undefined;
    this.set(HEALTHY);
  }

  /** The connections open now carry nothing more, and stay open until the client gives up. New ones are served. */
  blackHole() {
    for (const link of this.links) link.silent = true;
  }

  /** Sends new connections to another server, as a changed DNS record does. Those open now stay where they are. */
  repoint({ host, port }: Address) {
    this.target = { host, port };
  }

  /** Resets the connections open now. */
  reset() {
    for (const link of this.links) this.sever(link);
  }

  /** Lets this many more bytes through, then closes the connection that has one more. Resolves when it has. */
  cutAfter(bytes: number, direction: Direction = 'replies') {
    return new Promise<void>((done) => {
      this.cut = { direction, left: bytes, done };
    });
  }

  /** Sends bytes to every connected client, as if from the server. */
  inject(bytes: string | Buffer) {
    for (const { client } of this.links) client.write(bytes);
  }

  async close() {
    this.reset();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  private accept(client: Socket) {
    this.accepted++;
    client.on('error', () => {});
    if (this.faults.refuse) return void client.resetAndDestroy();
    const server = connect({ ...this.target, noDelay: true }).on('error', () => {});
    const link = { client, server, silent: false };
    this.links.add(link);
    client.setTimeout(this.faults.idleTimeout).on('timeout', () => link.silent || client.destroy());
    client.on('close', () => {
      this.links.delete(link);
      if (link.silent) server.destroy();
    });
    this.forward(link, 'requests', client, server);
    this.forward(link, 'replies', server, client);
  }

  private sever(link: Link) {
    this.links.delete(link);
    link.server.destroy();
    // A socket that is sending its FIN can't be reset.
    if (link.client.writable) link.client.resetAndDestroy();
    else link.client.destroy();
  }

  private forward(link: Link, direction: Direction, from: Socket, to: Socket) {
    const replies = direction === 'replies';
    let queue = Promise.resolve();
    let waiting = 0;
    let freeAt = 0;

    const deliver = async (chunk: Buffer, due: number) => {
      await sleepUntil(due);
      while (replies && this.faults.holdReplies && to.writable) await sleep(2);
      for (let at = 0; at < chunk.length && to.writable && !link.silent; ) {
        const { bytesPerSecond, pieceSize } = this.faults;
        const size = Math.min(replies ? pieceSize : chunk.length, Math.ceil(bytesPerSecond / 200));
        const piece = chunk.subarray(at, at + size);
        at += piece.length;
        // Timers fire late; a few milliseconds of credit keep the rate true.
        freeAt = Math.max(freeAt, performance.now() - 5) + (1000 * piece.length) / bytesPerSecond;
        await sleepUntil(freeAt);
        const cut = this.cut?.direction === direction ? this.cut : undefined;
        if (cut && cut.left < piece.length) {
          this.cut = undefined;
          to.write(piece.subarray(0, cut.left));
          to.destroySoon();
          from.destroy();
          return cut.done();
        }
        if (cut) cut.left -= piece.length;
        await new Promise((written) => to.write(piece, written));
        if (replies && pieceSize < chunk.length) await nextTurn();
      }
    };

    from.on('data', (chunk: Buffer) => {
      this.received[direction] += chunk.length;
      if (link.silent || (replies && this.faults.swallowReplies)) return;
      const due = performance.now() + this.faults.latency + (replies ? this.faults.replyDelay : 0);
      waiting += chunk.length;
      if (waiting > WINDOW) from.pause();
      queue = queue.then(async () => {
        await deliver(chunk, due);
        waiting -= chunk.length;
        if (waiting <= WINDOW) from.resume();
      });
    });
    const hangUp = () => {
      queue = queue.then(() => void (link.silent || to.destroySoon()));
    };
    from.on('end', hangUp).on('close', hangUp);
  }
}

async function sleepUntil(time: number) {
  while (performance.now() < time) await sleep(time - performance.now());
}

export const startProxy = ({ host, port }: Address) => new TcpProxy({ host, port }).listen();

/** A proxy before each node that the cluster has now. Connect with `connect(cluster.url, { mapAddress })`. */
export async function proxyCluster(cluster: Pick<LocalCluster, 'nodes'>) {
  const all = await Promise.all(cluster.nodes.map(startProxy));
  const find = ({ port }: Address) => all.find(({ target }) => target.port === port);
  const close = async () => void (await Promise.all(all.map((proxy) => proxy.close())));
  return {
    all,
    /** The first node's proxy. */
    url: (all[0] as TcpProxy).url,
    of(node: Address) {
      const proxy = find(node);
      if (!proxy) throw new Error(`Port ${node.port} has no proxy.`);
      return proxy;
    },
    /** Leaves other addresses, such as a proxy's own, as they are. */
    mapAddress(address: Address): Address {
      const { host, port } = find(address) ?? address;
      return { host, port };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
