import type { SlotwiseError } from '../base/errors.js';
import type { Call } from '../cluster/call.js';
import { slotOfName } from '../protocol/keys/slot.js';
import { withLifetimes } from './block.js';
import { blockingOf, runBlocking } from './blocking.js';
import type { Engine } from './engine.js';
import { fanOut } from './fan-out.js';
import { ANY_NODE, MANY_NODES, MANY_SLOTS } from './prepare.js';
import { split } from './split.js';

/** Starts a prepared call, whose `resolve` and `reject` are set. */
export function execute(engine: Engine, call: Call): void {
  const { router, cache } = engine;
  call.countIn(router.backlog);
  if (cache?.intercept(call, router)) return;
  if (call.slot === ANY_NODE) {
    // Messages of one channel keep their order by taking one way.
    const channel = call.info.name === 'publish' ? call.argv[1] : undefined;
    call.slot = channel === undefined ? router.anySlot() : slotOfName(channel);
  }
  const blocking = call.info.blocking ? blockingOf(call) : undefined;
  if (call.slot === MANY_SLOTS) split(router, call);
  else if (call.slot === MANY_NODES) settleWith(engine, call, fanOut(router, call));
  else if (blocking !== undefined) settleWith(engine, call, runBlocking(engine, call, blocking));
  else router.submit(call.lifetimes === undefined ? call : withLifetimes(call));
}

function settleWith(engine: Engine, call: Call, work: Promise<unknown>): void {
  // These take no place in any slot's order, so a read may have been cached while they ran.
  engine
    .finishing(work)
    .finally(() => engine.cache?.forgetWritten(call))
    .then(
      (reply) => call.succeed(reply),
      (error: SlotwiseError) => call.fail(error),
    );
}
