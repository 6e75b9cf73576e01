import type { Severity } from '../../shared/finding.js';
import type { RuleName } from '../../shared/rules.js';
import type { SourceFile, Span } from '../files/source-file.js';
import type { AuditFinding, Place } from '../result.js';
import { type Advice, must } from './advice.js';

export type AuditRule = RuleName<'audit'>;

/** A Spring property to add to a file, under the profile that `gate` names. */
export interface Setting {
  readonly name: string;
  readonly value: string;
  readonly file: SourceFile;
  readonly gate?: { readonly name: string; readonly value: string } | undefined;
  /** Those of the fix that asks for it. */
  readonly conditions: readonly string[];
  /** Java that the same fix asks for. */
  readonly bean?: string | undefined;
}

/** What a rule has to say, wherever in the code that is. */
export interface Problem extends Omit<AuditFinding, keyof Place | 'places' | 'fix'> {
  readonly fix: Advice;
  /** Equal for problems of one rule that one change mends. They make one finding. */
  readonly cause?: string | undefined;
  /** Equal for causes of one rule that call for one decision. Where there are many, they make one finding too. */
  readonly habit?: string | undefined;
  /** That change is made here. */
  readonly leads?: boolean;
  /** It only repeats what a wrapper's callers have, so it goes when they do. */
  readonly isWrapper?: boolean;
  /** Its call goes through a StringRedisTemplate. */
  readonly hasTextKeys?: boolean;
  readonly settings?: readonly Setting[];
  /** What the driver does with keys in several slots, if it is not known whether these are. */
  readonly ifApart?: { readonly keys: string; readonly outcome: string } | undefined;
  /** The database that it is about, if its number is known. */
  readonly database?: number;
}

export interface Issue extends Problem {
  readonly place: Span;
}

export const SEVERITY_RANK: Record<Severity, number> = { error: 2, warning: 1, note: 0 };

function problemOf(severity: Severity): (rule: AuditRule, message: string, fix: Advice) => Problem {
  return (rule, message, fix) => ({ rule, severity, message, fix });
}

export const error = problemOf('error');
export const warning = problemOf('warning');

/** A note is undecided, so it may only say what to `check`, which changes nothing. */
export function note(rule: AuditRule, message: string, check: Advice | string): Problem {
  return problemOf('note')(rule, message, typeof check === 'string' ? must(check) : check);
}

/** A warning on something that costs no more on a cluster than on one server. */
export function aside(rule: AuditRule, message: string, fix: Advice): Problem {
  return { ...warning(rule, message, fix), aside: true };
}

/** The error that a doubt about slots becomes, where the keys are apart `unless` something holds. */
export function apartUnless(problem: Problem, unless: string): Problem {
  const { ifApart } = problem;
  const message =
    ifApart && `${ifApart.keys} are in different slots, unless ${unless}. On a cluster, ${ifApart.outcome}`;
  return { ...problem, severity: 'error', message: message ?? problem.message };
}

export function weightOf({ severity, aside }: Problem): number {
  return aside ? -1 : SEVERITY_RANK[severity];
}

/** Whether the call works on a cluster, and only costs more there. */
export function isCost({ rule }: Problem): boolean {
  return rule === 'split-command' || rule === 'blocking-keys';
}

/** For code that may never run: what would break is a note, and what would only cost more is left aside. */
export function withoutCallers(problem: Problem): Problem {
  const onlyCosts = isCost(problem);
  if (problem.aside || (problem.severity === 'note' && !onlyCosts)) return problem;
  const message = `${problem.message} No code was seen to call this function.`;
  return onlyCosts ? { ...problem, message, aside: true, habit: undefined } : { ...problem, message, severity: 'note' };
}
