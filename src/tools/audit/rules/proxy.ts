/** Whether the proxy would carry what a finding is about. Its own routing decides, on sample names. */

import { DryRun } from '../../../engine/session/dry-run.js';
import type { Refusal } from '../../../engine/session/refusal.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { RenamePlan } from '../../../protocol/plan/plan.js';
import { masked } from '../../shared/secrets/mask.js';
import { whereIs } from '../files/source-file.js';
import { type Key, type Operation, type Pattern, patternText, siteOf } from '../model.js';
import type { ProxyAnswer } from '../result.js';
import { Samples, SORTS } from '../samples.js';
import { hasTag, patternsOf, sharing, unknownsOf } from '../slots.js';
import { planOf } from '../tag-checks.js';
import type { Tags } from '../tags.js';
import type { AuditRule, Issue, Problem } from './problem.js';
import { queueRule, queueTag } from './queues.js';
import type { RedissonObjects } from './redisson-objects.js';
import type { Scripts } from './scripts.js';
import { watchedBy } from './watches.js';

function answer(
  carries: ProxyAnswer['carries'],
  text: string,
  rules: readonly string[] = [],
  flags: readonly string[] = [],
): ProxyAnswer {
  return { carries, rules, flags, text };
}

const IF_TRUSTED = 'which is safe only if no script of any client uses keys of several slots';
const TRUST_ALL = '--trust-script all';
const CARRIED = answer('yes', 'It carries this.');
export const UNSEEN = answer(
  'unknown',
  'It carries this only if the keys share a slot, which slotwise rehearse shows.',
);

export const BETWEEN_DATABASES = answer(
  'unknown',
  'It may refuse a command on two databases, which slotwise rehearse shows.',
);

/** More rules than these would fill the screen. */
const MOST_RULES = 8;

function renameFlag(rule: string): string {
  return `--rename '${rule.replaceAll("'", "'\\''")}'`;
}

/** With `mayBeJdk`, a template may JDK-serialize the keys. */
function needing(rules: readonly string[], flags: readonly string[] = [], mayBeJdk = false): ProxyAnswer {
  const has = (flag: string): boolean => flags.some((each) => each.startsWith(flag));
  const renames = rules.length > MOST_RULES ? [`${rules.length} rules (see --format json)`] : rules.map(renameFlag);
  const cost = has('--emulate') ? ', but not atomically' : has('--trust-script') ? `, ${IF_TRUSTED}` : '';
  const jdk =
    mayBeJdk && rules.length > 0
      ? ' If the template JDK-serializes these keys, each rule needs <jdk-serialized> before its =.'
      : '';
  return answer('if', `It carries this with ${[...renames, ...flags].join(' ')}${cost}.${jdk}`, rules, flags);
}

/** A rule with a masked part would match no key. */
function arePrintable(rules: readonly string[]): boolean {
  return masked(rules).every((rule, at) => rule === rules[at]);
}

/** The answer for several places together. */
export function jointAnswer(answers: readonly ProxyAnswer[], mayBeJdk = false): ProxyAnswer | undefined {
  const those = (carries: ProxyAnswer['carries']): ProxyAnswer[] => answers.filter((each) => each.carries === carries);
  const [worst] = [...those('no'), ...those('unknown').toSorted((a, b) => b.flags.length - a.flags.length)];
  const conditions = those('if');
  const isAsIs = conditions.length < 2 && !(mayBeJdk && conditions[0]?.rules.length);
  if (worst || isAsIs) return worst ?? conditions[0] ?? answers[0];
  const union = (field: 'rules' | 'flags'): string[] => [...new Set(conditions.flatMap((each) => each[field]))];
  return needing(union('rules'), union('flags'), mayBeJdk);
}

/** For findings that are at no call. One that is not listed is about the cluster's client, which the proxy replaces. */
const WITHOUT_KEYS: Partial<Record<AuditRule, ProxyAnswer>> = {
  'property-prefix': answer('no', "It can't help, since the application would not read its address either."),
  'leftover-sentinel': answer(
    'if',
    "It answers as the Sentinels with --sentinel-name and the primary's name.",
    [],
    ['--sentinel-name NAME'],
  ),
  'cross-slot-script': answer('no', 'It refuses this too.'),
  'script-key-count': answer('no', "It can't help, since the call fails on one server too."),
  'undeclared-script-key': answer(
    'unknown',
    'It refuses the script without --trust-script, which is safe only if all its keys share a tag.',
  ),
  database: answer('no', 'It lets no script reach another database.'),
};

const BY_LIMIT: Record<NonNullable<ReturnType<DryRun['limitOf']>>, ProxyAnswer> = {
  'some-settings': answer('unknown', 'It takes only a few settings, such as keyspace events.'),
  'only-off': answer('no', 'It refuses to turn this on.'),
  'own-clients': answer('unknown', 'It carries this only for the clients of the same instance.'),
  refused: answer('no', 'It refuses this command, which must go to the servers themselves.'),
};

/** Undefined for a command that the proxy serves, as far as its keys allow. */
function toCommand(command: string, dryRun: DryRun): ProxyAnswer | undefined {
  const [name = '', subcommand] = command.split(' ');
  const limit = dryRun.limitOf(name, subcommand);
  return limit && BY_LIMIT[limit];
}

/** For a call whose form alone is at fault. `command` is its first two words, if they are known. */
export function toRawCommand(command: string | undefined): ProxyAnswer {
  if (command === undefined) return answer('unknown', 'It carries this, unless the command is one that it refuses.');
  return toCommand(command.toLowerCase(), new DryRun(new RenamePlan())) ?? CARRIED;
}

export class ProxyAnswers {
  private readonly samples = new Samples();
  private readonly dryRun: DryRun;

  constructor(
    private readonly plan: RenamePlan,
    private readonly watches: ReadonlyMap<Operation, Operation>,
    private readonly tags: Tags,
    private readonly scripts: Scripts,
    private readonly linked: readonly string[],
  ) {
    this.dryRun = new DryRun(plan);
  }

  /** `inside` are the commands of a batch that cross slots by themselves. */
  toOperation(
    operation: Operation,
    { rule, severity }: Problem,
    inside: readonly Operation[],
  ): ProxyAnswer | undefined {
    if (operation.kind === 'queue') return this.toQueue(operation);
    if (rule === 'undeclared-script-key') return this.toBuiltKeys(operation);
    if (/^(database|script-key-count|(risky|unresolved)-script)$/.test(rule) || operation.kind === 'loop')
      return undefined;
    const answer = this.toCall(operation, inside);
    // A note is settled if the proxy carries the call. Otherwise it stays a note.
    return severity !== 'note' || answer?.carries === 'yes' ? answer : undefined;
  }

  private toCall(operation: Operation, inside: readonly Operation[]): ProxyAnswer | undefined {
    const ofCommand =
      operation.kind === 'command' ? toCommand(operation.command || operation.method, this.dryRun) : undefined;
    const ofTransaction = this.inTransaction(operation);
    if (ofCommand || ofTransaction) return jointAnswer([ofCommand ?? CARRIED, ofTransaction ?? CARRIED]);
    // A rule for its KEYS would not help a script that goes on to build other names.
    const ofBuilt = this.scripts.buildsKeys(operation) ? this.toBuiltKeys(operation) : undefined;
    if (ofBuilt?.carries === 'no') return ofBuilt;
    if (operation.command !== 'watch') {
      const own = operation.kind === 'pipeline' ? CARRIED : this.toKeys(operation);
      const oneByOne = operation.kind === 'pipeline' || own.flags.length > 0;
      return jointAnswer([own, ...(oneByOne ? inside.map((each) => this.toKeys(each)) : [])]);
    }
    const transaction = this.watches.get(operation);
    return transaction ? this.toKeys(transaction) : UNSEEN;
  }

  private inTransaction({ command, inBatch, batchAt }: Operation): ProxyAnswer | undefined {
    const [name = '', subcommand] = command.split(' ');
    if (inBatch !== 'transaction' || !this.dryRun.takesSteps(name, subcommand)) return undefined;
    const isWatched = [...this.watches.values()].some((each) => siteOf(each) === batchAt);
    return isWatched || lookupCommand(name, subcommand)?.state
      ? answer('no', 'It refuses this command in such a transaction.')
      : needing([], ['--emulate multi']);
  }

  /** The first refusal, unless there is a sort of id for which there is none. */
  private refusal(keys: readonly Key[], run: (names: string[]) => Refusal | undefined): Refusal | undefined {
    const refusals = SORTS.map((sort) => this.samples.calls(keys, sort).map(run).find(Boolean));
    return refusals.includes(undefined) ? undefined : refusals[0];
  }

  private sent(operation: Operation, dryRun: DryRun): Refusal | undefined {
    const { kind, command, keys } = operation;
    const watched = watchedBy(this.watches, operation);
    return this.refusal([...watched, ...keys], (names) => {
      if (kind === 'transaction') return dryRun.transaction(watched.length > 0 ? names : [], names);
      // Nothing splits a library's script, or a module's command.
      return kind === 'script' || !lookupCommand(command) ? dryRun.scriptKeys(names) : dryRun.command(command, names);
    });
  }

  /** Undefined if the plan can't take these rules, as when it has another for the same keys. */
  private extended(rules: readonly string[]): DryRun | undefined {
    const plan = rules.length > 0 ? planOf([...this.plan.lines, ...rules]) : undefined;
    return plan && new DryRun(plan);
  }

  private toKeys(operation: Operation): ProxyAnswer {
    const { kind, keys } = operation;
    if (kind === 'transaction' && keys.length === 0) return UNSEEN;
    const watched = watchedBy(this.watches, operation);
    const shared = sharing([...watched, ...keys]);
    const refusal = this.sent(operation, this.dryRun);
    if (!refusal || (shared === 'same' && this.plan.isEmpty)) return CARRIED;
    const proposed = this.tags.of(operation)?.rules ?? [];
    const rules = keys.some((key) => key.hasMoreForms) || !arePrintable(proposed) ? [] : proposed;
    const extended = this.extended(rules);
    if (extended && !this.sent(operation, extended)) return needing(rules);
    if (refusal.flag) return needing([], [refusal.flag]);
    const isTaggable =
      shared === 'unproven' ||
      keys.some((key) => key.hasMoreForms) ||
      (rules.length === 0 && this.tags.of(operation) !== undefined);
    return isTaggable ? UNSEEN : answer('no', 'It refuses this too, unless a plan brings the keys into one slot.');
  }

  /** A script that builds keys can stay in its slot only by a tag in those that it is given. */
  private toBuiltKeys({ script, place, keys }: Operation): ProxyAnswer | undefined {
    const found = script?.source && this.scripts.find(script.source, place);
    const refused = answer('no', 'It refuses a script whose keys may be outside the slot of its KEYS.');
    if (!found || keys.length === 0) return refused;
    const [names = []] = this.samples.calls(keys, 'int');
    const mayHaveTag = ({ forms }: Key): boolean => forms.some((form) => unknownsOf(form).some(({ opaque }) => opaque));
    const isTagged = names.some((name) => hasTag([String(this.plan.nameOf(name))])) || keys.some(mayHaveTag);
    const flag = this.dryRun.script(found.text, names)?.flag;
    if (!flag || !isTagged || this.dryRun.script(found.text, names, true)) return refused;
    // Only a file's text is surely what the server gets.
    const shown = 'path' in found ? flag : '--trust-script SHA';
    return answer(
      'unknown',
      `It runs the script with ${shown}, which is safe only if all its keys share a tag.`,
      [],
      [shown],
    );
  }

  /** A queue's scripts build their keys from its prefix, which a rule can give a fixed tag. */
  private toQueue(operation: Operation): ProxyAnswer {
    const flags = [TRUST_ALL];
    const forms = patternsOf(operation);
    if (forms.some((form) => unknownsOf(form).length > 0))
      return answer(
        'unknown',
        `It needs for each queue a rule that slotwise rehearse proposes, and ${flags[0]}, ${IF_TRUSTED}.`,
        [],
        flags,
      );
    const tagOf = (form: Pattern): string | undefined => {
      const match = this.plan.match(`${patternText(form)}:wait`);
      return typeof match === 'object' && typeof match.rule.to.tag === 'string' ? match.rule.to.tag : undefined;
    };
    const planned = new Set(forms.flatMap((form) => tagOf(form) ?? []));
    if (operation.command === 'flow' && planned.size > 1)
      return answer('no', "It refuses this too, unless the plan gives the flow's queues one tag.");
    const [shared] = operation.command === 'flow' ? planned : [];
    const unmoved = forms.filter((form) => tagOf(form) === undefined);
    const rules = [
      ...new Set(unmoved.map((form) => queueRule(operation, form, shared ?? queueTag(operation, form, this.linked)))),
    ];
    if (rules.length > 0 && !(arePrintable(rules) && this.extended(rules) && this.tags.spareOthers(operation, rules)))
      return { ...UNSEEN, flags };
    return needing(rules, flags);
  }
}

/** `plain` would be the answer, if Redisson's objects sent no scripts of their own. */
function forRedisson(plain: ProxyAnswer, { place: { file } }: Issue, objects: RedissonObjects): ProxyAnswer {
  const [object, hasDatabase] = [objects.needingTrust(file), objects.hasDatabase(file)];
  if (!object && !hasDatabase) return plain;
  const flags = object ? [TRUST_ALL] : [];
  const sentences = [
    plain.rules.length > 0 && `It needs ${plain.rules.map(renameFlag).join(' ')}.`,
    object &&
      `The scripts of Redisson's ${object.kind} at ${whereIs(object.place)} can need ${TRUST_ALL}, ${IF_TRUSTED}.`,
    hasDatabase &&
      'Outside database 0 it may refuse Redisson objects of several keys, such as locks, since a prefix parts their slots.',
    'slotwise rehearse shows what it carries.',
  ];
  return answer('unknown', sentences.filter(Boolean).join(' '), plain.rules, flags);
}

/** Gives an answer to each error that has none yet. */
export function withProxyAnswers(issues: readonly Issue[], plan: RenamePlan, objects: RedissonObjects): Issue[] {
  const dryRun = new DryRun(plan);
  const toSetup = ({ rule, database }: Issue): ProxyAnswer => {
    if (database === undefined) return WITHOUT_KEYS[rule] ?? CARRIED;
    return dryRun.database(database) ? needing([`<database ${database}>=db${database}:`]) : CARRIED;
  };
  return issues.map((issue) => {
    if (issue.severity !== 'error' || issue.proxy) return issue;
    const plain = toSetup(issue);
    return {
      ...issue,
      proxy: plain.carries !== 'no' && objects.concern(issue) ? forRedisson(plain, issue, objects) : plain,
    };
  });
}
