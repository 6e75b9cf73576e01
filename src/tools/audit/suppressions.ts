import { rulesOf } from '../shared/rules.js';
import { lineOf, type SourceFile, spanOfLine } from './files/source-file.js';
import { by, way } from './rules/advice.js';
import { type Issue, warning } from './rules/problem.js';

const RULES = rulesOf('audit');
const MARK = 'slotwise-ignore';
/** `slotwise-ignore rule, rule: reason`, in a comment of any of the languages. */
const COMMENT = /(?:\/\/|\/\*|#|--|<!--)\s*slotwise-ignore\b([\w\s,]*(?:-\w[\w\s,]*)*)(?::|--)?(.*)/;

interface Suppression {
  readonly line: number;
  /** Empty for all rules. */
  readonly rules: readonly string[];
}

function read(file: SourceFile, complaints: Issue[]): Suppression[] {
  const lines = file.text.split('\n');
  return lines.flatMap((text, index) => {
    const match = text.includes(MARK) ? COMMENT.exec(text) : null;
    if (!match) return [];
    const rules = match[1]?.match(/[\w-]+/g) ?? [];
    const unknown = rules.find((rule) => !RULES.has(rule));
    if (unknown || !/[\p{L}\p{N}]/u.test(match[2] ?? '')) {
      const message = unknown
        ? `The audit has no rule ${unknown}, so this comment suppresses nothing.`
        : 'This comment gives no reason, so it suppresses nothing.';
      const problem = warning('bad-suppression', message, by(way(`write ${MARK} RULE: why this is safe`, [])));
      complaints.push({ ...problem, place: spanOfLine(file, index + 1) });
      return [];
    }
    // On a line of its own it is about the next line.
    return [{ rules, line: index + (text.slice(0, match.index).trim() === '' ? 2 : 1) }];
  });
}

/** The issues that no comment suppresses, and one for each comment that is not in order. */
export function applySuppressions(
  issues: readonly Issue[],
  files: readonly SourceFile[],
): { kept: Issue[]; suppressed: number } {
  const complaints: Issue[] = [];
  const marked = files.filter(({ text }) => text.includes(MARK));
  const byFile = new Map(marked.map((file) => [file, read(file, complaints)]));
  const isCovered = ({ place, rule }: Issue): boolean =>
    byFile
      .get(place.file)
      ?.some(({ line, rules }) => line === lineOf(place) && (rules.length === 0 || rules.includes(rule))) ?? false;
  // A comment at a warning's own place covers its other places. Each place of an error needs its own.
  const idOf = ({ rule, cause, severity }: Issue): string | false => severity !== 'error' && `${rule} ${cause}`;
  const causes = new Set(
    issues
      .filter((issue) => issue.leads && isCovered(issue))
      .map(idOf)
      .filter(Boolean),
  );
  const kept = issues.filter((issue) => !isCovered(issue) && !causes.has(idOf(issue)));
  return { kept: [...kept, ...complaints], suppressed: issues.length - kept.length };
}
