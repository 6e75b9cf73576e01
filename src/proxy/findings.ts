import type { DiagnosticEvents } from '../base/diagnostics.js';
import type { Command, KnownScript, Refusal, Session } from '../engine/session/sessions.js';
import { keysOf } from '../engine/session/sessions.js';
import { isKeyspaceChannel } from '../protocol/cluster-rules.js';
import { nameOf } from '../protocol/commands/command-info.js';
import { wordOf } from '../protocol/commands/word.js';
import { isReserved } from '../protocol/keys/reserved.js';
import { escaped, type KeptCalls, type LargeCalls, monitorLine, type ProxyFindings } from '../protocol/proxy-report.js';
import { Kinds } from './kinds.js';
import { linesOf, scriptOf } from './lines.js';
import { PipelineCounter } from './pipelines.js';

const MB = 2 ** 20;
const MOST_SAMPLES = 32;
/** Of the commands in a sample, and of the keys in each. */
const MOST_IN_SAMPLE = 32;
const LONGEST_SAMPLE = 64 * 1024;
/** Past the first, only a kind without a sample gets one. */
const SAMPLE_BYTES = { further: 4 * MB, first: 8 * MB };
const SCRIPT_BYTES = 8 * MB;
const MOST_SCRIPTS = 500;
const MOST_CLIENTS = 2000;
const MOST_SUBSCRIPTIONS = 1000;
const LONGEST_TEXT = 1024;

type Counting<T> = { -readonly [Field in keyof T]: T[Field] };
type Kept = Counting<Omit<KeptCalls, 'samples'>> & { readonly samples: string[][] };

const copyOf = (text: string): string => Buffer.from(text.slice(0, LONGEST_TEXT)).toString();
const sizeOf = (sample: readonly string[] = []): number => sample.reduce((sum, { length }) => sum + length + 32, 0);

/** What the proxy has seen since its start that matters on a cluster. It is bounded in size, and holds no values. */
export class Findings {
  /** The calls that a cluster refuses, or would, by rule. */
  readonly counts = new Map<string, number>();
  /** The connections of slotwise's tools, whose commands are not the application's. */
  readonly tools = new WeakSet<Session>();
  readonly pipelines = new PipelineCounter(this.tools);
  private readonly calls = new Kinds<Kept>();
  private readonly large = new Kinds<Counting<LargeCalls>>();
  private readonly scripts = new Map<string, KnownScript>();
  private readonly clients = new Map<string, string>();
  private sampleBytes = 0;
  private scriptBytes = 0;

  /** Without a refusal, it is a call that a cluster takes only through the proxy. */
  add(refusal: Refusal | undefined, session: Session, given: readonly Command[], database = session.database): void {
    const [{ info, argv }] = given as [Command];
    // A WATCH may be refused for the keys of an earlier one.
    const commands = (info.name === 'watch' && given.length === 1 && session.watch?.commands) || given;
    // The tools send this before they say who they are.
    if (this.tools.has(session) || info.name === 'client|no-touch') return;
    if (refusal !== undefined) this.counts.set(refusal.rule, (this.counts.get(refusal.rule) ?? 0) + 1);
    const command = given.length > 1 ? 'MULTI' : nameOf(info);
    const detail = new Set([`${database}`, info.state === 'database' ? wordOf(argv.at(-1)) : '']);
    for (const member of commands) detail.add(scriptOf(session, member)?.sha ?? member.info.name);
    const kept = this.calls.of(`${refusal?.rule} ${command}`, [...detail].join(), commands.flatMap(keysOf), () => ({
      // The reason for a script quotes its text.
      refusal: refusal && { rule: refusal.rule, reason: /script/.test(refusal.rule) ? '' : copyOf(refusal.explain()) },
      command,
      count: 0,
      samples: [],
    }));
    const { samples } = kept;
    const drawn = Math.floor(Math.random() * ++kept.count);
    const room = this.sampleBytes < SAMPLE_BYTES[samples.length === 0 ? 'first' : 'further'];
    const at = kept.count <= MOST_SAMPLES ? samples.length : Math.min(drawn, samples.length);
    if (!room || (kept.count > MOST_SAMPLES && at === samples.length && at > 0)) return;
    const lines = linesOf(session, database, commands, MOST_IN_SAMPLE);
    const sample = lines.map(({ text }) => text);
    if (sizeOf(sample) > LONGEST_SAMPLE || !lines.every(({ script }) => this.keepScript(script))) return;
    this.sampleBytes += sizeOf(sample) - sizeOf(samples[at]);
    samples[at] = sample;
    if (session.name !== '' && this.clients.size < MOST_CLIENTS)
      this.clients.set(session.peer.address, copyOf(session.name));
  }

  addLarge({ direction, command, unmasked: key, bytes }: DiagnosticEvents['slotwise:large']): void {
    if (key === undefined || isReserved(key)) return;
    const first = (): LargeCalls => ({ direction, command, key: copyOf(key), count: 0, largest: 0 });
    const kept = this.large.of(`${direction} ${command}`, '', [key], first) as Counting<LargeCalls>;
    kept.count++;
    kept.largest = Math.max(kept.largest, bytes);
  }

  report({ host }: Session): ProxyFindings {
    const sessions = [...host.sessions];
    const named = sessions.filter(({ name }) => name !== '').slice(0, MOST_CLIENTS);
    return {
      calls: [...this.calls.values(), ...sessions.flatMap(subscriptionsOf).slice(0, MOST_SUBSCRIPTIONS)],
      scripts: Array.from(this.scripts.values(), ({ source }) => escaped(source)),
      large: this.large.values().map((kept) => ({
        ...kept,
        key: `${host.routing.names.toOld(kept.key, 0)?.key ?? kept.key}`,
      })),
      pipelines: this.pipelines.report(),
      clients: [...this.clients, ...named.map(({ peer, name }) => [peer.address, copyOf(name)] as const)],
    };
  }

  /** False if there is no room for it. */
  private keepScript(script: KnownScript | undefined): boolean {
    if (script === undefined || this.scripts.has(script.sha)) return true;
    if (this.scripts.size >= MOST_SCRIPTS || this.scriptBytes + script.source.length > SCRIPT_BYTES) return false;
    this.scripts.set(script.sha, script);
    this.scriptBytes += script.source.length;
    return true;
  }
}

/** Those to keyspace events, however long ago they were made. */
function subscriptionsOf({ subscribed, database, peer }: Session): KeptCalls[] {
  return (['SUBSCRIBE', 'PSUBSCRIBE'] as const).flatMap((command) => {
    const name = subscribed?.names(command).find(isKeyspaceChannel)?.slice(0, LONGEST_TEXT);
    if (name === undefined) return [];
    const line = monitorLine(database, peer.address, [command, escaped(Buffer.from(name, 'latin1'))]);
    return { refusal: undefined, command, count: 1, samples: [[line]] };
  });
}
