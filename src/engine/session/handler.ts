import type { Frame } from '../../protocol/resp/frame.js';
import type { Command } from './routing.js';
import type { Outcome, Session } from './session.js';

/** How a session serves one command. Each function may throw a `Refusal`, or the `Frame` of an error. */
export interface Handler {
  /** How it falls short of a server, for tools that can't send it. */
  readonly limit?: 'some-settings' | 'only-off' | 'own-clients';
  /** Runs at once, also within MULTI. */
  readonly control?: (session: Session, command: Command) => Outcome;
  /** Answers from what the session knows. Within MULTI it runs after EXEC. */
  readonly local?: (session: Session, command: Command) => Frame;
  /** Takes the place of `local` outside MULTI where it gives something. */
  readonly unless?: (session: Session, command: Command) => Outcome | undefined;
  /** Runs when all earlier requests have their replies, and later ones wait for it. */
  readonly steps?: (session: Session, command: Command) => Promise<Frame>;
  /** When a single server is simply sent the command, in place of `steps`. */
  readonly passes?: 'always' | 'without-plan' | 'in-multi';
  /** What that server is sent for it within MULTI. */
  readonly queued?: (session: Session, command: Command) => Command;
  /** Throws if it must not be sent in this form. */
  readonly check?: (session: Session, command: Command) => void;
  /** Makes the client's reply of the server's, where the command is simply sent. */
  readonly restore?: (session: Session, reply: Frame) => Frame;
}

/** By name, as in `config|get`. */
export type Handlers = Readonly<Record<string, Handler>>;
