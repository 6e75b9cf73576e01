import { ConnectionError } from '../base/errors.js';
import type { Engine } from '../engine/engine.js';
import { NEVER, now } from '../transport/clock.js';

/** A command that would wait for ever gets this long, in case its answer is on the way. */
const GRACE = 100;
/** Beyond a call's deadline, a job gets this long to pause and try again. */
const JOB_GRACE = 1000;

/** Lets jobs make further calls for as long as any of them gets on. Each has only so many to make. */
async function finishJobs(engine: Engine): Promise<void> {
  const { settings, pauses } = engine.router;
  let steps = engine.jobSteps;
  let steppedAt = now();
  while (engine.jobs > 0 && now() - steppedAt < settings.timeout + JOB_GRACE) {
    await pauses.jittered(10);
    if (engine.jobSteps !== steps) steppedAt = now();
    steps = engine.jobSteps;
  }
  engine.jobsEnded = true;
}

/** Accepts no more calls, lets the accepted ones finish, and then closes every connection. */
export async function close(engine: Engine): Promise<void> {
  const { router } = engine;
  const started = now();
  engine.closing = true;
  engine.subscriptions.close();
  for (const listener of engine.closeListeners) listener();
  void finishJobs(engine);
  for (
    let pending = router.pending();
    pending.length + engine.unfinished > 0 || !engine.jobsEnded;
    pending = router.pending()
  ) {
    const waited = now() - started;
    for (const call of pending) {
      if (!call.info.blocking || waited < (call.timeout === NEVER ? GRACE : router.settings.timeout)) continue;
      const message = `The client was closed while ${call.describe()} waited.`;
      call.interrupt((outcome) => new ConnectionError(message, 'CLIENT_CLOSED', outcome));
    }
    // Looking costs time for each pending call, and calls pay nothing for being looked at.
    await router.pauses.jittered(2 + pending.length / 1000 + Math.min(20, waited / 10));
  }
  router.stop();
  engine.cache?.invalidate(null);
}
