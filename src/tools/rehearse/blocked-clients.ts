import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { wordOf } from '../../protocol/commands/word.js';
import { detached } from '../shared/key-segments.js';
import type { Totals } from './result.js';

const MOST_CLIENTS = 10_000;

export function waits({ blocking, name }: CommandInfo, args: readonly string[]): boolean {
  return blocking && (!name.startsWith('xread') || args.some((arg) => wordOf(arg) === 'block'));
}

/** One server's connections that have sent a blocking command, behind which their other commands may have to wait. */
export class BlockedClients {
  private readonly clients = new Set<string>();

  constructor(private readonly totals: Totals) {}

  add(client: string): void {
    this.totals.blocking++;
    if (this.clients.has(client)) return;
    // One that is still there comes back with its next blocking command.
    if (this.clients.size >= MOST_CLIENTS) this.clients.clear();
    this.clients.add(detached(client));
  }

  /** Takes note of a command with keys that does not block. */
  other(origin: { readonly client: string }): void {
    if (this.clients.size > 0 && this.clients.has(origin.client)) this.totals.besideBlocking++;
  }
}
