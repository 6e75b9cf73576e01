import { groupBy } from '../../base/maps.js';
import type { Inventory } from '../audit/inventory.js';
import type { AuditFinding } from '../audit/result.js';
import type { InspectFinding } from '../inspect/result.js';
import { ENOUGH_USES } from '../rehearse/load.js';
import type { Rehearsal, RehearsalFinding } from '../rehearse/result.js';
import type { Finding } from '../shared/finding.js';
import { counted } from '../shared/findings-text.js';
import type { RuleName, Tool } from '../shared/rules.js';
import type { OwnFinding, Results } from './result.js';

export interface Excuse {
  readonly kind: 'accepted' | 'set aside';
  readonly reason: string;
}

interface FindingsOf {
  audit: AuditFinding;
  rehearse: RehearsalFinding;
  inspect: InspectFinding;
  bench: Finding<'bench'>;
  check: OwnFinding;
}

type Source = keyof FindingsOf;

/** A finding of any tool, with the reason why it does not count, if there is one. */
export type Found<T extends Source = Source> = {
  [Each in T]: FindingsOf[Each] & { readonly tool: Each; readonly excuse?: Excuse };
}[T];

export interface Evidence extends Results {
  readonly inventory?: Inventory | undefined;
  /** The source has said who listens to keyspace events. */
  readonly subscribersRead: boolean;
  readonly findings: readonly Found[];
}

export function from<T extends Source>(tool: T, findings: readonly FindingsOf[T][] = []): Found<T>[] {
  return findings.map((finding) => ({ ...finding, tool }) as Found<T>);
}

export function withRule<T extends Source>({ findings }: Evidence, tool: T, ...rules: RuleName<T>[]): Found<T>[] {
  return findings.filter((one) => one.tool === tool && (rules as string[]).includes(one.rule)) as Found<T>[];
}

export function placesOf({ file, line = 0, places = [] }: Finding): { file: string; line: number }[] {
  return file === undefined ? [] : [{ file, line }, ...places];
}

export const counts = ({ excuse }: Found): boolean => excuse === undefined;
export const isError = ({ severity }: Finding): boolean => severity === 'error';
export const isSure = (finding: Found): boolean => isError(finding) || !counts(finding);

/** The traffic, unless watching broke off: what was missed then is the busiest part. */
export function wholeTraffic({ rehearsal }: Results): Rehearsal | undefined {
  return rehearsal?.ending === 'complete' ? rehearsal : undefined;
}

export const ENOUGH_TRAFFIC = `traffic with at least ${ENOUGH_USES} uses of keys (--from or --log)`;

/** The same, if there is so much of it that what it lacks means something. */
export function enoughTraffic(results: Results): Rehearsal | undefined {
  const traffic = wholeTraffic(results);
  return traffic !== undefined && traffic.load.uses >= ENOUGH_USES ? traffic : undefined;
}

/** What one tool has to say on one item of the checklist. A doubt prevents a pass; a remark decides nothing. */
export interface Opinion {
  readonly kind: 'against' | 'doubt' | 'for' | 'remark' | Excuse['kind'];
  readonly tool: Tool;
  readonly text: string;
  readonly findings: readonly Found[];
  /** For a doubt that cites no finding: how to settle it. */
  readonly fix?: string;
}

export function opinion(kind: 'for' | 'remark', tool: Tool, text: string): Opinion[] {
  return [{ kind, tool, text, findings: [] }];
}

export function doubt(tool: Tool, text: string, fix: string): Opinion[] {
  return [{ kind: 'doubt', tool, text, findings: [], fix }];
}

function quoted(alike: readonly Found[]): string {
  const worst = alike.find(isError) ?? alike.find(({ severity }) => severity === 'warning') ?? (alike[0] as Found);
  const { file, line, message, problem, rule } = worst;
  const more = alike.length > 1 ? `, and ${alike.length - 1} more` : '';
  return `${file === undefined ? '' : `${file}:${line}: `}${problem ?? message} (${rule}${more})`;
}

/** One opinion for each rule among the findings, which quotes the most severe. A note is never more than a doubt. */
export function citing(kind: 'against' | 'doubt' | 'remark', findings: readonly Found[]): Opinion[] {
  const cited = kind === 'remark' ? findings.filter(counts) : findings;
  const groups = groupBy(cited, ({ tool, rule, excuse }) => [tool, rule, excuse?.kind, excuse?.reason].join());
  const opinions = Array.from(groups.values(), (alike): Opinion => {
    const { tool, rule, excuse } = alike[0] as Found;
    if (excuse !== undefined) {
      const text = `${counted(alike.length, 'finding')} of ${rule} ${excuse.kind}: ${excuse.reason}`;
      return { kind: excuse.kind, tool, text, findings: alike };
    }
    const isUndecided = kind === 'against' && alike.every(({ severity }) => severity === 'note');
    return { kind: isUndecided ? 'doubt' : kind, tool, text: quoted(alike), findings: alike };
  });
  return opinions;
}

/** Errors speak against an item. The other findings may be harmless, but that is not shown. */
export function bySeverity(findings: readonly Found[]): Opinion[] {
  const unsure = findings.filter((finding) => !isSure(finding));
  return [...citing('against', findings.filter(isSure)), ...citing('doubt', unsure)];
}
