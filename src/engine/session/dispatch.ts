/** Decides what becomes of one request, in the order in which a server looks at it. */
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { Frame } from '../../protocol/resp/frame.js';
import { error } from '../../protocol/resp/replies.js';
import { bytesOf } from '../../protocol/resp/text.js';
import { blockingOf } from '../blocking.js';
import { MANY_SLOTS } from '../prepare.js';
import { block } from './blocking.js';
import { emulate } from './emulate.js';
import { forecast } from './forecast.js';
import type { Handler } from './handler.js';
import { Refusal, UNSURE } from './refusal.js';
import { type Command, type Routed, wrongArity } from './routing.js';
import { routeOnServer, routeScript } from './scripts/commands.js';
import type { Outcome, Session } from './session.js';
import { abort, sendBetween } from './transaction.js';

const LONGEST_NAME = 128;
const BEFORE_AUTH = ['auth', 'hello', 'quit', 'reset'];
const WHILE_SUBSCRIBED = ['ping', 'quit', 'reset'];
const WITHOUT_SERVERS = ['multi', 'exec', 'discard', 'quit', 'reset'];
const NOAUTH = error('NOAUTH Authentication required.');

const cut = (argument: Wire | undefined, length = LONGEST_NAME): string => bytesOf(argument?.slice(0, length) ?? '');
const complaint = (bytes: string): Frame => error(Buffer.from(bytes, 'latin1'));

function unknownCommand([name, ...args]: Wire[]): Frame {
  let quoted = '';
  for (const argument of args) {
    if (quoted.length >= LONGEST_NAME) break;
    quoted += `'${cut(argument, LONGEST_NAME - quoted.length)}' `;
  }
  return complaint(`ERR unknown command '${cut(name)}', with args beginning with: ${quoted}`);
}

/** Throws, or rejects with, a `Refusal` or the `Frame` of an error. */
export function dispatch(session: Session, argv: Wire[]): Outcome {
  const failed = (failure: unknown): never => {
    // An error before a command is queued spoils its transaction.
    if (session.transaction !== undefined) session.transaction.spoiled = true;
    const info = session.lastCommand;
    if (failure instanceof Refusal && info !== undefined && session.host.future === undefined) {
      session.host.options.onRefusal(failure, session, [{ info, argv }]);
    }
    throw failure;
  };
  try {
    const outcome = identify(session, argv);
    return outcome instanceof Promise ? outcome.catch(failed) : outcome;
  } catch (failure) {
    return failed(failure);
  }
}

function identify(session: Session, argv: Wire[]): Outcome {
  const { core, options, routing } = session.host;
  const name = cut(argv[0]);
  // COMMAND INFO knows a subcommand as `client|setname`, but no server runs it by that name.
  const isName = !name.includes('|');
  const info = isName ? core.modules.known(name, argv[1]) : undefined;
  session.lastCommand = info;
  if (!session.authenticated && !BEFORE_AUTH.includes(info?.name ?? '')) throw NOAUTH;
  if (info !== undefined) return serve(session, { info, argv });
  if (!isName) throw unknownCommand(argv);
  const own = session.transaction === undefined ? options.ownCommand(session, argv) : undefined;
  if (own !== undefined) return own;
  // A module may have been loaded since the start.
  return core.modules.askAbout([name]).then((answered) => {
    const guessed = !answered && routing.transparent && session.transaction === undefined;
    const learned = guessed ? core.modules.infoOf([name]) : core.modules.known(name, argv[1]);
    if (learned === undefined) throw unknownCommand(argv);
    return serve(session, { info: learned, argv });
  });
}

function checkForm({ info, argv }: Command): void {
  if (info.container && argv.length > 1) {
    throw complaint(`ERR unknown subcommand '${cut(argv[1])}'. Try ${info.name.toUpperCase()} HELP.`);
  }
  if (info.arity > 0 ? argv.length !== info.arity : argv.length < -info.arity) throw wrongArity(info);
}

function checkContext(session: Session, { name, state }: CommandInfo): void {
  if (session.protocol === 3 || session.subscribed === undefined || session.host.direct) return;
  if (state === 'subscriptions' || WHILE_SUBSCRIBED.includes(name)) return;
  throw error(
    `ERR Can't execute '${name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context`,
  );
}

function checkServed({ host, transaction, database }: Session): void {
  if (host.gate === 'closed') throw UNSURE;
  if (!host.hasPlace(transaction?.database ?? database))
    host.routing.names.checkDatabase(transaction?.database ?? database);
}

function serve(session: Session, command: Command): Outcome {
  const { transaction } = session;
  const { routing } = session.host;
  if (command.info.name === 'exec' && command.argv.length > 1) return abort(session, wrongArity(command.info));
  checkForm(command);
  checkContext(session, command.info);
  const handler = session.host.handlerOf(command.info);
  handler?.check?.(session, command);
  if (handler?.local === undefined && !WITHOUT_SERVERS.includes(command.info.name)) checkServed(session);
  if (handler?.control !== undefined) return handler.control(session, command);
  const { local, steps, passes } = handler ?? {};
  const passing = passes === 'always' ? !routing.clustered : routing.transparent && passes !== undefined;
  if (transaction !== undefined) {
    if (handler !== undefined && !passing && (local ?? steps)) return transaction.defer(command, handler);
    const sent = handler?.queued?.(session, command) ?? command;
    return after(route(session, sent, transaction.database, handler), (to) => transaction.add(command, to));
  }
  forecast(session, [command]);
  const instead = handler?.unless?.(session, command);
  if (instead !== undefined) return instead;
  if (local !== undefined) return local(session, command);
  if (steps !== undefined && (!passing || passes === 'in-multi')) return session.alone(() => steps(session, command));
  return after(route(session, command, session.database, handler), (routed) => carryOut(session, command, routed));
}

function after(routed: Outcome, next: (routed: Routed | Frame) => Outcome): Outcome {
  return routed instanceof Promise ? routed.then(next) : next(routed);
}

function route(session: Session, command: Command, database: number, handler: Handler | undefined): Outcome {
  const { routing, direct } = session.host;
  if (!command.info.runsScript || direct) return routePlainly(session, command, database, handler);
  if (!routing.transparent) return routeScript(session, command, database);
  const hiding = routeOnServer(session, command, database);
  const orAsItIs = (routed: Routed | undefined): Routed | Frame =>
    routed === undefined ? routePlainly(session, command, database, handler) : restoring(session, routed, handler);
  return hiding instanceof Promise ? hiding.then(orAsItIs) : orAsItIs(hiding);
}

function routePlainly(
  session: Session,
  command: Command,
  database: number,
  handler: Handler | undefined,
): Routed | Frame {
  const { routing } = session.host;
  let routed: Routed;
  try {
    routed = routing.route(command, database);
  } catch (failure) {
    // A server would queue it, and complain only when it ran.
    if (failure instanceof Frame) return failure;
    throw failure;
  }
  return restoring(session, routed, handler);
}

function restoring(session: Session, routed: Routed, handler: Handler | undefined): Routed {
  const restore = handler?.restore;
  return restore === undefined
    ? routed
    : { ...routed, restore: (reply) => (reply.isError ? reply : restore(session, reply)) };
}

function carryOut(session: Session, { argv }: Command, routed: Routed | Frame): Outcome {
  if (routed instanceof Frame) return routed;
  if (routed.slot === MANY_SLOTS && routed.info.splitStep === 0) return session.alone(() => emulate(session, routed));
  if (routed.between !== undefined) return session.alone(() => sendBetween(session, routed));
  const blocking = routed.info.blocking ? blockingOf(routed) : undefined;
  return blocking === undefined ? routed : session.alone(() => block(session, argv, routed, blocking));
}
