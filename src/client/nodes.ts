import type { Argument } from '../commands/group.js';
import type { Engine, NodeDescription, View } from '../engine/engine.js';
import type { Reply } from '../protocol/resp/reply.js';
import { commandLine } from './command-set.js';

/** One server, as the client knew it when `nodes()` was called. */
export interface NodeInfo<Text = string> extends NodeDescription {
  /** Sends a command to this server and no other. It is never redirected or sent again. */
  call<T = Reply<Text>>(command: string, ...args: (Argument | readonly Argument[])[]): Promise<T>;
}

export function describeNodes<Text>(engine: Engine, view: View): NodeInfo<Text>[] {
  return engine.nodes().map(({ description, ask }) => ({
    ...description,
    call: async <T>(command: string, ...args: (Argument | readonly Argument[])[]) =>
      ask<T>(view, commandLine(command, args)),
  }));
}
