import { getOrCreate } from '../../../base/maps.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import type { Env, Frame } from '../evaluate/env.js';
import { variesIn } from '../evaluate/identity.js';
import { fixedLength, listOf, regionsSince } from '../evaluate/lists.js';
import { isSlotGroup } from '../evaluate/slot-groups.js';
import { type Call, type Item, type TracedValue, text } from '../evaluate/values.js';
import { onlyWaitsFor } from '../evaluate/waiting.js';
import { contains, type SourceFile, type Span, spanId, textOf } from '../files/source-file.js';
import type { Api, BatchKind, FactKind, Gap, GapKind, Model, Operation, ScriptUse } from '../model.js';
import { sharing } from '../slots.js';
import type { FunctionDecl } from '../syntax/tree.js';
import { circumstancesOf, type SeenFact, withAlternatives } from './alternatives.js';
import { loneKeyGuess, loopGuess, nodeGuess, slotGuess, takesMany } from './guesses.js';
import { scriptSourceOf } from './inputs.js';
import { argumentsAsKeys } from './java-script-arguments.js';
import { describeKey, isParameterOf } from './keys.js';
import { isOfOnePage } from './scan-pages.js';

/** A function this short is only a wrapper of its Redis call, so a loop over it is a loop over the call. */
const THIN_WRAPPER_LENGTH = 450;
const MAX_BATCH_KEYS = 64;
/** Commands that are meant to wait. */
const WAITS = /^(b[lrz]|xread|watch|lock|tryLock|unlock|isLocked|isHeld)/;

interface RecordedBatch {
  kind: BatchKind;
  readonly keys: Item[];
  readonly opened: Call;
  closed?: boolean;
  /** It has a command other than DEL and UNLINK. */
  doesMore?: boolean;
}

/** The object that a call goes to, and where its calls are recorded. */
export interface Client {
  readonly recorder: Recorder;
  readonly api: Api;
  /** What the client puts before every key. */
  readonly prefix?: TracedValue;
  readonly perNode?: boolean;
  readonly byName?: boolean;
  readonly template?: Operation['template'];
  /** Its calls return before the reply is there. */
  readonly queues?: boolean;
  /** It is a wrapper out of sight, whose calls are safe only if this holds. It may split those that can be split. */
  readonly guess?: string;
  batch?: RecordedBatch;
}

export type GivenScript = { readonly value?: TracedValue; readonly args?: readonly TracedValue[] | undefined } & Pick<
  ScriptUse,
  'overstated'
>;

interface Draft {
  readonly kind: Operation['kind'] | RecordedBatch;
  readonly client: Client;
  readonly command: string;
  readonly keys: readonly Item[];
  readonly call: Call;
  readonly batch?: RecordedBatch;
  readonly script?: GivenScript;
}

interface Found {
  readonly operations: Operation[];
  readonly facts: SeenFact[];
  readonly gaps: Gap[];
}

function rootOf(frame: Frame): Frame {
  return frame.caller ? rootOf(frame.caller.frame) : frame;
}

/** Whether a function is a step of business, which no batch could replace. */
function doesMore({ decl }: Frame): boolean {
  const text = decl ? textOf(decl.span) : '';
  return text.length >= THIN_WRAPPER_LENGTH || text.split(/\bawait\b/).length > 2;
}

function isOffCluster({ regions }: Env): boolean {
  return regions.some((region) => region.kind === 'arm' && region.standalone);
}

/** Turns the calls that the drivers report into the model, and decides at which caller each belongs. */
export class Recorder {
  onWrapper: (decl: FunctionDecl, joinsKeys: boolean) => void = () => {};
  private readonly byStart = new Map<object, Found>();
  private current: Found = { operations: [], facts: [], gaps: [] };
  private readonly definedScripts = new Set<string>();
  private readonly waitingLoops = new WeakSet<object>();
  private readonly drafts: Draft[] = [];
  private readonly checks: (() => void)[] = [];
  /** The calls that pass on their function's parameters as keys, each with the driver call that it leads to. */
  private readonly openCalls = new Set<string>();
  /** Where the calls on clients have their methods' names. */
  private readonly methodNames = new Map<SourceFile, Map<number, Api>>();

  /** The API of the client whose method a name in the code is. */
  driverAt({ file, start }: Span): Api | undefined {
    return this.methodNames.get(file)?.get(start);
  }

  start(from: object): void {
    this.current = { operations: [], facts: [], gaps: [] };
    this.byStart.set(from, this.current);
  }

  /** `offCluster` is code that can't run on a cluster, and `uncalled` the wrappers that nothing calls. */
  model(
    offCluster: readonly Span[],
    uncalled: ReadonlySet<object>,
    wrappers: ReadonlyMap<object, Operation['wrapper']>,
  ): Model {
    const runs = ({ place }: { place: Span }): boolean => !offCluster.some((span) => contains(span, place));
    const all = [...this.byStart.values()];
    const operations = [...this.byStart].flatMap(([from, found]) =>
      found.operations.map((each) =>
        each.open ? { ...each, uncalled: uncalled.has(from), wrapper: wrappers.get(from) } : each,
      ),
    );
    const facts = new Map(
      all.flatMap((each) => each.facts).map((fact) => [`${fact.kind} ${spanId(fact.place)}`, fact]),
    );
    const gaps = new Map(all.flatMap((each) => each.gaps).map((gap) => [spanId(gap.place), gap]));
    const standing = withAlternatives(this.withoutPieces([...facts.values()], operations).filter(runs));
    for (const { place } of standing.filter(({ kind }) => kind === 'untraced-address'))
      gaps.set(spanId(place), {
        kind: 'guess',
        name: "the queue's connection is a cluster client, and no address",
        place,
      });
    return {
      operations: operations.filter(runs),
      facts: standing,
      gaps: [...gaps.values()].filter(runs),
    };
  }

  /** A string of Lua that is part of a longer script is never run alone. */
  private withoutPieces(facts: readonly SeenFact[], operations: readonly Operation[]): SeenFact[] {
    const texts = new Set([
      ...this.definedScripts,
      ...facts.flatMap(({ kind, detail }) => (kind === 'script-text' ? (detail ?? []) : [])),
      ...operations.flatMap(({ script }) => (script?.source && 'text' in script.source ? script.source.text : [])),
    ]);
    const isPiece = (piece: string): boolean => [...texts].some((whole) => whole !== piece && whole.includes(piece));
    return facts.filter(({ kind, detail = '' }) => kind !== 'script-text' || !isPiece(detail));
  }

  /** Notes a script that has been given a name, whether or not it is called. */
  defineScript(value: TracedValue): void {
    this.later(() => {
      const source = scriptSourceOf(value);
      if (source && 'text' in source) this.definedScripts.add(source.text);
    });
  }

  gap(kind: GapKind, name: string, { span, env }: { span: Span; env?: Env }): void {
    if (!env || !isOffCluster(env)) this.current.gaps.push({ kind, name, place: span });
  }

  fact(kind: FactKind, api: Api, { span, env }: Pick<Call, 'span' | 'env'>, detail?: string): void {
    if (isOffCluster(env)) return;
    this.current.facts.push({ kind, api, place: span, detail, ...circumstancesOf(env) });
  }

  /** Has the callers run of a function that takes a command's name from them. */
  leaveToCallers(name: TracedValue, { env }: Call): void {
    const root = rootOf(env.frame);
    if (root.decl && isParameterOf(name, root)) this.onWrapper(root.decl, false);
  }

  /** Runs `check` when the function at which the run started is through, and so has finished setting things up. */
  later(check: () => void): void {
    this.checks.push(check);
  }

  command(client: Client, command: string, keys: readonly Item[], call: Call, script?: GivenScript): void {
    const at = textOf(call.span).indexOf(`.${call.method}(`);
    if (at >= 0)
      getOrCreate(this.methodNames, call.span.file, () => new Map()).set(call.span.start + at + 1, client.api);
    const batch = client.batch?.closed ? undefined : client.batch;
    if (client.batch?.closed && keys.length > 0 && call.span.file.kind !== 'java')
      this.gap('guess', 'its key shares a slot with the rest of a batch that outlives the call', call);
    if (batch && !/^(del|unlink)$/.test(command)) batch.doesMore = true;
    if (batch && batch.keys.length < MAX_BATCH_KEYS && !/^(keys|scan)$/.test(command)) {
      const since = regionsSince(batch.opened.env.regions, call.env);
      batch.keys.push(...keys.map(({ value, regions }) => ({ value, regions: [...since, ...regions] })));
    }
    this.drafts.push({ kind: script ? 'script' : 'command', client, command, keys, call, batch, script });
  }

  /** Notes an SSUBSCRIBE, unless its channels share a slot. They are no keys, so no plan or tag concerns them. */
  shardChannels({ api }: Client, channels: readonly Item[], call: Call): void {
    this.later(() => {
      const described = channels.flatMap((item) => describeKey(item, rootOf(call.env.frame), false));
      const shared = sharing(described.map(({ key }) => key));
      if (shared !== 'same')
        this.fact('shard-channels', api, call, described.some(({ open }) => open) ? 'unproven' : shared);
    });
  }

  queue(client: Client, keys: readonly Item[], call: Call, command: 'queue' | 'flow'): void {
    this.drafts.push({ kind: 'queue', client, command, keys, call });
  }

  open(client: Client, kind: BatchKind, call: Call): RecordedBatch {
    const batch: RecordedBatch = { kind, keys: [], opened: call };
    this.drafts.push({ kind: batch, client, command: kind, keys: batch.keys, call });
    return batch;
  }

  settle(): void {
    // Working out a key may run code that makes further calls.
    while (this.drafts.length + this.checks.length > 0) {
      for (const draft of this.drafts.splice(0)) this.finish(draft);
      for (const check of this.checks.splice(0)) check();
    }
  }

  private finish(draft: Draft): void {
    const { client, call, command, kind } = draft;
    if (typeof kind !== 'string') kind.closed = true;
    if (isOffCluster(call.env)) return;
    const root = rootOf(call.env.frame);
    const { prefix } = client;
    const items = draft.keys.map((item) => (prefix ? { ...item, value: text(prefix, item.value) } : item));
    const described = items.flatMap((item) => describeKey(item, root, kind === 'queue'));
    const script = draft.script && {
      source: draft.script.value && scriptSourceOf(draft.script.value),
      keyCount: fixedLength(listOf([...draft.keys])),
      overstated: draft.script.overstated,
      args: draft.script.args && argumentsAsKeys(draft.script.args, root),
    };
    const through: Span[] = [];
    let [place, frame] = [call.span, call.env.frame];
    const callId = (): string => `${spanId(place)} ${spanId(call.span)}`;
    for (; frame.caller && this.openCalls.has(callId()); frame = frame.caller.frame) {
      through.push(place);
      place = frame.caller.call.span;
    }
    const passesScript =
      draft.script?.value !== undefined && !script?.source && isParameterOf(draft.script.value, root);
    // If the function's own keys already conflict, no caller can put that right.
    const isOwnFault =
      kind !== 'queue' && sharing(described.filter((each) => !each.open).map((each) => each.key)) === 'different';
    // Its callers may add to a batch that a function opens and leaves empty.
    const isHandedOut =
      typeof kind !== 'string' && call.span.file.kind !== 'java' && items.length === 0 && root.decl !== undefined;
    const open =
      frame === root && (passesScript || isHandedOut || (described.some((each) => each.open) && !isOwnFault));
    if (open) this.openCalls.add(callId());
    if (root.decl && frame === root && (open || this.isThinWrapper(draft, root)))
      this.onWrapper(
        root.decl,
        open &&
          (sharing(described.map((each) => each.key)) !== 'same' ||
            (call.span.file.kind !== 'java' && takesMany(command))),
      );
    const inPipeline = call.env.regions.some((region) => region.kind === 'pipeline');
    const keys = isSlotGroup(items) ? [] : described.map((each) => each.key);
    const maySplit = client.guess && !draft.batch && lookupCommand(command)?.splitStep;
    const bySlot =
      kind !== 'queue' && sharing(keys) !== 'same'
        ? (slotGuess(items, call.env.frame) ?? (maySplit ? 'a wrapper splits the keys by slot' : undefined))
        : undefined;
    const toNode = client.perNode ? undefined : nodeGuess(command, call);
    const guess =
      bySlot ??
      toNode ??
      (client.guess && !draft.batch && !lookupCommand(command)?.wholeKeyspace && sharing(keys) === 'same'
        ? client.guess
        : undefined) ??
      (call.span.file.kind !== 'java' && kind !== 'queue' && sharing(keys) === 'same'
        ? loopGuess(items, keys)
        : undefined) ??
      (call.span.file.kind === 'java' ? undefined : loneKeyGuess(command, items, open));
    if (guess) this.gap('guess', guess, { span: place });
    const operation: Operation = {
      kind: typeof kind === 'string' ? kind : kind.kind,
      // A batch can change its kind after it is opened, as by `execAsPipeline`.
      command: typeof kind === 'string' ? command : kind.kind,
      method: call.method || command,
      api: client.api,
      keys: bySlot ? [] : keys,
      place,
      through,
      open,
      indirect: frame !== root,
      inBatch: draft.batch?.kind ?? (inPipeline && typeof kind === 'string' ? 'pipeline' : undefined),
      batchAt: draft.batch?.opened.span,
      perNode: client.perNode || toNode !== undefined,
      byName: client.byName,
      template: client.template,
      hasKeysApart: draft.keys.length > 1 && draft.keys.every(({ value }) => call.args.includes(value)),
      isOfOnePage: typeof kind !== 'string' && isOfOnePage(draft.keys, call),
      onlyDeletes: typeof kind !== 'string' && !kind.doesMore,
      isDiscarded: call.discarded && call.args.every((arg) => arg.kind !== 'closure'),
      script,
    };
    this.current.operations.push(operation);
    const waiting = operation.inBatch ? undefined : this.waitingCall(draft);
    if (!waiting) return;
    const loop = { kind: 'loop', place: waiting.span, through: [], open: false, indirect: false } as const;
    this.current.operations.push({ ...operation, ...loop });
  }

  private isThinWrapper({ kind, keys: [key], batch }: Draft, root: Frame): boolean {
    const { start = 0, end = 0 } = root.decl?.span ?? {};
    const isShort = end - start < THIN_WRAPPER_LENGTH;
    return isShort && kind === 'command' && !batch && key !== undefined && isParameterOf(key.value, root);
  }

  /** The call in a loop that holds the loop up for this command, if its key changes from turn to turn. */
  private waitingCall({ kind, client, command, keys, call }: Draft): Call | undefined {
    const [key] = keys;
    if (kind !== 'command' || !key || keys.length > 1 || key.regions.length > 0 || client.queues || WAITS.test(command))
      return undefined;
    const loop = call.env.regions.findLast(
      (region) => region.kind === 'loop' && region.waits && variesIn(key.value, [region]),
    );
    if (loop?.kind !== 'loop') return undefined;
    let outer: Call | undefined = call;
    for (; outer && outer.env.frame !== loop.frame; outer = outer.env.frame.caller?.call)
      if (doesMore(outer.env.frame)) return undefined;
    if (!(outer?.awaited || outer?.span.file.kind === 'java') || this.waitingLoops.has(loop)) return undefined;
    const isCommand = (method: string): boolean => lookupCommand(method.toLowerCase()) !== undefined;
    if (outer.span.file.kind !== 'java' && loop.body && !onlyWaitsFor(loop.body, outer.span, isCommand))
      return undefined;
    this.waitingLoops.add(loop);
    return outer;
  }
}
