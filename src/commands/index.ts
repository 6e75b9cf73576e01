import { ArrayCommands } from './arrays.js';
import { BitmapCommands } from './bitmaps.js';
import { CounterCommands } from './counters.js';
import { GeoCommands } from './geo.js';
import type { Mode } from './group.js';
import { HashExpiryCommands } from './hash-expiry.js';
import { HashCommands } from './hashes.js';
import { HyperLogLogCommands } from './hyperloglog.js';
import { KeyCommands } from './keys.js';
import { KeyspaceCommands } from './keyspace.js';
import { ListCommands } from './lists.js';
import { OlderCommands } from './older-forms.js';
import { PublishCommands } from './publish.js';
import { SetCommands } from './sets.js';
import { SortedSetAlgebraCommands } from './sorted-set-algebra.js';
import { SortedSetPopCommands } from './sorted-set-pops.js';
import { SortedSetCommands } from './sorted-sets.js';
import { StreamGroupCommands } from './stream-groups.js';
import { StreamInfoCommands } from './stream-info.js';
import { StreamCommands } from './streams.js';
import { StringCommands } from './strings.js';
import { VectorSetCommands } from './vector-sets.js';

/** Every typed command method. */
export interface Commands<M extends Mode>
  extends ArrayCommands<M>,
    BitmapCommands<M>,
    CounterCommands<M>,
    GeoCommands<M>,
    HashExpiryCommands<M>,
    HashCommands<M>,
    HyperLogLogCommands<M>,
    KeyCommands<M>,
    KeyspaceCommands<M>,
    ListCommands<M>,
    OlderCommands<M>,
    PublishCommands<M>,
    SetCommands<M>,
    SortedSetAlgebraCommands<M>,
    SortedSetPopCommands<M>,
    SortedSetCommands<M>,
    StreamGroupCommands<M>,
    StreamInfoCommands<M>,
    StreamCommands<M>,
    StringCommands<M>,
    VectorSetCommands<M> {}

/**
 * The classes whose methods make up {@link Commands}. No method has a rest or default parameter, so its `length` is
 * the most arguments that it takes. Whoever installs it must refuse more with `tooManyArguments`, or
 * `del('a', 'b')` would silently drop a key.
 */
export const COMMAND_GROUPS = [
  ArrayCommands,
  BitmapCommands,
  CounterCommands,
  GeoCommands,
  HashExpiryCommands,
  HashCommands,
  HyperLogLogCommands,
  KeyCommands,
  KeyspaceCommands,
  ListCommands,
  OlderCommands,
  PublishCommands,
  SetCommands,
  SortedSetAlgebraCommands,
  SortedSetPopCommands,
  SortedSetCommands,
  StreamGroupCommands,
  StreamInfoCommands,
  StreamCommands,
  StringCommands,
  VectorSetCommands,
] as const;
