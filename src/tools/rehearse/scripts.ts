import { sha1 } from '../../engine/script-text.js';
import { isBatchScript } from '../../engine/session/scripts/policy.js';
import { isUnusedKey } from '../../lua/analysis.js';
import { analyzeScript, inspect, type ScriptAnalysis, type ScriptNeeds } from '../../lua/analyze.js';
import { BY_SHA, escaped } from '../../protocol/proxy-report.js';
import type { Name } from '../shared/deployment/walk.js';
import { detached } from '../shared/key-segments.js';
import { unescaped } from '../shared/traffic/monitor-line.js';

/** A script or a function that the traffic has named. Its source may hold values, so it is never shown. */
export interface KnownScript {
  /** `script 1a2b3c4d` or `function name`. */
  readonly label: string;
  readonly sha?: string | undefined;
  /** It stands for all that there was no room for. */
  readonly isMany?: true;
  /** As MONITOR prints it. */
  source?: string;
  /** The text of a function's library. */
  library?: string;
  analysis?: ScriptAnalysis | undefined;
  needs?: ScriptNeeds | undefined;
  /** It was seen to touch a key that it was not given. */
  strayed: boolean;
  /** The entries of KEYS, from 1, that its calls were seen to use as keys, where its source does not tell. */
  usedKeys?: Set<number>;
}

/** In a script's call: the command, the script and the number of keys. */
export const BEFORE_KEYS = 3;

/** An application that writes values into its scripts has a new one for each call. Twice as many are kept if they have faults. */
const MOST_SCRIPTS = 500;
const MOST_ALIKE = 100_000;
const MOST_SOURCE = 8 * 1024 * 1024;

export function isNamedLikeKey(name: Name): boolean {
  return /^[\w.{}-]+:[^\s"]+$/.test(name.toString());
}

/** Whether an entry of KEYS is neither used as a key by the script nor named like one. It must not be printed then. */
export function isValue({ analysis, needs }: KnownScript, index: number, name: Name): boolean {
  return analysis !== undefined && needs !== undefined && isUnusedKey(analysis, needs, index) && !isNamedLikeKey(name);
}

const labelOf = (sha: string): string => `script ${sha.slice(0, 8)}`;

export class Scripts {
  private readonly byId = new Map<string, KnownScript>();
  private readonly bySource = new Map<string, KnownScript>();
  /** Past `MOST_SCRIPTS`, one faultless script stands for all that have the same analysis. */
  private readonly byAnalysis = new Map<string, KnownScript>();
  /** Those that it stands for, by SHA-1, oldest first. */
  private readonly alike = new Map<string, KnownScript>();
  /** By SHA-1, as MONITOR would print them. */
  readonly offered = new Map<string, string>();
  private sourceLength = 0;
  private readonly overflow: KnownScript = { label: 'further scripts, too many to keep', strayed: false, isMany: true };

  /** Texts from elsewhere, for scripts that the traffic names only by their SHA-1. */
  offer(texts: readonly string[]): void {
    for (const text of texts) this.offered.set(sha1(text), escaped(text));
  }

  /** `argument` is as MONITOR prints it. */
  withSource(argument: string): KnownScript {
    if (argument.startsWith(BY_SHA)) return this.withSha(argument.slice(BY_SHA.length));
    const kept = this.bySource.get(argument);
    if (kept !== undefined) return kept;
    const source = unescaped(argument);
    const sha = sha1(source);
    const standIn = this.alike.get(sha);
    if (standIn !== undefined) return standIn;
    const { analysis, effectsOf } = inspect(detached(source.toString()), undefined);
    const isFull = this.byId.size >= MOST_SCRIPTS || this.sourceLength > MOST_SOURCE;
    const isFaultless = analysis.findings.length === 0 && effectsOf(undefined).wide === undefined;
    const folds = isFull && isFaultless && !this.byId.has(sha) && !isBatchScript(sha);
    const outline = folds ? JSON.stringify(analysis) : undefined;
    const script = this.byAnalysis.get(outline ?? '') ?? this.keep(sha, argument, analysis);
    if (outline === undefined || script === this.overflow) return script;
    this.byAnalysis.set(outline, script);
    if (this.alike.size >= MOST_ALIKE) this.alike.clear();
    this.alike.set(sha, script);
    return script;
  }

  withSha(spelled: string): KnownScript {
    const sha = this.byId.has(spelled) ? spelled : spelled.toLowerCase();
    const script = this.byId.get(sha) ?? this.alike.get(sha);
    if (script !== undefined) return script;
    const text = this.offered.get(sha);
    return text === undefined ? this.known(sha, labelOf(sha), sha) : this.withSource(text);
  }

  private keep(sha: string, argument: string, analysis: ScriptAnalysis): KnownScript {
    const script = this.sourceLength > 2 * MOST_SOURCE ? this.overflow : this.known(sha, labelOf(sha), sha);
    if (script === this.overflow) return script;
    script.needs = script.analysis = analysis;
    script.source = detached(argument);
    this.bySource.set(script.source, script);
    this.sourceLength += argument.length;
    return script;
  }

  withName(name: string): KnownScript {
    return this.known(`function ${name}`, `function ${name}`);
  }

  loadLibrary(source: string): void {
    if (this.sourceLength > MOST_SOURCE) return;
    this.sourceLength += source.length;
    const library = detached(source);
    const analysis = analyzeScript(library);
    for (const needs of analysis.functions) {
      const script = this.withName(needs.name);
      if (script !== this.overflow) Object.assign(script, { library, analysis, needs });
    }
  }

  private known(id: string, label: string, sha?: string): KnownScript {
    let script = this.byId.get(id);
    if (script !== undefined) return script;
    if (this.byId.size >= 2 * MOST_SCRIPTS) return this.overflow;
    script = { label: detached(label), sha: sha && detached(sha), strayed: false };
    this.byId.set(detached(id), script);
    return script;
  }
}
