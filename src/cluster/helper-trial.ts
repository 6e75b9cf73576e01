import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { isDenial } from '../protocol/refusals.js';
import type { Encoder } from '../protocol/resp/encoder.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import { Call } from './call.js';
import { plainView } from './settings.js';

/** The commands that go along with scripts, each in a harmless use. */
const HELPERS = [
  ['multi', ['MULTI']],
  ['multi', ['EXEC']],
  ['script|exists', ['SCRIPT', 'EXISTS', '0']],
  ['script|load', ['SCRIPT', 'LOAD', 'return 1']],
] as const;

/**
 * Finds out which helper commands a connection is denied: a script that was sent with one would be overtaken by later
 * calls. It is one call, so that MULTI never goes without its EXEC.
 */
export class HelperTrial extends Call {
  private answered = 0;

  constructor(timeout: number) {
    super(['PING'], lookupCommand('PING') as CommandInfo, 0, plainView(timeout));
  }

  protected override encodeCommands(encoder: Encoder): void {
    for (const [, argv] of HELPERS) this.encodeLeading(encoder, argv);
    encoder.command(this.argv);
  }

  override onLeading(reply: unknown): void {
    const [helper] = HELPERS[this.answered++] as (typeof HELPERS)[number];
    if (reply instanceof ErrorReply && isDenial(reply.text)) this.carrier?.denied.add(helper);
  }
}
