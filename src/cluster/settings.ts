import type { Address } from '../transport/address.js';
import type { Credentials, DialOptions } from '../transport/dial.js';
import type { PoolOptions } from '../transport/pool.js';
import { EitherSignal, type Signal } from './signal.js';

/** Where to find the servers. */
export interface Target {
  /** Nodes of a cluster, a standalone server, or Sentinels. */
  readonly seeds: readonly Address[];
  /** Set if the seeds are Sentinels. The credentials are theirs, not the servers'. */
  readonly sentinel?: Credentials & { readonly name: string };
}

/** A client's options, checked and with their defaults. */
export interface Settings extends DialOptions {
  readonly target: Target;
  readonly timeout: number;
  readonly maxRedirects: number;
  readonly refreshPeriod: number;
  readonly pool: PoolOptions;
  readonly mapAddress: ((announced: Address) => Address | undefined) | undefined;
  readonly maxValueBytes: number | undefined;
  /** The oldest major version that will do. */
  readonly oldestVersion: number;
  /** How the user names Sentinels, for errors, if not as `connect` takes them. */
  readonly sentinelForm?: string;
}

/** What `with()` can change. All views have every field, so that the hot path sees one shape. */
export interface View {
  readonly timeout: number;
  readonly signal: Signal | undefined;
  readonly readFrom: 'primary' | 'replica';
  readonly binary: boolean;
  readonly replicas: number;
  /** Its calls are steps of a job, which a closing client still takes. */
  readonly ofJob: boolean;
  /** For a batch of several chunks: when the last chunk was answered. Its calls' time counts from then. */
  readonly progress: { at: number } | undefined;
}

export function viewOf(base: View, changes: Partial<View>): View {
  return {
    timeout: changes.timeout ?? base.timeout,
    signal:
      changes.signal && base.signal ? new EitherSignal(base.signal, changes.signal) : (changes.signal ?? base.signal),
    readFrom: changes.readFrom ?? base.readFrom,
    binary: changes.binary ?? base.binary,
    replicas: changes.replicas ?? base.replicas,
    ofJob: changes.ofJob ?? base.ofJob,
    progress: changes.progress ?? base.progress,
  };
}

export function plainView(timeout: number): View {
  return {
    timeout,
    signal: undefined,
    readFrom: 'primary',
    binary: false,
    replicas: 0,
    ofJob: false,
    progress: undefined,
  };
}
