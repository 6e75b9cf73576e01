/** Everything that slotwise publishes on `node:diagnostics_channel`. No event holds a stored value or a password. */
import { channel } from 'node:diagnostics_channel';
import { outsideCallers } from './context.js';
import type { SlotwiseError } from './errors.js';

/** One call by the application. The same object goes to `slotwise:command:start` and then to `slotwise:command:end`. */
export interface CommandEvent {
  /** In upper case: `GET`, `XINFO STREAM`, `PIPELINE`, `MULTI`. */
  readonly command: string;
  /** The first key, if there is one. */
  readonly key: string | undefined;
  /** The number of commands, for a pipeline or a transaction. */
  readonly batchSize: number | undefined;
  /** The primary of the call's slot, if it has just one slot. */
  readonly server: { readonly host: string; readonly port: number } | undefined;
  /** In milliseconds; set at the end. */
  duration?: number;
  /** Without its message, which a script may have filled with a value. */
  error?: Pick<SlotwiseError, 'name' | 'code' | 'outcome'>;
}

export interface DiagnosticEvents {
  'slotwise:command:start': CommandEvent;
  'slotwise:command:end': CommandEvent;
  /** A call that took over 100 ms, blocking commands aside. */
  'slotwise:slow': CommandEvent;
  'slotwise:redirect': {
    readonly kind: 'MOVED' | 'ASK';
    readonly slot: number;
    readonly from: string;
    readonly to: string;
  };
  'slotwise:topology': { readonly primaries: readonly string[]; readonly replicas: readonly string[] };
  'slotwise:connection': {
    readonly state: 'open' | 'closed';
    readonly address: string;
    readonly error?: SlotwiseError;
  };
  /** A subscription is back after a time in which it may have missed messages. */
  'slotwise:gap': { readonly channel: string; readonly duration: number };
  /** A command or a reply of over 200 KB. */
  'slotwise:large': {
    readonly direction: 'write' | 'read';
    readonly command: string;
    readonly key: string | undefined;
    readonly bytes: number;
  };
}

interface Channel<Event> {
  readonly hasSubscribers: boolean;
  publish(event: Event): void;
}

function open<Name extends keyof DiagnosticEvents>(name: Name): Channel<DiagnosticEvents[Name]> {
  return channel(name);
}

/** For events that arise on what all callers share, and so belong to no caller's context. */
function openShared<Name extends keyof DiagnosticEvents>(name: Name): Channel<DiagnosticEvents[Name]> {
  const opened = open(name);
  return {
    get hasSubscribers() {
      return opened.hasSubscribers;
    },
    publish: (event) => outsideCallers(() => opened.publish(event)),
  };
}

export const commandStartChannel = open('slotwise:command:start');
export const commandEndChannel = open('slotwise:command:end');
export const slowChannel = open('slotwise:slow');
export const redirectChannel = openShared('slotwise:redirect');
export const topologyChannel = openShared('slotwise:topology');
export const connectionChannel = openShared('slotwise:connection');
export const gapChannel = openShared('slotwise:gap');
export const largeChannel = openShared('slotwise:large');
