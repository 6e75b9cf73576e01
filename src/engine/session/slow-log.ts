/** The primaries' slow logs as one, in the application's names, and without the proxy's own work. */
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { keyPositions } from '../../protocol/commands/key-positions.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import { isReserved, RESERVED_START } from '../../protocol/keys/reserved.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { array, bulk, integer } from '../../protocol/resp/replies.js';
import { bytesOf } from '../../protocol/resp/text.js';
import type { Handler, Handlers } from './handler.js';
import type { Host } from './host.js';
import { type Command, commandOf } from './routing.js';
import { askPrimaries, unlessError } from './servers.js';
import type { Session } from './session.js';
import { isOfACluster } from './unsupported.js';

const ALL = commandOf(['SLOWLOG', 'GET', '-1']);
const USUAL_COUNT = 10;
/** Where an entry has them. */
const [TIME, WORDS, CLIENT_NAME] = [1, 3, 5];

/** Also within a list of names, or a script. */
function mentionsOwnKey(word: Wire): boolean {
  const [, ...rests] = bytesOf(word).split(RESERVED_START);
  return rests.some((rest) => isReserved(RESERVED_START + rest));
}

/** The proxy sends these by itself, and passes none on from a client. */
const isNeverPassedOn = (info: CommandInfo): boolean =>
  isOfACluster(info) || /^(hello|auth|client\|.*)$/.test(info.name);

/** A name that the log has cut short may have no way back, and stays as it is. */
function withOldKeys({ routing: { names } }: Host, { info, argv }: Command): Wire[] {
  const keys = new Set(keyPositions(info, argv));
  const toOld = (name: Wire): Wire =>
    info.keySpecs[0]?.notKey ? names.toOldChannel(name) : (names.toOld(name, 0)?.key ?? name);
  return argv.map((word, at) => (keys.has(at) ? toOld(word) : word));
}

function shownEntries({ host }: Session, reply: Frame): Frame[] {
  if (host.direct) return reply.items();
  return reply.items().flatMap((entry) => {
    const fields = entry.items();
    const argv = (fields[WORDS] as Frame).items().map((word) => word.content());
    const info = lookupCommand(`${argv[0]}`, argv[1]);
    if (argv.some(mentionsOwnKey) || (info !== undefined && isNeverPassedOn(info))) return [];
    if (info !== undefined) fields[WORDS] = array(withOldKeys(host, { info, argv }));
    if (isReserved(fields[CLIENT_NAME]?.content() ?? '')) fields[CLIENT_NAME] = bulk('');
    return array(fields);
  });
}

/** The newest first. */
async function entriesOf(session: Session, argv: Wire[]): Promise<Frame[]> {
  const entries = (await askPrimaries(session, argv)).flatMap((reply) => shownEntries(session, unlessError(reply)));
  const timeOf = (entry: Frame): number => Number(entry.items()[TIME]?.text());
  return entries.sort((a, b) => timeOf(b) - timeOf(a));
}

async function get(session: Session, { argv }: Command): Promise<Frame> {
  const count = `${argv[2] ?? USUAL_COUNT}`;
  // With any other arguments, the servers give all they have or their complaint.
  if (argv.length > 3 || !/^[1-9]\d{0,17}$/.test(count)) return array(await entriesOf(session, argv));
  return array((await entriesOf(session, ALL.argv)).slice(0, Number(count)));
}

/** Only within MULTI is a single server simply sent the command. */
function reading(steps: NonNullable<Handler['steps']>): Handler {
  return { passes: 'always', steps, unless: (session, command) => session.alone(() => steps(session, command)) };
}

export const SLOW_LOG_HANDLERS: Handlers = {
  'slowlog|get': { ...reading(get), restore: (session, reply) => array(shownEntries(session, reply)) },
  'slowlog|len': {
    ...reading(async (session) => integer((await entriesOf(session, ALL.argv)).length)),
    queued: () => ALL,
    restore: (session, reply) => integer(shownEntries(session, reply).length),
  },
};
