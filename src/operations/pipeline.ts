import type { Call } from '../cluster/call.js';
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

export function runPipeline(engine: Engine, queueing: Queueing): Promise<unknown[]> {
  const replies = collect(queueing, 'the pipeline');
  for (const call of queueing.calls) execute(engine, call);
  return replies;
}
