import { CommandGroup, type Mode, type Result } from './group.js';
import type { Scalar } from './types.js';

export abstract class PublishCommands<M extends Mode> extends CommandGroup<M> {
  /** Sends a message to a channel's subscribers on all nodes. The count that it gives covers only one node. */
  publish(channel: string | Uint8Array, message: Scalar): Result<M, number> {
    return this.send(['PUBLISH', channel, message]);
  }

  /** Sends a message to a sharded channel, and gives how many subscribers its primary has. */
  spublish(channel: string | Uint8Array, message: Scalar): Result<M, number> {
    return this.send(['SPUBLISH', channel, message]);
  }
}
