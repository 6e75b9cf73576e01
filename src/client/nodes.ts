import { UsageError } from '../base/errors.js';
import { Call } from '../cluster/call.js';
import type { SlotRange } from '../cluster/layout.js';
import type { Node } from '../cluster/node.js';
import { clientClosed } from '../cluster/router.js';
import type { View } from '../cluster/settings.js';
import type { Argument } from '../commands/group.js';
import { wiresOf } from '../engine/arguments.js';
import { blockingOf } from '../engine/blocking.js';
import type { Engine } from '../engine/engine.js';
import { refuseIfStateful } from '../engine/policy.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import type { Reply } from '../protocol/resp/reply.js';
import { commandLine } from './command-set.js';

/** One server, as the client knew it when `nodes()` was called. */
export interface NodeInfo<Text = string> {
  /** Its id in the cluster. */
  readonly id: string | undefined;
  readonly host: string;
  readonly port: number;
  /** `host:port`, as it announces itself. */
  readonly address: string;
  readonly role: 'primary' | 'replica';
  /** The first and last slot of each range of its shard. */
  readonly slots: readonly SlotRange[];
  /** The address of its shard's primary. */
  readonly primary: string;
  /** Sends a command to this server and no other. It is never redirected or sent again. */
  call<T = Reply<Text>>(command: string, ...args: (Argument | readonly Argument[])[]): Promise<T>;
}

export function describeNodes<Text>(engine: Engine, view: View, ofJob: boolean): NodeInfo<Text>[] {
  const { map } = engine.router;
  return [...map.ranges()].flatMap(([primary, slots]) =>
    [primary, ...primary.replicas].map((node) => ({
      id: node.endpoint.id,
      host: node.endpoint.host,
      port: node.endpoint.port,
      address: node.address,
      role: node === primary ? ('primary' as const) : ('replica' as const),
      slots,
      primary: primary.address,
      call: async <T>(command: string, ...args: (Argument | readonly Argument[])[]) => {
        if (engine.refuses(ofJob)) throw clientClosed();
        return callNode<T>(engine, view, map.nodeAt(node.endpoint), commandLine(command, args));
      },
    })),
  );
}

function callNode<T>(engine: Engine, view: View, node: Node, given: Argument[]): Promise<T> {
  const argv = wiresOf(given);
  const info = lookupCommand(argv[0] as string, argv[1]) ?? engine.catalog.describe(argv[0] as string, argv);
  const call = new Call(argv, info, 0, view, undefined);
  refuseIfStateful(info);
  if (info.blocking && blockingOf(call) !== undefined) {
    throw new UsageError(
      `${call.name} would block a shared connection. Send it through the client.`,
      'UNSUPPORTED_COMMAND',
    );
  }
  engine.cache?.forgetWritten(call);
  const readsData = node.role === 'replica' && call.keys().length > 0;
  return engine.router.runOn<T>(node.lane(readsData ? 'replica' : 'main'), call);
}
