import { Call, type ErrorFor } from '../cluster/call.js';
import type { NodeLane } from '../cluster/node.js';
import type { View } from '../cluster/settings.js';
import { ReplyError } from '../errors.js';
import type { Wire } from '../resp/encoder.js';
import { now, type Pauses } from '../transport/clock.js';

const UNBLOCK_AGAIN_AFTER = 10;

/** One wait of a blocking command on the server. Closing its connection would lose an element that is on its way. */
export class BlockedCall extends Call {
  /** Set once the caller wants it to end. */
  interruption: ErrorFor | undefined = undefined;

  /** `whole` is the caller's command, and `view` is its view with the time for all its waits. */
  constructor(
    argv: Wire[],
    private readonly whole: Call,
    view: View,
    private readonly wait: number,
    private readonly pauses: Pauses,
  ) {
    super(argv, whole.info, whole.slot, view, undefined);
    this.form = whole.form;
  }

  override get blocksFor(): number {
    return this.wait;
  }

  override interrupt(errorFor: ErrorFor): void {
    if (this.outcome === 'not-run') this.fail(errorFor('not-run'));
    else if (this.interruption === undefined) void this.unblock(errorFor);
  }

  private async unblock(errorFor: ErrorFor): Promise<void> {
    const lane = this.carrier as NodeLane;
    this.interruption = errorFor;
    // A late CLIENT UNBLOCK must not find another caller there.
    lane.retired = true;
    let until = now() + this.whole.timeout;
    let denied = false;
    // It is asked again and again, since it does nothing before the command has arrived.
    while (!this.settled && now() < until) {
      if (!denied) {
        const asking = lane.node.lane('main').ask(['CLIENT', 'UNBLOCK', `${lane.hello?.id}`], until - now());
        denied = (await asking.catch((error: Error) => error)) instanceof ReplyError;
        // The wait then ends by itself.
        if (denied && Number.isFinite(this.blocksFor)) until += this.blocksFor;
      }
      await this.pauses.exactly(UNBLOCK_AGAIN_AFTER);
    }
    this.fail(errorFor('unknown'));
  }
}
