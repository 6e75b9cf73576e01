import { UsageError } from '../base/errors.js';
import type { Call } from '../cluster/call.js';
import { KeyClaims } from '../cluster/key-claims.js';
import { blockingOf } from './blocking.js';
import type { Engine } from './engine.js';
import { execute } from './execute.js';
import { Results } from './results.js';
import type { Queueing } from './selection.js';

/** Points each call at its place in one result. The promise is of the selected replies. */
export function collect({ calls, selected }: Queueing, what: string): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    if (calls.length === 0) resolve([]);
    const results = new Results(calls.length, calls.at(-1)?.view.progress, () => {
      const failure = results.failure(what, 'commands', (index) => (calls[index] as Call).reads);
      if (failure !== undefined) reject(failure);
      else resolve(selected.map((index) => results.values[index]));
    });
    for (let index = 0; index < calls.length; index++) {
      const call = calls[index] as Call;
      call.index = index;
      call.resolve = results.resolve;
      call.reject = results.reject;
    }
  });
}

/** A blocking command holds nothing back, so a later command on its key would not run in call order. */
function refuseOvertaking(calls: readonly Call[]): void {
  const blocked = new KeyClaims();
  for (const call of calls) {
    const earlier = blocked.conflictWith(call);
    if (earlier !== undefined) {
      throw new UsageError(
        `In a pipeline, ${call.describe()} would overtake the blocking ${earlier.name} before it. Await that one first.`,
      );
    }
    if (call.info.blocking && blockingOf(call) !== undefined) blocked.add(call);
  }
}

export function runPipeline(engine: Engine, queueing: Queueing): Promise<unknown[]> {
  if (queueing.calls.some((call) => call.info.blocking)) refuseOvertaking(queueing.calls);
  const replies = collect(queueing, 'the pipeline');
  for (const call of queueing.calls) execute(engine, call);
  return replies;
}
