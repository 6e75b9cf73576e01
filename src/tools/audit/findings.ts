/** From issues to findings: first one for each rule and line, which is what baselines know, and then one for each cause. */

import { relative, sep } from 'node:path';
import { groupBy } from '../../base/maps.js';
import { excerptOf, lineOf, type Span } from './files/source-file.js';
import type { JavaBuilds } from './project/java-build.js';
import type { AuditFinding, Place } from './result.js';
import { adviceText } from './rules/advice.js';
import { type Issue, weightOf } from './rules/problem.js';
import { jointAnswer } from './rules/proxy.js';

export interface Site extends Issue, Place {
  /** Those of all the issues on its line, since one call may lead to several wrappers. */
  readonly causes: readonly (string | undefined)[];
}

/** More causes than these of one habit make one finding. */
const MOST_APART = 3;
const OTHER_KEYS = 'Its other callers have keys of their own, which need the same.';

export function placeOf(span: Span): Place {
  const path = relative('.', span.file.path).replaceAll(sep, '/');
  return { file: span.file.name, path, line: lineOf(span), code: excerptOf(span) };
}

export function byPlace(a: Place, b: Place): number {
  return a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1;
}

/** The most severe issue for each rule and line, in the order of files and lines. */
export function sitesOf(issues: readonly Issue[]): Site[] {
  const lines = groupBy(issues, ({ place, rule }) => `${place.file.path}:${lineOf(place)} ${rule}`);
  return Array.from(lines.values(), (alike): Site => {
    const worst = alike.reduce((a, b) => (weightOf(b) > weightOf(a) ? b : a));
    const proxy = jointAnswer(alike.flatMap((each) => each.proxy ?? []));
    const causes = alike.flatMap(({ cause, isWrapper }) => (isWrapper ? [] : [cause]));
    return { ...worst, proxy, causes, ...placeOf(worst.place), ...(worst.rule === 'unread-file' ? { code: '' } : {}) };
  }).sort(byPlace);
}

function findingOf(sites: readonly Site[], hasJdkKeys: (site: Site) => boolean): AuditFinding {
  const worst = sites.reduce((a, b) => (weightOf(b) > weightOf(a) ? b : a));
  const equals = sites.filter((each) => weightOf(each) === weightOf(worst));
  const lead = equals.find(({ leads }) => leads) ?? equals.find(({ isWrapper }) => !isWrapper) ?? worst;
  const { rule, severity, message, fix, file, path, line, code, remedy, aside } = lead;
  const keys = [...new Set([lead, ...sites].flatMap((each) => each.keys ?? []))];
  const places = sites
    .filter((each) => each !== lead)
    .map(({ file, path, line, code }) => ({ file, path, line, code }));
  const mayBeJdk = keys.length > 0 && sites.some(hasJdkKeys);
  const proxy = jointAnswer(
    sites.flatMap((each) => each.proxy ?? []),
    mayBeJdk,
  );
  const isOfOtherKeys =
    rule === 'cross-slot-transaction' && equals.some((each) => adviceText(each.fix) !== adviceText(fix));
  return {
    ...{
      rule,
      severity,
      message: isOfOtherKeys ? `${message} ${OTHER_KEYS}` : message,
      fix: adviceText(fix),
      file,
      path,
      line,
      code,
    },
    ...(keys.length > 0 && { keys }),
    ...(places.length > 0 && { places }),
    ...(remedy && { remedy }),
    ...(proxy && { proxy }),
    ...(aside && { aside }),
  };
}

/** Equal for calls that have the same names in several slots, and get the same fix. A name without fixed text may be any. */
function sharedKeysOf(sites: readonly Site[]): string | undefined {
  const ids = sites.map(({ rule, severity, aside, keys = [], fix }) =>
    /^(cross-slot|split)-/.test(rule) && keys.some((key) => !/^(<[^<>]*>|\W)*$/.test(key))
      ? JSON.stringify([rule, severity, aside, keys.toSorted(), adviceText(fix)])
      : undefined,
  );
  return new Set(ids).size === 1 ? ids[0] : undefined;
}

export function findingsOf(sites: readonly Site[], builds: JavaBuilds): AuditFinding[] {
  const causeOf = (site: Site): Site | string => (site.cause === undefined ? site : `${site.rule} ${site.cause}`);
  const habitOf = ({ rule, habit }: Site): string | undefined => habit && `habit ${rule} ${habit}`;
  const habits = new Map([...groupBy(sites, habitOf)].map(([habit, alike]) => [habit, new Set(alike.map(causeOf))]));
  const causes = groupBy(sites, (site) => {
    const habit = habitOf(site);
    return habit && (habits.get(habit)?.size ?? 0) > MOST_APART ? habit : causeOf(site);
  });
  const ofCallers = new Set(sites.flatMap(({ rule, causes }) => causes.map((cause) => `${rule} ${cause}`)));
  const stands = ({ isWrapper, rule, cause }: Site): boolean => !isWrapper || ofCallers.has(`${rule} ${cause}`);
  const standing = [...causes.values()].filter((alike) => alike.some(stands));
  const withJdkKeys = new Set(
    sites.flatMap(({ rule, place }) => (rule === 'jdk-keys' ? builds.rootOf(place.file) : [])),
  );
  const hasJdkKeys = ({ place: { file }, hasTextKeys }: Site): boolean =>
    file.kind === 'java' && !hasTextKeys && withJdkKeys.has(builds.rootOf(file));
  const merged = groupBy(standing, (alike) => sharedKeysOf(alike) ?? alike);
  return Array.from(merged.values(), (groups) => findingOf(groups.flat().sort(byPlace), hasJdkKeys)).sort(byPlace);
}
