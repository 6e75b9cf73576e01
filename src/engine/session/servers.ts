/** The ways in which a session's commands reach the servers. */

import { Call, type CallOptions, LARGE_BYTES, ownCall } from '../../cluster/call.js';
import type { Node } from '../../cluster/cluster.js';
import { dialectOf, plainView, type View, viewOf } from '../../cluster/settings.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { Frame, tooLarge } from '../../protocol/resp/frame.js';
import { array, integer, noString, OK } from '../../protocol/resp/replies.js';
import type { ReplyForm } from '../../protocol/resp/reply.js';
import { weightOf } from '../backlog.js';
import { execute } from '../execute.js';
import { MANY_SLOTS, prepare } from '../prepare.js';
import { RawScriptCall } from '../raw-script-call.js';
import { ScriptCall } from '../script-call.js';
import { split } from '../split.js';
import { frameOfFailure, unsupported } from './refusal.js';
import { ANY_SLOT, commandOf, HOME_SLOT, type Routed } from './routing.js';
import type { Session } from './session.js';

const TOO_MANY_BATCHES = unsupported('Very large batches fill the proxy. Send fewer keys at a time.').frame;

export function slotFor(session: Session, slot: number, harmless: boolean): number {
  const { routing, core } = session.host;
  if (!routing.clustered) return session.slot;
  if (slot !== ANY_SLOT) return slot;
  return harmless ? core.cluster.map.anySlot(session.view.dialect) : HOME_SLOT;
}

export function callOf(session: Session, routed: Routed, view = session.view, form?: 'report'): Call {
  if (routed.call !== undefined) return routed.call;
  const { info, argv, code, reads } = routed;
  const slot = slotFor(session, routed.slot, info.harmless);
  let bytes = 0;
  for (let i = 1; i < argv.length; i++) bytes += (argv[i] as Wire).length;
  const options: CallOptions = { form: form ?? 'frame', reads, large: bytes > LARGE_BYTES };
  if (code !== undefined) return new ScriptCall(argv, info, slot, view, undefined, options, code);
  const guarded = info.runsScript && session.host.routing.clustered;
  return new (guarded ? RawScriptCall : Call)(argv, info, slot, view, undefined, options);
}

/** The call for a command outside a transaction. The counts of a batch's parts are read, to be added up. */
export function callAlone(session: Session, routed: Routed): Call {
  const counts = routed.slot === MANY_SLOTS && routed.info.name !== 'mget';
  return callOf(session, routed, session.view, counts ? 'report' : undefined);
}

/** Sends what {@link callAlone} gave. `done` gets the client's reply, whatever happens. */
export function start(session: Session, routed: Routed, call: Call, done: (reply: Frame) => void): void {
  const { cluster, backlog } = session.host.core;
  const finish = (reply: Frame): void => done(restored(routed, reply, call));
  const fail = (failure: unknown): void => finish(frameOfFailure(failure));
  if (call.slot !== MANY_SLOTS) {
    call.reportTo(finish, fail);
    cluster.submit(call);
    return;
  }
  // The parts of a batch take many times the memory of its request.
  try {
    backlog.checkRoom();
  } catch {
    finish(TOO_MANY_BATCHES);
    return;
  }
  call.countIn(backlog, weightOf(call));
  const parts: Call[] | undefined = call.reads ? undefined : [];
  const finishParts = (reply: Frame): void => {
    for (const { carrier } of parts ?? []) session.replies.writes.note(carrier);
    finish(reply);
  };
  call.reportTo(
    (value: unknown) => finishParts(joined(call, value)),
    (failure) => finishParts(frameOfFailure(failure)),
  );
  split(cluster, call, parts);
}

export function restored({ restore }: Routed, reply: Frame, call: Call): Frame {
  try {
    return restore === undefined ? reply : restore(reply, call.carrier);
  } catch (failure) {
    return frameOfFailure(failure);
  }
}

/** The reply to a split batch. */
function joined({ view }: Call, value: unknown): Frame {
  if (value instanceof Frame) return value;
  const protocol = view.dialect?.protocol ?? 3;
  if (Array.isArray(value)) return array(value.map((item: Frame | null) => item ?? noString(protocol)));
  return typeof value === 'number' ? integer(value) : OK;
}

/** The client's reply to a command, which may be an error. */
export function send(session: Session, routed: Routed): Promise<Frame> {
  const call = callAlone(session, routed);
  const sending = (): Promise<Frame> =>
    new Promise((resolve) =>
      start(session, routed, call, (reply) => {
        if (!call.reads) session.replies.writes.note(call.carrier);
        resolve(reply);
      }),
    );
  return broadcasting(session, routed, call, sending);
}

/** Gives the reply of a call that may publish on the node of its keys only when no later message can overtake its own. */
export function broadcasting(
  { host }: Session,
  { broadcast }: Routed,
  call: Call,
  sending: () => Promise<Frame>,
): Promise<Frame> {
  if (broadcast === undefined || host.direct) return sending();
  return host.remote.prepare(broadcast).then(async () => {
    const reply = await sending();
    if (call.carrier !== undefined) await host.remote.crossed(call.carrier.node);
    return reply;
  });
}

/** For the reply to a read that the session has put together itself. */
export function withinLimit({ host }: Session, reply: Frame): Frame {
  const most = host.core.cluster.settings.largestFrame;
  return most !== undefined && reply.length > most ? tooLarge(most) : reply;
}

/** {@link send} for a command of the session's own, in the servers' names. */
export function ask(session: Session, argv: Wire[], slot = ANY_SLOT): Promise<Frame> {
  return send(session, { ...commandOf(argv), keys: [], slot });
}

export function askPrimaries(session: Session, argv: Wire[]): Promise<Frame[]> {
  const ranges = [...session.host.core.cluster.map.ranges().values()];
  return Promise.all(ranges.map(([range]) => ask(session, argv, range?.[0])));
}

/** Asks one node on a connection that no script keeps waiting. */
export function askAside(session: Session, node: Node, argv: Wire[], timeout = session.view.timeout): Promise<Frame> {
  const view = viewOf(plainView(timeout), { dialect: dialectOf(session.protocol, 0, true) });
  const call = ownCall(argv, { slot: 0, view }, undefined, 'frame');
  return session.host.core.cluster.askNode<Frame>(node, call).catch(frameOfFailure);
}

/** The view for replies that are read, and not passed on. */
export function readingView({ host, database, view }: Session): View {
  return viewOf(plainView(view.timeout), { dialect: dialectOf(3, host.serverDatabase(database)) });
}

/** Runs a command as the client would: split, or on every node that it concerns. Rejects with its error. */
export function run<T>(
  session: Session,
  argv: readonly Wire[],
  form: ReplyForm = 'report',
  view = readingView(session),
): Promise<T> {
  const { core } = session.host;
  const call = prepare(core, view, [String(argv[0]), ...argv.slice(1)], {
    form,
    convert: (reply) => reply,
  });
  const result = call.promise<T>();
  if (!call.reads) session.replies.writes.noteEverywhere();
  execute(core, call);
  return result;
}

/** Throws a reply that is an error. */
export function unlessError(reply: Frame): Frame {
  if (reply.isError) throw reply;
  return reply;
}
