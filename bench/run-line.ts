import type { Client } from './clients/index.js';
import type { Line } from './lines/line.js';
import { quantile, type Sample } from './measure.js';
import type { WorkerProcess } from './worker-process.js';

/** After one round, a way that reaches less than this share of its library's best is not run again. */
const CONTENDER = 0.6;

/** One client on one line: the medians of its rounds, or why it failed. */
export interface Entry {
  client: Client;
  rounds: number;
  median?: Sample;
  error?: string;
}

interface Runner {
  client: Client;
  samples: Sample[];
  worker?: WorkerProcess;
  error?: string;
}

function medianOf(samples: Sample[]): Sample {
  const median = (name: keyof Sample): number | undefined =>
    samples[0]?.[name] === undefined
      ? undefined
      : quantile(
          samples.map((sample) => sample[name] as number),
          0.5,
        );
  return { value: median('value') as number, p99: median('p99'), cpu: median('cpu') };
}

function isContender({ client, samples }: Runner, all: Runner[]): boolean {
  const own = samples[0]?.value ?? 0;
  return all.every(
    (other) => other.client.library !== client.library || own >= CONTENDER * (other.samples[0]?.value ?? 0),
  );
}

/** Gives the clients their rounds in turn, one at a time, each in a process of its own. */
export async function runLine(
  line: Line,
  clients: Client[],
  { rounds, seconds }: { rounds: number; seconds: number },
  start: (client: Client) => WorkerProcess,
): Promise<Entry[]> {
  const all = clients.map((client): Runner => ({ client, samples: [] }));

  async function turn(runner: Runner): Promise<void> {
    try {
      if (!runner.worker) {
        runner.worker = start(runner.client);
        if (!line.measures) await runner.worker.round(seconds * 2);
      }
      runner.samples.push(await runner.worker.round(seconds));
    } catch (error) {
      runner.error = (error as Error).message;
    }
    // Time to start and growth of memory show only in a new process.
    if (runner.error || line.measures) {
      await runner.worker?.stop();
      runner.worker = undefined;
    }
  }

  let active = all;
  for (let round = 0; round < rounds; round++) {
    // The order rotates, so that a drift in the machine's speed favours nobody.
    for (let i = 0; i < active.length; i++) await turn(active[(i + round) % active.length] as Runner);
    active = active.filter((runner) => !runner.error && (line.measures || isContender(runner, all)));
  }
  await Promise.all(all.map(({ worker }) => worker?.stop()));
  return all.map(({ client, samples, error }) => ({
    client,
    rounds: samples.length,
    ...(error ? { error } : { median: medianOf(samples) }),
  }));
}
