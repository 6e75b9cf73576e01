export type { Batch } from './client/batch.js';
export type { Client } from './client/client.js';
export { connect } from './client/connect.js';
export type { NodeInfo } from './client/nodes.js';
export type { ConnectOptions, ConnectTarget, ViewOptions } from './client/options.js';
export type { ScanOptions } from './client/scans.js';
export type { WatchSession } from './client/session.js';
export type { Stats } from './client/stats.js';
export type { Subscription } from './client/subscribe.js';
export { bytes, type Codec, type JsonOptions, json, number, text } from './codecs/index.js';
export type { Argument, Queued } from './commands/group.js';
export type { StreamEntry } from './commands/stream-entries.js';
export type { CommandEvent, DiagnosticEvents } from './diagnostics.js';
export {
  AbortError,
  BatchError,
  type BatchResult,
  CodecError,
  ConnectionError,
  CrossSlotError,
  OrderError,
  type Outcome,
  ReplicationError,
  ReplyError,
  ScriptKeyError,
  SlotwiseError,
  TimeoutError,
  UsageError,
  ValueTooLargeError,
} from './errors.js';
export { defineKey, type FamilyOptions, type KeyFamily } from './keys/define-key.js';
export { type Key, type KeyKind, type KeyOf, type Plain, slotOf, type TypedKey } from './keys/typed-key.js';
export { analyzeScript, type LuaFinding, type ScriptAnalysis } from './lua/analyze.js';
export type { Gap, SubscribeOptions } from './operations/pubsub/topic.js';
export { type Library, library, type Script, script } from './operations/script.js';
export type { Reply } from './resp/reply.js';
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
