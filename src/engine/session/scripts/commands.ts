/** EVAL and its kin, SCRIPT and FUNCTION. */

import { wordOf } from '../../../protocol/commands/word.js';
import { switchKeys } from '../../../protocol/keys/reserved.js';
import type { Wire } from '../../../protocol/resp/encoder.js';
import { Frame } from '../../../protocol/resp/frame.js';
import { array, error, OK } from '../../../protocol/resp/replies.js';
import type { Handlers } from '../handler.js';
import { Refusal } from '../refusal.js';
import type { Command, Routed } from '../routing.js';
import { ask, askAside, run } from '../servers.js';
import type { Session } from '../session.js';
import type { KnownScript } from './known-script.js';
import { partsOf } from './policy.js';

/** How old a library's text may be where it is only judged. Where it is run in the function's place, it is read each time. */
const LIBRARY_AGE = 250;
/** The same in front of a single server, which runs the function itself whatever the text says. */
export const OLD_LIBRARY_AGE = 10_000;
const NOSCRIPT = error('NOSCRIPT No matching script. Please use EVAL.');
const NO_FUNCTION = error('ERR Function not found');

/** The text of the script or library that a command runs, if it is at hand. */
export function scriptAtHand({ host: { scripts } }: Session, { info, argv }: Command): KnownScript | undefined {
  const subject = argv[1] as Wire;
  if (info.name.startsWith('fcall')) return scripts.libraryOf(String(subject));
  return info.name.startsWith('evalsha') ? scripts.withSha(wordOf(subject)) : scripts.withSource(subject);
}

/** Undefined if the call can be judged at once. */
export function studying(
  { host }: Session,
  command: Command,
  script: KnownScript | undefined,
): Promise<void> | undefined {
  const { studyAside } = host.options;
  return studyAside && script?.studying(() => partsOf(command).args, studyAside);
}

/** A `Frame` says that there is no such script, which doesn't spoil a transaction. */
export function routeScript(session: Session, command: Command, database: number): Routed | Promise<Routed | Frame> {
  const { scripts, policy, routing } = session.host;
  const isFunction = command.info.name.startsWith('fcall');
  const script = isFunction
    ? scripts.libraryOf(String(command.argv[1]), routing.names.renames ? 0 : LIBRARY_AGE)
    : scriptAtHand(session, command);
  if (script !== undefined && (isFunction || scripts.isShared(script))) {
    const slow = studying(session, command, script);
    if (slow !== undefined)
      return slow.then(() =>
        isFunction ? routeScript(session, command, database) : policy.route(command, database, script),
      );
    const routed = policy.route(command, database, script);
    if (!isFunction || routed.code === undefined) return routed;
  }
  return find(session, command, script).then(async (found) => {
    if (found instanceof Frame) return found;
    await studying(session, command, found);
    if (found !== undefined) return policy.route(command, database, found);
    // The servers may have it from a client of their own, and give no text back. Any other is asked for, to be checked.
    if (!routing.names.renames && policy.trustsByName(String(command.argv[1]))) return routing.route(command, database);
    return isFunction ? NO_FUNCTION : NOSCRIPT;
  });
}

function unlessRefused<T>(outcome: T | Refusal): T {
  if (outcome instanceof Refusal) throw outcome;
  return outcome;
}

/**
 * For a single server, where the old side of a switch hides its record. Undefined if the command is to be sent as it is.
 * The call waits for its analysis even without a switch, so that no client can pile up scripts for the forecast.
 */
export function routeOnServer(
  session: Session,
  command: Command,
  database: number,
  script = scriptAtHand(session, command),
): Routed | undefined | Promise<Routed | undefined> {
  const { scripts, policy, options, role } = session.host;
  const slow = studying(session, command, script);
  const again = (): ReturnType<typeof routeOnServer> => routeOnServer(session, command, database, script);
  if (slow !== undefined) return slow.then(again, () => undefined);
  if (role === undefined) return undefined;
  const hide = (known: KnownScript | undefined): Routed | Refusal | undefined =>
    known && policy.hiding(command, database, known, switchKeys(options.database));
  const { name } = command.info;
  if (name.startsWith('fcall')) {
    const library = scripts.libraryOf(String(command.argv[1]), OLD_LIBRARY_AGE);
    if (library !== undefined && hide(library) === undefined) return undefined;
    const afresh = async (): Promise<Routed | Refusal | undefined> => {
      const present = scriptAtHand(session, command);
      await studying(session, command, present);
      return hide(present);
    };
    return scripts
      .readFunctions()
      .then(afresh)
      .catch(() => undefined)
      .then(unlessRefused);
  }
  const routed = unlessRefused(hide(script));
  if (script === undefined || routed === undefined || name.startsWith('evalsha')) return routed;
  // EVAL leaves the script itself on the server, where other instances' EVALSHA finds it.
  return ask(session, ['SCRIPT', 'LOAD', script.source]).then((reply) => (reply.isError ? undefined : routed));
}

async function find(session: Session, command: Command, given?: KnownScript): Promise<KnownScript | Frame | undefined> {
  const { scripts } = session.host;
  const { info, argv } = command;
  if (info.name.startsWith('fcall')) return scripts.readFunctions().then(() => scriptAtHand(session, command));
  if (info.name.startsWith('evalsha')) return scripts.fetch(wordOf(argv[1]));
  const script = given as KnownScript;
  await studying(session, command, script);
  const doubtful =
    script.text.startsWith('#!') || script.analysisFor([]).findings.some(({ rule }) => rule === 'syntax-error');
  const complaint = doubtful ? await ask(session, ['SCRIPT', 'LOAD', script.source]) : undefined;
  if (complaint?.isError) return complaint;
  await scripts.tryToShare(script);
  return script;
}

function changeFunctions(session: Session, { argv }: Command): Promise<Frame> {
  return run<Frame>(session, argv, 'frame').finally(() => session.host.scripts.forgetFunctions());
}

/** Each primary's reply, from a connection that no script keeps waiting. */
async function firstOf(session: Session, argv: Wire[], counts: (reply: Frame) => boolean): Promise<Frame> {
  const replies = await Promise.all(
    session.host.core.cluster.map.primaries().map((node) => askAside(session, node, argv)),
  );
  return replies.find(counts) ?? (replies[0] as Frame);
}

const kill = {
  steps: (session: Session, { argv }: Command) =>
    firstOf(session, argv, (reply) => !reply.text().startsWith('NOTBUSY')),
};

export const SCRIPT_HANDLERS: Handlers = {
  'script|load': {
    passes: 'in-multi',
    async steps(session, { argv }) {
      const { scripts, routing } = session.host;
      const reply = await ask(session, argv);
      if (reply.isError) return reply;
      const script = scripts.withSource(argv[2] as Wire);
      script.calledBySha = true;
      if (!routing.transparent) await scripts.share(script, true);
      return reply;
    },
  },
  'script|exists': {
    passes: 'without-plan',
    async steps({ host: { scripts } }, { argv }) {
      const found = await Promise.all(argv.slice(2).map((sha) => scripts.fetch(wordOf(sha))));
      return array(found.map((script) => Number(script !== undefined)));
    },
  },
  'script|flush': {
    passes: 'without-plan',
    async steps(session, { argv }) {
      await run(session, argv, 'frame');
      await session.host.scripts.flush();
      return OK;
    },
  },
  'script|kill': kill,
  'function|kill': kill,
  'function|stats': { steps: (session, { argv }) => firstOf(session, argv, (reply) => !reply.items()[1]?.isNil) },
  'function|load': { passes: 'without-plan', steps: changeFunctions },
  'function|delete': { passes: 'without-plan', steps: changeFunctions },
  'function|flush': { passes: 'without-plan', steps: changeFunctions },
  'function|restore': { passes: 'without-plan', steps: changeFunctions },
};
