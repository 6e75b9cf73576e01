import { dialNode } from '../../cluster/dial-node.js';
import type { Node } from '../../cluster/node.js';
import type { Router } from '../../cluster/router.js';
import { ConnectionError, TimeoutError } from '../../errors.js';
import type { Dialling } from '../../transport/dial.js';
import { NodeClient } from '../../transport/node-client.js';

const HEARTBEAT = 1000;
/** A planned failover leaves the old primary out of the map for a moment. After this many beats it has left for good. */
const MOST_BEATS_UNLISTED = 5;

interface Link {
  readonly dialling: Dialling;
  readonly client: Promise<NodeClient>;
  heartbeat?: NodeJS.Timeout;
}

/** The connections that carry subscriptions: one to each node that has any, each checked for silence. */
export class Links {
  private readonly links = new Map<Node, Link>();

  constructor(
    private readonly router: Router,
    private readonly onPush: (node: Node, push: unknown[]) => void,
    private readonly onLoss: (node: Node, error: ConnectionError) => void,
  ) {}

  to(node: Node): Promise<NodeClient> {
    return (this.links.get(node) ?? this.open(node)).client;
  }

  /** Closes those to nodes that are not in use. */
  keepOnly(inUse: (node: Node) => boolean): void {
    for (const [node, link] of this.links) if (!inUse(node)) this.drop(node, link);
  }

  /** Gives false if the link had been dropped before. */
  private drop(node: Node, link: Link): boolean {
    if (this.links.get(node) !== link) return false;
    this.links.delete(node);
    clearInterval(link.heartbeat);
    link.dialling.cancel();
    link.client.then((client) => client.close()).catch(() => {});
    return true;
  }

  private open(node: Node): Link {
    const { settings } = this.router;
    const dialling = dialNode(node.endpoint, settings, (call, hello) =>
      this.router.map.checkIdentity(node, call, hello),
    );
    const lose = (error: ConnectionError): void => {
      if (this.drop(node, link)) this.onLoss(node, error);
    };
    let pushes = 0;
    const client = NodeClient.over(node.endpoint, dialling, {
      timeout: Math.max(HEARTBEAT, Math.min(settings.timeout, settings.connectTimeout)),
      onPush: (push) => {
        pushes++;
        this.onPush(node, push);
      },
      onClose: lose,
    });
    let unlisted = 0;
    const beat = async (): Promise<void> => {
      // A server that was taken out of the cluster still answers, but no message reaches it.
      unlisted = this.router.map.lists(node) ? 0 : unlisted + 1;
      if (unlisted > 0) this.router.refresher.soon();
      if (unlisted > MOST_BEATS_UNLISTED) {
        lose(new ConnectionError(`${node.address} has left the cluster.`, 'CONNECTION_LOST'));
      }
      const before = pushes;
      const failure = await client.then((open) => open.call(['PING'])).catch((error: unknown) => error);
      // Behind a flood of messages the answer may be late on a link that is well.
      if (failure instanceof TimeoutError && pushes === before) {
        lose(new ConnectionError(`${node.address} has gone silent.`, 'CONNECTION_LOST'));
      }
    };
    const link: Link = { dialling, client, heartbeat: setInterval(beat, HEARTBEAT) };
    this.links.set(node, link);
    client.catch(() => this.drop(node, link));
    return link;
  }
}
