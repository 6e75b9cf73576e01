/**
 * The client. Start with {@link connect}; {@link Client} has the command methods.
 *
 * @module slotwise
 */
export type { CommandEvent, DiagnosticEvents } from './base/diagnostics.js';
export {
  AbortError,
  BatchError,
  type BatchResult,
  CodecError,
  type ConnectionCode,
  ConnectionError,
  CrossSlotError,
  OrderError,
  type Outcome,
  ReplicationError,
  ReplyError,
  type ScriptFinding,
  ScriptKeyError,
  SlotwiseError,
  TimeoutError,
  UsageError,
  ValueTooLargeError,
} from './base/errors.js';
export type { Batch, WatchSession } from './client/batch.js';
export type { Channels, Client, Listener, NodeInfo, Subscription } from './client/client.js';
export { connect, createClient } from './client/connect.js';
export type { Scan } from './client/items.js';
export type { ConnectOptions, ConnectTarget, SentinelTarget, ViewOptions } from './client/options.js';
export type { CollectionScanOptions, ScanOptions, TypedScanOptions } from './client/scans.js';
export type { SlotRange } from './cluster/layout.js';
export { defineKey, type FamilyOptions, type FieldsFamily, type KeyFamily } from './codecs/define-key.js';
export { type Fields, type FieldsKey, fields } from './codecs/fields.js';
export { bytes, type Codec, type JsonOptions, json, number, text } from './codecs/index.js';
export {
  type Encoded,
  type Key,
  type KeyKind,
  type KeyOf,
  type Plain,
  slotOf,
  type TypedKey,
} from './codecs/typed-key.js';
export type { ArGrepOptions, ArInfoOptions, ArLastItemsOptions, ArrayPredicate } from './commands/arrays.js';
export type { BitfieldOperation, BitfieldRead, BitOperation, BitUnit } from './commands/bitmaps.js';
export type { IncrExOptions } from './commands/counters.js';
export type { CountOption, ExpireOptions, GetExOptions, LimitOption } from './commands/flags.js';
export type {
  GeoAddOptions,
  GeoSearchOptions,
  GeoSearchStoreOptions,
  GeoUnit,
  Place,
  Position,
} from './commands/geo.js';
export type { Argument, Queued } from './commands/group.js';
export type { FieldExpiry, HSetExOptions } from './commands/hash-expiry.js';
export type { HRandFieldOptions } from './commands/hashes.js';
export type { CopyOptions, ReadOnlySortOptions, RestoreOptions, SortOptions } from './commands/keys.js';
export type { FlushOptions } from './commands/keyspace.js';
export type { LPosOptions, Side } from './commands/lists.js';
export type { ByScoreOptions, PageOption, RadiusOptions } from './commands/older-forms.js';
export type { LexBound, ScoreBound, ScoresOption } from './commands/scores.js';
export type { CombineOptions, ReadCombinedOptions } from './commands/sorted-set-algebra.js';
export type { Extreme } from './commands/sorted-set-pops.js';
export type { ZAddOptions, ZRangeOptions, ZRangeStoreOptions, ZRankOptions } from './commands/sorted-sets.js';
export type { ReferenceOptions, StreamEntry } from './commands/stream-entries.js';
export type {
  AutoClaimed,
  PendingEntry,
  PendingSummary,
  XAutoClaimOptions,
  XClaimOptions,
  XGroupCreateOptions,
  XGroupSetIdOptions,
  XNackOptions,
  XPendingOptions,
  XReadGroupOptions,
} from './commands/stream-groups.js';
export type {
  ConsumerInfo,
  FullStreamInfo,
  GroupInfo,
  StreamInfo,
  XInfoStreamOptions,
} from './commands/stream-info.js';
export type { XAddOptions, XCfgSetOptions, XReadOptions, XSetIdOptions, XTrimOptions } from './commands/streams.js';
export type { LcsMatches, LcsOptions, SetOptions, ValueCondition } from './commands/strings.js';
export type { Bit, Scalar } from './commands/types.js';
export type { VAddOptions, Vector, VSimOptions } from './commands/vector-sets.js';
export type { CacheOptions } from './engine/cache.js';
export type { Health, Stats } from './engine/engine.js';
export type { Gap, SubscribeOptions } from './engine/pubsub/topic.js';
export { type Library, library, type Script, type ScriptOptions, script } from './engine/script.js';
export type { LibraryFunction, LuaRule } from './lua/analysis.js';
export { analyzeScript, type LuaFinding, type ScriptAnalysis } from './lua/analyze.js';
export type { Id } from './protocol/keys/pattern.js';
export { ErrorReply, type Reply } from './protocol/resp/reply.js';
export {
  defineSaga,
  type Recovery,
  type RecoveryOptions,
  type Saga,
  SagaError,
  type SagaOptions,
  type SagaResult,
  type SagaStatus,
  type SagaStep,
  type Settlement,
} from './saga/define.js';
export type { SagaCode } from './saga/error.js';
export type { Refusal } from './saga/record.js';
export type { Address } from './transport/address.js';
export type { Credentials } from './transport/dial.js';
export type { PoolOptions } from './transport/pool.js';
