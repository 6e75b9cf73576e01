/** The commands that concern every key of a database. Under a plan with databases, that is every key with one prefix. */

import { wordOf } from '../../protocol/commands/word.js';
import { globMatcher } from '../../protocol/keys/glob.js';
import { switchKeys } from '../../protocol/keys/reserved.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { array, bulk, integer, noString, OK } from '../../protocol/resp/replies.js';
import { KeyspaceScan } from '../scan/keyspace.js';
import type { Handler, Handlers } from './handler.js';
import { countOnCluster, countOwnKeys } from './key-count.js';
import { finishMoves } from './moves.js';
import { SYNTAX_ERROR } from './refusal.js';
import { type Command, commandOf } from './routing.js';
import { scanCluster } from './scan.js';
import { ask, readingView, run, unlessError, withinLimit } from './servers.js';
import type { Session } from './session.js';
import { checkSupported } from './unsupported.js';

const PAGE = 1000;
const RANDOM_TRIES = 8;

const hasDatabases = ({ host }: Session): boolean => host.routing.names.plan.databases.size > 0;

/** The servers' names for the keys of the session's database. */
async function* pages(session: Session): AsyncGenerator<Wire[]> {
  const { database, host } = session;
  const { names } = host.routing;
  const query = { glob: names.widen('*', database), type: undefined, count: PAGE };
  for await (const page of new KeyspaceScan(host.core, readingView(session), query).pages()) {
    yield page.filter((name) => names.toOld(name, database)?.database === database);
  }
}

async function keys(session: Session, { argv }: Command): Promise<Frame> {
  const { names } = session.host.routing;
  const glob = argv[1] as Wire;
  const found = await run<Wire[]>(session, ['KEYS', names.widen(glob, session.database)], 'names');
  const old = names.keysOf(session.database, found);
  return withinLimit(session, array(names.renames ? old.filter(globMatcher(glob)) : old));
}

async function countByScan(session: Session): Promise<number> {
  let count = 0;
  for await (const page of pages(session)) count += page.length;
  return count;
}

async function size(session: Session): Promise<Frame> {
  const counts = hasDatabases(session) ? null : await countOnCluster(session, 'keys');
  if (counts !== undefined) return integer(counts?.keys ?? (await countByScan(session)));
  const [all, own] = await Promise.all([run<number>(session, ['DBSIZE']), countOwnKeys(session, readingView(session))]);
  return integer(Math.max(0, all - own));
}

async function randomKey(session: Session): Promise<Frame> {
  const { database, host, protocol } = session;
  for (let tries = 0; tries < RANDOM_TRIES; tries++) {
    const name = await run<Wire | null>(session, ['RANDOMKEY'], 'names');
    if (name === null) return noString(protocol);
    const [key] = host.routing.names.keysOf(database, [name]);
    if (key !== undefined) return bulk(key);
  }
  for await (const page of pages(session)) {
    const key = host.routing.names.keysOf(database, page)[Math.floor(Math.random() * page.length)];
    if (key !== undefined) return bulk(key);
  }
  return noString(protocol);
}

async function flush(session: Session, { info, argv }: Command): Promise<Frame> {
  const options = argv.slice(1);
  if (options.length > 1 || options.some((option) => !/^a?sync$/.test(wordOf(option)))) throw SYNTAX_ERROR;
  if (session.host.routing.transparent) {
    unlessError(await ask(session, argv));
  } else if (info.name === 'flushdb' && hasDatabases(session)) {
    if (session.host.routing.clustered) await finishMoves(session);
    for await (const page of pages(session)) if (page.length > 0) await run(session, ['UNLINK', ...page]);
  } else {
    // All the application's databases are in one of the servers'.
    await session.host.scripts.keepingThem(() => run(session, ['FLUSHDB', ...options]));
  }
  await session.host.options.afterFlush();
  return OK;
}

/** Within MULTI it takes a script to leave out the record of a switch, which no script sees. */
const withoutRecord: Handler['queued'] = ({ host }, command) =>
  host.role === undefined ? command : commandOf(['EVAL', `return redis.call('${command.info.name}')`, '0']);

/** ARGV are the two databases, and then the records of switches, which must stay in database 0. */
const SWAP_BESIDE_RECORDS = `local reply, a, b = redis.pcall('SWAPDB', ARGV[1], ARGV[2]), ARGV[1], ARGV[2]
if reply.err or (a == '0') == (b == '0') then return reply end
for i = 3, #ARGV do
  redis.call('SELECT', 0) redis.pcall('DEL', ARGV[i])
  redis.call('SELECT', a == '0' and b or a) redis.pcall('MOVE', ARGV[i], 0)
end
return reply`;

function swapping({ host }: Session, command: Command): Command {
  if (host.role === undefined) return command;
  return commandOf(['EVAL', SWAP_BESIDE_RECORDS, '0', ...command.argv.slice(1), ...switchKeys(host.options.database)]);
}

export const KEYSPACE_HANDLERS: Handlers = {
  keys: { passes: 'always', steps: keys },
  scan: {
    passes: 'always',
    steps: async (session, command) => withinLimit(session, await scanCluster(session, command)),
  },
  dbsize: { passes: 'in-multi', steps: size, queued: withoutRecord },
  randomkey: { passes: 'in-multi', steps: randomKey, queued: withoutRecord },
  swapdb: {
    passes: 'in-multi',
    check: ({ host }, { info }) => checkSupported(info, host.routing),
    steps: (session, command) => ask(session, swapping(session, command).argv),
    queued: swapping,
  },
  flushdb: { passes: 'in-multi', steps: flush },
  flushall: { passes: 'in-multi', steps: flush },
};
