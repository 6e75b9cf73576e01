/** What a session in front of a cluster would do with a call, for tools that have no server to send it to. */
import { lookupCommand } from '../../protocol/commands/lookup.js';
import type { RenamePlan } from '../../protocol/plan/plan.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { sha1 } from '../script-text.js';
import { EMULATED } from './emulate.js';
import type { Handler } from './handler.js';
import { handlerOf } from './handlers.js';
import { Names } from './names.js';
import { Refusal } from './refusal.js';
import { checkAtomic, commandOf, Routing } from './routing.js';
import { KnownScript } from './scripts/known-script.js';
import { ScriptPolicy } from './scripts/policy.js';
import { checkSupported } from './unsupported.js';

function refusalOf(work: () => unknown): Refusal | undefined {
  try {
    work();
    return undefined;
  } catch (failure) {
    if (failure instanceof Refusal) return failure;
    throw failure;
  }
}

/** Each method takes the application's names, and gives the refusal if there would be one. No flag is set. */
export class DryRun {
  private readonly routing: Routing;

  constructor(readonly plan: RenamePlan) {
    this.routing = new Routing(new Names(plan), true, new Set(), EMULATED);
  }

  command(name: string, keys: readonly string[]): Refusal | undefined {
    const info = lookupCommand(name);
    if (info === undefined || info.wholeKeyspace) return undefined;
    return refusalOf(() => this.routing.slotOfKeys(info, this.renamed(keys)));
  }

  /** Undefined for a command that is served, as far as its keys allow. */
  limitOf(name: string, subcommand?: string): Handler['limit'] | 'refused' {
    const info = lookupCommand(name, subcommand);
    if (info === undefined || info.keySpecs.length > 0) return undefined;
    const handler = handlerOf(info);
    if (handler) return handler.limit;
    try {
      checkSupported(info, this.routing);
      return undefined;
    } catch {
      return 'refused';
    }
  }

  /** Whether a command is carried out in steps of the session's own, which no node's transaction can hold. */
  takesSteps(name: string, subcommand?: string): boolean {
    const info = lookupCommand(name, subcommand);
    return info !== undefined && Boolean(handlerOf(info)?.steps);
  }

  transaction(watched: readonly string[], queued: readonly string[]): Refusal | undefined {
    return refusalOf(() => checkAtomic(this.routing, this.renamed(watched), this.renamed(queued)));
  }

  script(text: string, keys: readonly string[], trusted = false): Refusal | undefined {
    const policy = new ScriptPolicy(this.routing, new Set(trusted ? ['all'] : []));
    const script = new KnownScript(sha1(text), Buffer.from(text));
    return refusalOf(() => policy.route(commandOf(['EVAL', text, `${keys.length}`, ...keys]), 0, script));
  }

  /** For a script whose text is not known, but is taken to use its keys and no others. */
  scriptKeys(keys: readonly string[]): Refusal | undefined {
    return refusalOf(() => this.routing.sharedSlot('cross-slot-script', 'A script', this.renamed(keys)));
  }

  database(number: number): Refusal | undefined {
    return this.routing.names.refusalOf(number);
  }

  private renamed(keys: readonly string[]): Wire[] {
    return keys.map((key) => this.routing.names.toNew(key, 0));
  }
}
