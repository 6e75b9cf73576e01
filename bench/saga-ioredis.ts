// A transfer written by hand, with a saga's guarantees and no more: a log that recovery could read, one result for an
// id, markers, not-after times, lifetimes only at the end, and WAIT where there are replicas. Retries and recovery
// itself are left out, since they cost nothing while all goes well.
import { once } from 'node:events';
import { Cluster } from 'ioredis';
import { slotOfName } from '../src/protocol/keys/slot.js';
import type { OpenBank } from './saga-worker.js';

const RETENTION = 86_400_000;

const SCRIPTS = {
  begin: `
    local old = redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET')
    if old then redis.call('SET', KEYS[1], old, 'KEEPTTL') else redis.call('SADD', KEYS[2], ARGV[2]) end
    return {redis.call('TIME')[1], old}`,
  move: `
    if tonumber(redis.call('TIME')[1]) > tonumber(ARGV[2]) then return 'late' end
    local answer = redis.call('GET', KEYS[2])
    if not answer then
      local balance = redis.call('GET', KEYS[1])
      answer = balance and balance + ARGV[1] >= 0 and 'done' or 'refused'
      if answer == 'done' then redis.call('INCRBY', KEYS[1], ARGV[1]) end
    end
    redis.call('SET', KEYS[2], answer, 'KEEPTTL')
    return answer`,
  finish: `
    local old = redis.call('GET', KEYS[1])
    if old then redis.call('SET', KEYS[1], old == ARGV[1] and ARGV[2] or old, 'KEEPTTL') end`,
  close: `
    redis.call('PEXPIRE', KEYS[1], ARGV[2], 'NX')
    redis.call('SREM', KEYS[2], ARGV[1])`,
};

type Scripts = Record<keyof typeof SCRIPTS, (...keysAndArgs: (string | number)[]) => Promise<unknown>>;

export const open: OpenBank = async ({ host, port, replicas, client }) => {
  const redis = new Cluster([{ host, port }], { enableAutoPipelining: client === 'ioredis, auto-pipelining' });
  await once(redis, 'ready');
  for (const [name, lua] of Object.entries(SCRIPTS)) {
    redis.defineCommand(name, { numberOfKeys: name === 'finish' ? 1 : 2, lua });
  }
  const scripts = redis as unknown as Scripts;
  const primaries = new Map(redis.nodes('master').map((node) => [`${node.options.host}:${node.options.port}`, node]));

  async function waitAfter<T>(key: string, write: Promise<T>): Promise<T> {
    const reply = await write;
    const primary = primaries.get(redis.slots[slotOfName(key)]?.[0] as string);
    if (!(await primary?.wait(1, 10_000))) throw new Error('No replica confirmed a write.');
    return reply;
  }
  const confirmed = <T>(key: string, write: Promise<T>): Promise<T> => (replicas ? waitAfter(key, write) : write);

  return async (id, transfer) => {
    const bucket = `transfers:{${slotOfName(id) % 256}}`;
    const [record, index, input] = [`${bucket}:${id}`, `${bucket}:open`, JSON.stringify(transfer)];
    const [time, old] = (await confirmed(record, scripts.begin(record, index, input, id))) as [string, string | null];
    if (old && old !== input) {
      if (!old.startsWith(input)) throw new Error('The id has another input.');
      return old.slice(input.length);
    }
    const markers: string[] = [];
    const move = async (account: string, step: string, amount: number): Promise<boolean> => {
      const marker = `${account}:${id}:${step}`;
      markers.push(marker);
      const answer = await confirmed(account, scripts.move(account, marker, amount, Number(time) + RETENTION / 2000));
      if (answer === 'late') throw new Error('The transfer is left to recovery.');
      return answer === 'done';
    };
    let status = 'undone';
    if (await move(transfer.from, 'debit', -transfer.amount)) {
      if (await move(transfer.to, 'credit', transfer.amount)) status = 'done';
      else await move(transfer.from, 'refund', transfer.amount);
    }
    await confirmed(record, scripts.finish(record, input, input + status));
    await Promise.all(markers.map((marker) => confirmed(marker, redis.pexpire(marker, RETENTION))));
    await scripts.close(record, index, id, RETENTION);
    return status;
  };
};
