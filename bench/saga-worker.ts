// One client's transfers. Each message from the parent asks for a round of so many seconds.
import { measureRate } from './measure.js';

export interface Transfer {
  from: string;
  to: string;
  amount: number;
}

export interface SagaJob {
  client: 'slotwise' | 'ioredis' | 'ioredis, auto-pipelining';
  host: string;
  port: number;
  replicas: number;
  accounts: number;
}

/** Gives a function that makes one transfer and gives its status. */
export type OpenBank = (job: SagaJob) => Promise<(id: string, transfer: Transfer) => Promise<string>>;

const CALLERS = 64;

const job: SagaJob = JSON.parse(process.argv[2] as string);
const library = job.client === 'slotwise' ? import('./saga-slotwise.js') : import('./saga-ioredis.js');
const opened = library.then(({ open }) => open(job));
const account = (): string => `balance:{${Math.floor(Math.random() * job.accounts)}}`;
let serial = 0;

process.on('message', async (seconds: number) => {
  const transfer = await opened;
  const call = (): Promise<string> =>
    transfer(`${process.pid}-${serial++}`, { from: account(), to: account(), amount: 1 });
  process.send?.(await measureRate({ call, plausible: (status) => status === 'done' }, CALLERS, seconds, 0));
});
process.on('disconnect', () => process.exit());
