/** INFO and CONFIG, as one server would give them. */
import { plainView } from '../../cluster/settings.js';
import { wordOf } from '../../protocol/commands/word.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { aggregate, integer, OK, verbatim } from '../../protocol/resp/replies.js';
import { EVENTS } from './event-setting.js';
import type { Handler, Handlers } from './handler.js';
import { type KeyCounts, mergeInfo } from './info.js';
import { countOnCluster, countOwnKeys } from './key-count.js';
import { type Refusal, unsupported } from './refusal.js';
import { type Command, commandOf, wrongArity } from './routing.js';
import { askPrimaries, run, unlessError } from './servers.js';
import type { Session } from './session.js';

/** They change how values are packed, what is logged or announced, or when a slow script is reported, and nothing else. */
const HARMLESS_SETTING = new RegExp(
  `^(${[
    EVENTS,
    '(hash|list|set|zset)-max-(listpack|ziplist|intset)-(entries|value|size)',
    'list-compress-depth|stream-node-max-(bytes|entries)|hll-sparse-max-bytes|lazyfree-lazy-[a-z-]+',
    'slowlog-(log-slower-than|max-len)|latency-(monitor-threshold|tracking)|lua-time-limit|busy-reply-threshold',
  ].join('|')})$`,
);
const SECRET_SETTING = /pass|auth$|^(master|primary)user$/;
const MOST_SETTINGS = 100;

type Setting = [name: Wire, value: Wire];

function settingsOf({ info, argv }: Command): Setting[] {
  if (argv.length % 2 === 1) throw wrongArity(info);
  return argv.flatMap((name, at): Setting[] => (at > 1 && at % 2 === 0 ? [[name, argv[at + 1] as Wire]] : []));
}

const isHarmless = ([name]: Setting): boolean => HARMLESS_SETTING.test(wordOf(name));

function refusalOf([name]: Setting): Refusal {
  return unsupported(`The proxy doesn't change '${wordOf(name)}', since that could harm the servers. Set it there.`);
}

/** Any setting but a password may be set to what it is already. */
async function checkUnchanged(session: Session, setting: Setting): Promise<void> {
  const [name, value] = setting;
  if (SECRET_SETTING.test(wordOf(name))) throw refusalOf(setting);
  for (const reply of await askPrimaries(session, ['CONFIG', 'GET', name])) {
    const [found, present] = unlessError(reply).items();
    if (found?.text() !== wordOf(name) || present?.text() !== `${value}`) throw refusalOf(setting);
  }
}

/** A switch carries them over. It does so for keyspace events whoever has set them. */
function noteSettings({ host }: Session, settings: readonly Setting[]): void {
  const { changedSettings } = host.roster;
  for (const [name] of settings) {
    if (wordOf(name) !== EVENTS && changedSettings.size < MOST_SETTINGS) changedSettings.add(wordOf(name));
  }
}

async function setSettings(session: Session, command: Command): Promise<Frame> {
  const settings = settingsOf(command);
  for (const setting of settings) if (!isHarmless(setting)) await checkUnchanged(session, setting);
  const harmless = settings.filter(isHarmless);
  if (harmless.length > 0) await run(session, ['CONFIG', 'SET', ...harmless.flat()], 'frame');
  noteSettings(session, harmless);
  const events = harmless.find(([name]) => wordOf(name) === EVENTS);
  if (events !== undefined) await session.host.eventSetting.remember(`${events[1]}`);
  return OK;
}

function checkQueued(session: Session, command: Command): void {
  const { transaction } = session;
  const harmful = transaction && settingsOf(command).find((setting) => !isHarmless(setting));
  if (harmful !== undefined) throw refusalOf(harmful);
  if (transaction !== undefined) noteSettings(session, settingsOf(command));
}

function shownSettings({ host: { routing } }: Session, reply: Frame): Frame {
  const own: Record<string, string | undefined> = routing.transparent
    ? {}
    : { 'cluster-enabled': 'no', databases: `${Math.max(...routing.names.databases) + 1}` };
  const items = reply.items();
  const shown = items.flatMap((name, at): (Frame | Wire)[] =>
    at % 2 === 1 || SECRET_SETTING.test(name.text()) ? [] : [name, own[name.text()] ?? (items[at + 1] as Frame)],
  );
  return aggregate(reply.type, shown);
}

/** With `counts` as null, the keys could not be counted. */
export function infoOf(session: Session, replies: readonly Frame[], counts: KeyCounts | null = { less: 0 }): Frame {
  const { peer, host } = session;
  const isAlone = host.direct || (host.routing.transparent && host.role === undefined && host.shared.isEmpty);
  const own: Record<string, string> = host.direct
    ? { redis_mode: 'cluster', server_mode: 'cluster', cluster_enabled: '1' }
    : { tcp_port: peer.localAddress.replace(/.*:/, ''), connected_clients: `${host.sessions.size}` };
  return verbatim(
    replies[0]?.type === '=' ? 3 : 2,
    mergeInfo(
      replies.map((reply) => unlessError(reply).text()),
      own,
      counts ?? { less: 0 },
      counts === null || host.routing.names.plan.databases.size > 0 ? 'databases' : isAlone ? 'none' : 'own',
    ),
  );
}

async function keyCounts(session: Session): Promise<KeyCounts | null> {
  const counts = await countOnCluster(session, 'expires');
  if (counts !== undefined) return counts;
  return { less: await countOwnKeys(session, plainView(session.view.timeout)) };
}

async function info(session: Session, { argv }: Command): Promise<Frame> {
  const replies = await askPrimaries(session, argv);
  const has = (text: string): boolean => replies.some((reply) => reply.whole().includes(text));
  if (!has('\ndb0:') || session.host.routing.names.plan.databases.size > 0) return infoOf(session, replies);
  // A server that is loading answers INFO, and nothing else.
  return infoOf(session, replies, has('\nloading:1') ? null : await keyCounts(session).catch(() => null));
}

/** Within MULTI it takes a script to leave out the records of switches, which no script sees. Its SELECT ends with it. */
const INFO_WITHOUT_RECORDS = "redis.pcall('SELECT', 0) return redis.call('INFO', unpack(ARGV))";

const everywhere: Handler = {
  passes: 'always',
  async steps(session, { argv }) {
    const reply = await run(session, argv);
    return typeof reply === 'number' ? integer(reply) : OK;
  },
};

export const SERVER_HANDLERS: Handlers = {
  info: {
    passes: 'in-multi',
    steps: info,
    queued: ({ host }, command) =>
      host.role === undefined ? command : commandOf(['EVAL', INFO_WITHOUT_RECORDS, '0', ...command.argv.slice(1)]),
    restore: (session, reply) => infoOf(session, [verbatim(session.protocol, reply.text())]),
  },
  'config|get': { restore: shownSettings },
  'config|set': { limit: 'some-settings', passes: 'in-multi', check: checkQueued, steps: setSettings },
  'config|resetstat': everywhere,
  'slowlog|reset': everywhere,
};
