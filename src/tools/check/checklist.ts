import type { Status } from '../shared/html/content.js';
import {
  declaredKeys,
  keyCounts,
  multiKeyOperations,
  scriptTags,
  slowCommands,
  splitWork,
  topologyRefresh,
} from './code-lines.js';
import { evenSpread, hotTags, largeValues, loadTested, plainKeys } from './data-lines.js';
import type { Evidence, Opinion } from './evidence.js';

export interface Answer {
  /** From 1 to 12. */
  readonly number: number;
  readonly title: string;
  readonly status: Status;
  /** Sentences, each after the name of the tool that it comes from. Never empty. */
  readonly evidence: readonly string[];
}

const SOURCE = 'source code or configuration that shows it (--source)';
const DATA = 'a server with real data (--from)';
const CALLS = 'source code that calls Redis (--source), or traffic with such calls (--from or --log)';

const LINES: readonly (readonly [title: string, opinions: (evidence: Evidence) => Opinion[], needs: string])[] = [
  ['Keys are plain strings', plainKeys, 'source code (--source), traffic (--log) or data (--from)'],
  ["Slow commands can't block the rest", slowCommands, SOURCE],
  ['Topology refresh is periodic and adaptive', topologyRefresh, SOURCE],
  ['Every multi-key operation has a cross-slot answer', multiKeyOperations, CALLS],
  ['Keys spread evenly over slots', evenSpread, DATA],
  ['Large values are limited', largeValues, DATA],
  ['Batches were load-tested on the cluster', loadTested, 'the cluster (--to)'],
  ['Scripts get every key through KEYS', declaredKeys, CALLS],
  ['Key counts match, and values go in ARGV', keyCounts, CALLS],
  ["Each script's keys share a non-empty tag", scriptTags, CALLS],
  ['No tag makes a hot slot', hotTags, `${DATA}, or its traffic (--log)`],
  ["Work that can't share a slot is split, with compensation", splitWork, CALLS],
];

/** The first kind of opinion that there is decides, and is shown with the kinds that follow it here. */
const DECISIONS: readonly (readonly [Status, ...Opinion['kind'][]])[] = [
  ['fail', 'against'],
  ['not checked', 'doubt'],
  ['pass', 'for', 'remark'],
];

/** A line passes only on something that was seen, never on the absence of findings alone. */
export function answerChecklist(evidence: Evidence): Answer[] {
  return LINES.map(([title, opinionsOn, needs], index) => {
    const opinions = opinionsOn(evidence);
    const said = (...kinds: Opinion['kind'][]): string[] =>
      kinds
        .flatMap((wanted) => opinions.filter(({ kind }) => kind === wanted))
        .map(({ tool, text }) => `${tool}: ${text}`);
    const line = { number: index + 1, title };
    for (const [status, ...kinds] of DECISIONS) {
      if (opinions.some(({ kind }) => kind === kinds[0])) return { ...line, status, evidence: said(...kinds) };
    }
    return { ...line, status: 'not checked', evidence: [...said('remark'), `This needs ${needs}.`] };
  });
}
