/** The rules for one operation, other than those about a script's source. */
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { insteadOf } from '../../../protocol/keys/cross-slot.js';
import { textOf } from '../files/source-file.js';
import { type Operation, patternText, type Unknown } from '../model.js';
import type { Circumstances } from '../project/java-facts.js';
import { DRIVER_NAMES, type Driver } from '../project/project.js';
import { hasTag, type Sharing, shareNoId, sharing, tagIn, unknownsOf } from '../slots.js';
import type { Tags } from '../tags.js';
import { adviceText, must } from './advice.js';
import { acrossSlots, type Effect, reachesAllNodes, refusal } from './behaviour.js';
import { FOR_LONE_WATCH, loopFix, onEveryPrimary, refusedFix, scanFix, TO_SCRIPT } from './call-fixes.js';
import { configSetProblem, LOAD_SECTION, NODE_FIGURE, nodeReplyProblem } from './java-replies.js';
import { type AuditRule, aside, error, note, type Problem, warning } from './problem.js';
import { isSplittable, oneSlotFix, SORT_NEEDS, slotFix } from './slot-fixes.js';

const EFFECT_RULES: Partial<Record<Effect, AuditRule>> = { split: 'split-command', lossy: 'lossy-emulation' };
const FAILURE_RULES: Partial<Record<Operation['kind'], AuditRule>> = {
  transaction: 'cross-slot-transaction',
  pipeline: 'cross-slot-pipeline',
  script: 'cross-slot-script',
};

/** The code looks for that reply, and can send a script whole. */
const HANDLES_NOSCRIPT = /^(?=.*['"`/^]NOSCRIPT)(?=.*\.eval\()/s;
const SAME_ON_ALL = /['"]server['"]|(redis|valkey)_(version|mode)|cluster_enabled/i;

export function concernsEveryNode(command: string): boolean {
  return command === 'script load' || lookupCommand(command)?.wholeKeyspace === true;
}

function capitalized(text: string): string {
  return /^(ioredis|node-redis|slotwise)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

function subjectOf(operation: Operation): string {
  return /^(transaction|pipeline|script)$/.test(operation.kind) ? `this ${operation.kind}` : operation.method;
}

function describeSlots(operation: Operation, shared: Sharing, outcome: string): Pick<Problem, 'message' | 'ifApart'> {
  const keys = `The keys of ${subjectOf(operation)}`;
  if (shared === 'unproven')
    return { message: `${keys} can't be shown to share a slot. If they don't, ${outcome}`, ifApart: { keys, outcome } };
  const allTagged = operation.keys.every(({ forms }) => forms.every(hasTag));
  return {
    message: `${keys} ${allTagged ? 'have different hash tags' : 'are in different slots'}. On a cluster, ${outcome}`,
  };
}

const MUST_BE_ATOMIC: readonly AuditRule[] = ['cross-slot-transaction', 'cross-slot-script', 'lossy-emulation'];

/**
 * A split write can be seen half done. A split read or deletion only costs more commands, which matters if its keys are
 * all that a scan or a stored set has, and not only those of one id.
 */
function splitSeverity({ command, keys, open }: Operation, driver: Driver): typeof warning {
  if (open) return aside;
  if (!/^(mget|del|unlink|exists|touch)$/.test(command)) return warning;
  if (driver === 'slotwise') return aside;
  const isUnlimited = (parts: Unknown[]): boolean => parts.length > 0 && parts.every(({ isStored }) => isStored);
  return keys.some(({ forms }) => forms.map(unknownsOf).some(isUnlimited)) ? warning : note;
}

function acrossSlotsProblem(
  operation: Operation,
  driver: Driver,
  circumstances: Circumstances,
  tags: Tags,
): Problem | undefined {
  const { inBatch, kind, keys, command } = operation;
  const { effect, what } = acrossSlots(driver, command, circumstances);
  // The batch as a whole is judged, unless it takes any keys. One that is refused has to go, and its calls stay.
  if (inBatch && acrossSlots(driver, inBatch, circumstances).effect !== 'fine') {
    if (effect === 'split' || !refusal(driver, inBatch, circumstances)) return undefined;
  }
  const shared = effect === 'fine' ? 'same' : sharing(keys);
  if (shared === 'same') return undefined;
  const rule = EFFECT_RULES[effect] ?? FAILURE_RULES[kind] ?? 'cross-slot-command';
  const breaks = shared === 'different' && effect !== 'split' && !(driver === 'unknown' && isSplittable(command));
  const { message, ifApart } = describeSlots(operation, shared, `${DRIVER_NAMES[driver]} ${what}.`);
  const remedy = breaks && MUST_BE_ATOMIC.includes(rule) && !insteadOf(command) && shareNoId(keys) ? 'saga' : undefined;
  const severity = breaks ? error : effect === 'split' ? splitSeverity(operation, driver) : warning;
  const fix = slotFix(operation, driver, circumstances.versions, tags, effect);
  return { ...severity(rule, message, fix), remedy, ifApart };
}

function keyspaceProblem(
  { command, method, keys, perNode, byName, place }: Operation,
  driver: Driver,
  circumstances: Circumstances,
): Problem | undefined {
  const name = capitalized(DRIVER_NAMES[driver]);
  const pinned =
    keys.length > 0 &&
    keys.every(({ forms }) => forms.every((form) => hasTag(form) && !patternText(tagIn(form) ?? []).includes('*')));
  if (perNode || (driver === 'jedis' && pinned && command === 'scan')) return undefined;
  if ((byName || !reachesAllNodes(driver, command, circumstances)) && !(driver === 'jedis' && pinned)) {
    const partial =
      command === 'script load'
        ? 'the others answer EVALSHA with NOSCRIPT'
        : 'the keys on the others are silently left out';
    const message =
      driver === 'jedis' && command !== 'randomkey'
        ? `JedisCluster throws IllegalArgumentException from ${method} unless the pattern has a hash tag.`
        : driver === 'ioredis' && method === 'scanStream'
          ? "ioredis's Cluster has no scanStream, so the call throws TypeError."
          : `${name} sends ${method} to one node of a cluster, so ${partial}.`;
    const fix = onEveryPrimary(driver, command, byName);
    if (command === 'script load' && place.file.kind !== 'java' && HANDLES_NOSCRIPT.test(place.file.text))
      return note('single-node-command', `${message} That is safe only if every such call then sends EVAL.`, fix);
    return error('single-node-command', message, fix);
  }
  if (command !== 'keys') return undefined;
  const message = `${name} runs KEYS on ${driver === 'jedis' && pinned ? 'the primary of the tag' : 'every primary'}, which blocks until it has walked through all its keys.`;
  return aside('blocking-keys', message, scanFix(driver, circumstances.versions));
}

/** A reply that is taken whole may be shown as that of the deployment, so it is passed only if its use is seen. */
function infoProblem({ place, through, isDiscarded }: Operation, driver: Driver): Problem | undefined {
  const calls = [place, ...through].map(textOf).join();
  const readsLoad = LOAD_SECTION.test(calls) || (!SAME_ON_ALL.test(calls) && NODE_FIGURE.test(place.file.text));
  if (
    !readsLoad &&
    (isDiscarded || SAME_ON_ALL.test(calls) || SAME_ON_ALL.test(place.file.text.replaceAll(/['"]server['"]/g, '')))
  )
    return undefined;
  const message = `${DRIVER_NAMES[driver]} sends info to any one node of a cluster, so its figures are of that node alone.`;
  const fix = onEveryPrimary(driver, 'info');
  return { ...(readsLoad ? error : warning)('per-node-reply', message, fix), cause: place.file.path };
}

/** For a call that works only with a version that is not known: the server's, or that of a Jedis in a build. */
function versionProblem(
  { command, keys }: Operation,
  driver: Driver,
  { versions }: Circumstances,
): Problem | undefined {
  if (command === 'sort_ro' && keys.length > 1)
    return warning('sort-pattern', "This SORT's patterns stay in the slot of its key.", must(SORT_NEEDS));
  if (driver !== 'jedis' || command !== 'pipeline' || versions?.jedis) return undefined;
  const message =
    'The version of Jedis could not be worked out. Before 4.4, JedisCluster has no pipelined() that works.';
  return { ...note('unsupported-call', message, 'Check that Jedis is 4.4 or later.'), cause: 'jedis version' };
}

/** `guards` is true for a WATCH whose transaction was found. */
export function commandProblem(
  operation: Operation,
  driver: Driver,
  circumstances: Circumstances,
  tags: Tags,
  guards: boolean,
): Problem | undefined {
  const { kind, command, perNode } = operation;
  if (kind === 'loop') {
    const message = 'The loop waits for one call per key, so its time grows by a round trip for each.';
    const fix = loopFix(driver, circumstances.versions);
    return {
      ...aside('call-per-key', message, fix),
      habit: operation.place.file.kind === 'java' ? adviceText(fix) : 'loops',
    };
  }
  const ofNodes = nodeReplyProblem(operation, driver) ?? configSetProblem(operation, driver, circumstances.versions);
  if (ofNodes) return ofNodes;
  const info =
    command === 'info' && !perNode && /^(ioredis|node-redis-old)$/.test(driver) && infoProblem(operation, driver);
  if (info) return info;
  const refused = perNode ? undefined : refusal(driver, command, circumstances);
  const instead = refused && refusedFix(driver, command, circumstances.versions);
  if (!instead) {
    const rule = concernsEveryNode(command) ? keyspaceProblem : acrossSlotsProblem;
    return rule(operation, driver, circumstances, tags) ?? versionProblem(operation, driver, circumstances);
  }
  const message = `On a cluster, ${subjectOf(operation)} does not work: ${DRIVER_NAMES[driver]} ${refused}.`;
  if (command === 'watch' && !guards) return error('unsupported-call', message, FOR_LONE_WATCH);
  const needsSlot = instead === TO_SCRIPT && command === 'transaction' && sharing(operation.keys) !== 'same';
  return error('unsupported-call', message, needsSlot ? oneSlotFix(operation, driver, tags, true) : instead);
}
