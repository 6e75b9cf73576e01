/** CLIENT, for the sessions of this instance. */
import { wordOf } from '../../protocol/commands/word.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { bulk, error, integer, noString, OK, verbatim } from '../../protocol/resp/replies.js';
import type { Handler, Handlers } from './handler.js';
import { integerOf, SYNTAX_ERROR, unsupported } from './refusal.js';
import type { Command } from './routing.js';
import type { Session } from './session.js';

const LONGEST_NAME = 1024;
const NO_ID = error('ERR client-id should be greater than 0');
const NO_REASON = error('ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR');

export function checkedName(name: Wire, what = 'Client names'): string {
  if (name.length > LONGEST_NAME) throw error(`ERR ${what} cannot be longer than ${LONGEST_NAME} characters.`);
  if (/[^!-~]/.test(`${name}`)) throw error(`ERR ${what} cannot contain spaces, newlines or special characters.`);
  return `${name}`;
}

const userOf = ({ host }: Session): string => host.options.login.username ?? 'default';
const typeOf = ({ subscribed }: Session): string => (subscribed === undefined ? 'normal' : 'pubsub');

/** A session has no socket, so it knows neither a descriptor nor buffers. Clients' parsers need those fields all the same. */
function lineOf(session: Session): string {
  const { peer, subscribed, transaction, watch, library } = session;
  const seconds = (since: number): number => Math.floor((Date.now() - since) / 1000);
  const fields = {
    id: session.id,
    addr: peer.address,
    laddr: peer.localAddress,
    fd: -1,
    name: session.name,
    age: seconds(session.openedAt),
    idle: seconds(session.activeAt),
    flags:
      `${subscribed ? 'P' : ''}${transaction ? 'x' : ''}${session.blocked ? 'b' : ''}${watch?.broken ? 'd' : ''}` ||
      'N',
    db: session.database,
    sub: subscribed?.count('SUBSCRIBE') ?? 0,
    psub: subscribed?.count('PSUBSCRIBE') ?? 0,
    ssub: subscribed?.count('SSUBSCRIBE') ?? 0,
    multi: transaction?.members.length ?? -1,
    watch: watch?.keys.length ?? 0,
    qbuf: 0,
    'qbuf-free': 0,
    'argv-mem': session.bytes - (transaction?.bytes ?? 0) - (watch?.bytes ?? 0) - (subscribed?.bytes ?? 0),
    'multi-mem': transaction?.bytes ?? 0,
    rbs: 0,
    rbp: 0,
    obl: 0,
    oll: 0,
    omem: 0,
    'tot-mem': session.bytes,
    events: 'r',
    cmd: session.lastCommand?.name ?? 'NULL',
    user: userOf(session),
    redir: -1,
    resp: session.protocol,
    'lib-name': library.name,
    'lib-ver': library.version,
  };
  const pairs = Object.entries(fields).map(([field, value]) => `${field}=${value}`);
  return `${pairs.join(' ')}\n`;
}

/** An argument that must be one of some words. */
function oneOf<T extends string>(argument: Wire | undefined, words: readonly T[], complaint = SYNTAX_ERROR): T {
  const word = wordOf(argument) as T;
  if (!words.includes(word)) throw complaint;
  return word;
}

/** For a complaint about an argument. */
const quoted = (argument: Wire | undefined): string => `'${argument?.slice(0, LONGEST_NAME)}'`;

function isOfType(type: Wire | undefined): (session: Session) => boolean {
  const types = ['normal', 'pubsub', 'master', 'replica', 'slave'];
  const word = oneOf(type, types, error(`ERR Unknown client type ${quoted(type)}`));
  return (session) => typeOf(session) === word;
}

function list(session: Session, { argv }: Command): Frame {
  const option = wordOf(argv[2]);
  const ids = new Set(option === 'id' ? argv.slice(3).map((id) => integerOf(id, error('ERR Invalid client ID'))) : []);
  const ofType = option === 'type' && argv.length === 4 ? isOfType(argv[3]) : undefined;
  if (argv.length > 2 && ofType === undefined && ids.size === 0) throw SYNTAX_ERROR;
  const listed = [...session.host.sessions].filter((other) => ofType?.(other) ?? (ids.size === 0 || ids.has(other.id)));
  return verbatim(session.protocol, listed.map(lineOf).join(''));
}

function filterOf(asking: Session, option: string, value: Wire): (session: Session) => boolean {
  if (option === 'addr') return ({ peer }) => peer.address === `${value}`;
  if (option === 'laddr') return ({ peer }) => peer.localAddress === `${value}`;
  if (option === 'type') return isOfType(value);
  if (option === 'skipme') return oneOf(value, ['yes', 'no']) === 'no' ? () => true : (session) => session !== asking;
  if (option === 'user') {
    if (!['default', userOf(asking)].includes(`${value}`)) throw error(`ERR No such user ${quoted(value)}`);
    return (session) => userOf(session) === `${value}`;
  }
  if (option !== 'id') throw SYNTAX_ERROR;
  const wanted = integerOf(value, NO_ID);
  if (wanted < 1) throw NO_ID;
  return ({ id }) => id === wanted;
}

function kill(session: Session, { argv }: Command): Frame {
  const byAddress = argv.length === 3;
  const pairs = byAddress ? ['addr', argv[2] as Wire] : ['skipme', 'yes', ...argv.slice(2)];
  // Of an option that is given twice, the last counts.
  const byOption = new Map<string, (other: Session) => boolean>();
  for (let at = 0; at < pairs.length; at += 2) {
    const [option, value] = [wordOf(pairs[at]), pairs[at + 1]];
    if (value === undefined) throw SYNTAX_ERROR;
    byOption.set(option, filterOf(session, option, value));
  }
  const filters = [...byOption.values()];
  const chosen = [...session.host.sessions].filter((other) => filters.every((filter) => filter(other)));
  for (const other of chosen) {
    other.leave();
    other.end();
  }
  if (byAddress && chosen.length === 0) throw error('ERR No such client');
  return byAddress ? OK : integer(chosen.length);
}

function unblock({ host }: Session, { argv }: Command): Frame {
  if (argv.length > 4) {
    throw error(`ERR unknown subcommand or wrong number of arguments for ${quoted(argv[1])}. Try CLIENT HELP.`);
  }
  const reason = oneOf(argv[3] ?? 'timeout', ['timeout', 'error'], NO_REASON);
  const id = integerOf(argv[2]);
  const blocked = [...host.sessions].find((other) => other.id === id)?.blocked;
  blocked?.abort(reason);
  return integer(blocked === undefined ? 0 : 1);
}

function setInfo(session: Session, { argv }: Command): Frame {
  const option = oneOf(argv[2], ['lib-name', 'lib-ver'], error(`ERR Unrecognized option ${quoted(argv[2])}`));
  session.library[option === 'lib-name' ? 'name' : 'version'] = checkedName(argv[3] as Wire, option);
  return OK;
}

function reply(session: Session, { argv }: Command): Frame {
  const mode = oneOf(argv[2], ['on', 'off', 'skip']);
  if (mode !== 'skip' || session.replyMode !== 'off') session.replyMode = mode;
  return OK;
}

/** For a mode that the proxy can't turn on. Only tracking takes options, which mean nothing with OFF. */
function onlyOff(reason: string): Handler {
  return {
    limit: 'only-off',
    local(_, { argv }) {
      if (oneOf(argv[2], ['on', 'off']) === 'on') throw unsupported(reason);
      for (let at = 3; at < argv.length; at++) {
        const option = oneOf(argv[at], ['redirect', 'prefix', 'bcast', 'optin', 'optout', 'noloop']);
        if ((option === 'redirect' || option === 'prefix') && ++at === argv.length) throw SYNTAX_ERROR;
      }
      return OK;
    },
  };
}

export const CLIENT_HANDLERS: Handlers = {
  'client|id': { limit: 'own-clients', local: ({ id }) => integer(id) },
  'client|getname': { local: ({ name, protocol }) => (name === '' ? noString(protocol) : bulk(name)) },
  'client|setname': {
    local(session, { argv }) {
      session.name = checkedName(argv[2] as Wire);
      return OK;
    },
  },
  'client|setinfo': { local: setInfo },
  'client|info': { local: (session) => verbatim(session.protocol, lineOf(session)) },
  'client|list': { limit: 'own-clients', local: list },
  'client|kill': { limit: 'own-clients', local: kill },
  'client|unblock': { limit: 'own-clients', local: unblock },
  'client|reply': { local: reply },
  'client|getredir': { local: () => integer(-1) },
  // The proxy sends no redirects, and evicts no client for the servers' memory.
  'client|capa': { local: () => OK },
  'client|no-evict': {
    local(_, { argv }) {
      oneOf(argv[2], ['on', 'off']);
      return OK;
    },
  },
  'client|no-touch': onlyOff("CLIENT NO-TOUCH would change a connection that the proxy's clients share."),
  'client|tracking': onlyOff("The proxy doesn't track keys for client-side caching. Turn that off in the client."),
};
