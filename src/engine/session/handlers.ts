/** The commands that a session answers itself, or in several steps. All others go to the node of their keys. */
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { CLIENT_HANDLERS } from './client-commands.js';
import { CONNECTION_HANDLERS } from './connection-commands.js';
import type { Handler, Handlers } from './handler.js';
import { KEYSPACE_HANDLERS } from './keyspace-commands.js';
import { PUBSUB_HANDLERS } from './pubsub-commands.js';
import { SCRIPT_HANDLERS } from './scripts/commands.js';
import { SERVER_HANDLERS } from './server-commands.js';
import { SLOW_LOG_HANDLERS } from './slow-log.js';
import { TRANSACTION_HANDLERS } from './transaction.js';
import { WAIT_HANDLERS } from './wait.js';

const ALL: readonly Handlers[] = [
  CONNECTION_HANDLERS,
  CLIENT_HANDLERS,
  TRANSACTION_HANDLERS,
  KEYSPACE_HANDLERS,
  PUBSUB_HANDLERS,
  SCRIPT_HANDLERS,
  SERVER_HANDLERS,
  SLOW_LOG_HANDLERS,
  WAIT_HANDLERS,
];
const byName = new Map(ALL.flatMap((handlers) => Object.entries(handlers)));

export function handlerOf({ name }: CommandInfo): Handler | undefined {
  return byName.get(name);
}
