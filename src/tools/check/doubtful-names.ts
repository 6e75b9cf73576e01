/** Names that are not shown to be wrong, but that somebody must look at before the release goes live. */
import { lookupCommand } from '../../protocol/commands/lookup.js';
import { globMatcher } from '../../protocol/keys/glob.js';
import type { RenamePlan } from '../../protocol/plan/plan.js';
import type { Inventory } from '../audit/inventory.js';
import type { PlanUse } from '../audit/result.js';
import type { PatternLoad } from '../inspect/result.js';
import type { UsedPattern } from '../rehearse/result.js';
import { listed } from '../shared/findings-text.js';
import { type BuiltNames, differInPrefix, hasText, tailsOf, withoutBraces } from './built-names.js';
import type { OwnFinding } from './result.js';
import { fits, wildcardOf } from './wildcard.js';

export interface Naming {
  readonly plan: RenamePlan;
  readonly use: PlanUse | undefined;
  readonly inventory: Inventory;
  readonly names: BuiltNames;
  readonly stored: readonly PatternLoad[];
  /** By today's traffic. */
  readonly used: readonly UsedPattern[];
}

const SCANS = /^(scan|keys|randomkey)$/;
/** The inventory names most calls of a template by their method, as in `Value.get`. */
const READERS = /\.(get(?!And)|multiGet|has|is[A-Z]|size|range|reverseRange|entries|members|score)/;

type Place = Pick<OwnFinding, 'file' | 'line'>;

const isAt = (places: readonly Place[], { file, line }: Place): boolean =>
  places.some((place) => place.file === file && place.line === line);

/** `stock:{*}:*` for the stored pattern `stock:{id}:<id2>`. */
const familyOf = (pattern: string): string => wildcardOf(pattern).replace(/\{id\d*\}/, '{*}');

/** `seats:{*}` for `seats:{show-*}`, and `seats:*` for `seats:show-*`. */
const withAnyId = (built: string): string =>
  built.replace(/\{[^{}]*\}|[^:{}]+/g, (part) => (!part.includes('*') ? part : part.startsWith('{') ? '{*}' : '*'));

/** They differ in case, in one character, or in the order of two. Short words do so by chance. */
function isSlipOf(one: string, other: string): boolean {
  if (one === other || !/\p{L}{4}/u.test(other)) return false;
  const [a, b] = [one.toLowerCase(), other.toLowerCase()];
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const goesOn = (inA: number, inB: number): boolean => a.slice(at + inA) === b.slice(at + inB);
  if (a[at] === '*' || b[at] === '*') return false;
  return goesOn(1, 1) || goesOn(1, 0) || goesOn(0, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && goesOn(2, 2));
}

/** Names under which no key is stored or used, though they are close to those of keys that are. */
export function strayNames(naming: Naming, reported: readonly Place[]): OwnFinding[] {
  const { plan, use, inventory, names, stored, used } = naming;
  const renamed = stored.flatMap(({ newExample }) => newExample ?? []);
  const kept = stored.filter(({ newExample }) => newExample === undefined);
  const known = [...renamed, ...[...kept, ...used].map(({ example }) => example)].flatMap((key) => names.formsOf(key));
  const rules = plan.rules.filter(({ keeps }) => !keeps);
  const planned = new Set(use?.newNames.map(({ name }) => wildcardOf(name)));
  // Keys that some place names rightly, so that nothing else tells of a place that was changed alone.
  const named = stored
    .map(({ example, newExample }) => newExample ?? example)
    .filter((key) => names.siteOf(key))
    .map((key) => ({ key, tails: tailsOf(key) }));
  const writers = inventory.calls.filter(({ command }) => !lookupCommand(command)?.readOnly && !READERS.test(command));
  const written = new Set([...writers, ...inventory.libraryKeys].flatMap(({ keys }) => keys));

  function closeTo(built: string): string | undefined {
    const bare = withoutBraces(built);
    const starts = (prefix: string): boolean => hasText(prefix) && bare.startsWith(withoutBraces(prefix));
    const rule = planned.has(built)
      ? undefined
      : rules.find(({ from, to }) => starts(from.prefix) || starts(to.prefix));
    if (rule) return `the plan writes ${rule.sides[1]}`;
    // The keys of other databases are not walked, so only the code shows that these have moved.
    const moved = [...plan.databases.values()].find((prefix) => names.placesOf(prefix + built).length > 0);
    if (moved !== undefined) return `another place builds ${moved}${built}, as the plan does`;
    // A rule's part may take any text, so only the data shows how its ids are written.
    const widened = withAnyId(built);
    const key = hasText(widened) ? renamed.find((each) => fits(widened, each)) : undefined;
    if (key) return `the plan writes names such as ${key}`;
    const family = kept.find(({ pattern }) => isSlipOf(built, familyOf(pattern)));
    // With another prefix, a name that is written is mostly a family of its own, as lock:order:7 is beside order:7.
    const own = tailsOf(built);
    const alike = named.find(({ tails }) =>
      written.has(built) ? fits(bare, tails.whole) : differInPrefix(own, tails),
    );
    const example = family?.example ?? alike?.key;
    return example && `the stored keys are like ${example}`;
  }

  // What a rule gives, whether or not such a key exists now.
  const given = new Set(plan.rules.map(({ to }) => to.fixed.join('*')));
  const strays = names.sites.flatMap(({ built }) => {
    const close = given.has(built) || known.some((key) => fits(built, key)) ? undefined : closeTo(built);
    return close === undefined ? [] : names.placesOf(built).map((site) => ({ ...site, close }));
  });
  return strays
    .filter((site) => !isAt(reported, site))
    .map(({ file, line, built, close }) => ({
      rule: 'stray-name',
      severity: 'note',
      message: `The release builds ${built}, under which no key was seen, while ${close}.`,
      fix: 'If it means those keys, build their name here. If these are other keys, accept this finding.',
      file,
      line,
      keys: [built],
    }));
}

function mayMismatch({ file, line }: Place, message: string, fix: string): OwnFinding {
  return { rule: 'name-mismatch', severity: 'note', message, fix, file, line };
}

/** Where the keys of `serialized` stay so beside text, each call must go through the right template. */
function wrongTemplates({ names, stored, inventory }: Naming, serialized: readonly PatternLoad[]): OwnFinding[] {
  return inventory.calls.flatMap((call) => {
    const named = stored.filter(({ example, newExample }) =>
      names.formsOf(newExample ?? example).some((key) => call.keys.some((built) => hasText(built) && fits(built, key))),
    );
    const [family] = named;
    if (!family || named.some((each) => call.serializer === (serialized.includes(each) ? 'jdk' : 'text'))) return [];
    const [form, does] = serialized.includes(family)
      ? ['JDK-serialized', 'serializes']
      : ['text', 'does not serialize'];
    const message = `The keys ${family.pattern} will be ${form}, and this call was not seen to write their names so.`;
    return mayMismatch(call, message, `Send it through a template that ${does} its keys. Accept this if it is.`);
  });
}

/** A name is found only with the serializer that wrote it. `templates` write JDK-serialized keys. */
export function otherSerializer(naming: Naming, templates: readonly Place[]): OwnFinding[] {
  const { names, stored } = naming;
  const serialized = stored.filter(({ jdkText }) => jdkText !== undefined);
  const kept = serialized.filter(({ newExample }) => newExample === undefined);
  const decoded = serialized.flatMap(({ newExample }) => newExample ?? []);
  if (templates.length === 0) {
    return kept.flatMap(({ pattern, example }) => {
      const site = names.siteOf(example);
      if (site === undefined) return [];
      const message = `The release builds ${site.built}, and was not seen to serialize it as the stored keys ${pattern} are.`;
      return mayMismatch(site, message, 'Give the plan a <jdk-serialized> rule, which makes these names text.');
    });
  }
  const ofCalls = kept.length > 0 ? wrongTemplates(naming, kept) : [];
  if (stored.length === 0 || (kept.length > 0 && decoded.length === 0)) return ofCalls;
  const text = decoded.length > 0 ? `the move makes text of ${listed(decoded, 3)}` : 'no stored key was seen to be so';
  const fix = 'Call setKeySerializer(RedisSerializer.string()). Accept this if the template is only for other keys.';
  const ofTemplates = templates.map((place) =>
    mayMismatch(place, `This template looks for JDK-serialized names, but ${text}.`, fix),
  );
  return [...ofTemplates, ...ofCalls];
}

/** The key pattern in a keyspace channel. Other channels, and a listener's class, bring the name of any key. */
const keysOfChannel = (channel: string): string => /^__keyspace@[^:]*:(.*)$/.exec(channel)?.[1] ?? '*';

/** Scans and listeners are handed names, and what the code does with those can't be followed. */
export function receivedNames({ plan, use, inventory, stored }: Naming, reported: readonly Place[]): OwnFinding[] {
  const renamings = [
    ...stored.flatMap(({ example, newExample }) => (newExample ? { from: example, to: newExample } : [])),
    ...plan.rules
      .filter(({ keeps }) => !keeps)
      .map(({ from, to, sides }) => ({ from: from.fixed.join('0'), to: to.fixed.join('0'), shown: sides[1] })),
  ];
  const scans = inventory.calls
    .filter(({ kind, command }) => kind === 'command' && SCANS.test(command))
    .map(({ file, line, keys, command }) => ({ file, line, globs: keys, what: command.toUpperCase() }));
  const listeners = inventory.listeners.map(({ file, line, channel }) => ({
    file,
    line,
    globs: [keysOfChannel(channel)],
    what: 'listener to keyspace events',
  }));
  const findings: OwnFinding[] = [];
  for (const { file, line, globs, what } of [...scans, ...listeners]) {
    const matchers = (globs.length > 0 ? globs : ['*']).map((glob) => globMatcher(glob));
    const hit = renamings.find(({ from, to }) => matchers.some((finds) => finds(from) || finds(to)));
    const ofAudit = use?.scans.find((scan) => isAt([scan], { file, line }))?.planned;
    const name = hit ? ('shown' in hit ? hit.shown : hit.to) : ofAudit;
    if (name === undefined || isAt([...reported, ...findings], { file, line })) continue;
    findings.push({
      rule: 'received-name',
      severity: 'note',
      message: `This ${what} is about keys that the plan renames, whose names will be like ${name}.`,
      fix: 'Check that its pattern, and the code that cuts, parses or compares the names, fit the new form. Then accept this finding.',
      file,
      line,
    });
  }
  return findings;
}

/** The names of the release that find no key in the data or the traffic, and that no rule gives. */
function unfoundNames({ plan, inventory, names, stored, used }: Naming): string[] {
  const keys = [
    ...stored.map(({ example, newExample }) => newExample ?? example),
    ...used.map(({ example }) => example),
  ];
  const known = keys.flatMap((key) => names.formsOf(key));
  const given = new Set(plan.rules.map(({ to }) => to.fixed.join('*')));
  const sites = [...inventory.calls.filter(({ command }) => !SCANS.test(command)), ...inventory.libraryKeys];
  return [...new Set(sites.flatMap((site) => site.keys))].filter(
    (built) => !hasText(built) || !(given.has(built) || known.some((key) => fits(built, key))),
  );
}

const GIVEN_UP =
  'Accept this if a library or another application uses these keys, or if the release has given them up.';

/**
 * Stored keys that keep their names, and that the release never names. That matters if they are in use today, or if it
 * builds a name that finds nothing, which may be its new one for them. `explained` are patterns and names with a finding.
 */
export function abandonedKeys(naming: Naming, explained: ReadonlySet<string>, knowsAllKeys: boolean): OwnFinding[] {
  const { names, stored, used } = naming;
  const isNamed = (key: string): boolean => names.siteOf(key) !== undefined || names.isDerived(key);
  const unbuilt = used.filter(({ example }) => !isNamed(example));
  const kept = stored.filter(({ pattern, newExample }) => newExample === undefined && !explained.has(pattern));
  const inUse = kept.flatMap(({ pattern }) => {
    const family = familyOf(pattern);
    return hasText(family) && unbuilt.some((one) => one.pattern === pattern || fits(family, one.example))
      ? pattern
      : [];
  });
  const idle = kept.flatMap(({ pattern, example }) => (inUse.includes(pattern) || isNamed(example) ? [] : pattern));
  const unfound = unfoundNames(naming).filter((built) => !explained.has(built));
  const builds = `The release builds ${listed(unfound, 3)}, under which no key was seen`;
  const findings: OwnFinding[] = [];
  if (inUse.length > 0) {
    findings.push({
      rule: 'unbuilt-name',
      severity: 'warning',
      message: `Today's traffic uses the stored keys ${listed(inUse, 3)}, and no place in the release was seen to build their names.`,
      fix: `Look for a name that was changed or mistyped. ${GIVEN_UP}`,
      patterns: inUse,
    });
  }
  if (unfound.length > 0 && idle.length > 0) {
    findings.push({
      rule: 'unbuilt-name',
      severity: 'warning',
      message: `${builds}, and was not seen to name the stored keys ${listed(idle, 3)}.`,
      fix: `If it has renamed them, give the plan a rule that does the same. ${GIVEN_UP}`,
      patterns: idle,
    });
  }
  if (unfound.length > 0 && stored.length > 0 && !knowsAllKeys) {
    findings.push({
      rule: 'not-checked',
      about: 'names',
      severity: 'note',
      message: `${builds}. Only some of the stored keys were compared, so it may have renamed others.`,
      fix: 'Run the check without --sample. Accept this if these names are new, or as they were.',
    });
  }
  return findings;
}
