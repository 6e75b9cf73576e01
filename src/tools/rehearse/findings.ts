import { displayKey, printable } from '../../base/display.js';
import type { LuaFinding } from '../../lua/analyze.js';
import { counted } from '../shared/findings-text.js';
import { formatCount } from '../shared/units.js';
import { adviceOn, type Circumstances } from './advice.js';
import type { Group } from './incidents.js';
import { behindProxy } from './proxy/advice.js';
import type { ClientCount, RehearsalFinding } from './result.js';
import type { KnownScript } from './scripts.js';
import { isSocket } from './socket-sessions.js';
import type { Tally } from './tally.js';

const CLIENTS_LISTED = 10;
const NAMED = 3;

function some(items: readonly string[], more: string): string {
  return items.slice(0, NAMED).join(', ') + (items.length > NAMED ? ` and ${more}` : '');
}

function clientsOf({ clients }: Group, { clientNames }: Tally): ClientCount[] {
  return [...clients]
    .sort(([, a], [, b]) => b.count - a.count)
    .slice(0, CLIENTS_LISTED)
    .map(([address, { count }]) => {
      const name = clientNames.get(address);
      return { address: displayKey(address), name: name ? printable(name) : undefined, count };
    });
}

export function groupFinding(group: Group, tally: Tally, circumstances: Circumstances): RehearsalFinding {
  const { rule, command, inScript, members, count, samples, detail } = group;
  const advice = adviceOn(group, circumstances);
  const {
    severity,
    problem: what,
    fix,
    remedy,
  } = circumstances.withoutProxy ? advice : behindProxy(advice, group, tally, circumstances.effect);
  const keys = (samples[0] ?? []).map(({ name, newName }) => displayKey(rule === 'key-collision' ? name : newName));
  const patterns = members.map(({ pattern }) => displayKey(pattern.text));
  const listed = patterns.map((pattern, i) => (members[i]?.several ? `${pattern} (several)` : pattern));
  const on = listed.length > 0 ? ` on ${listed.join(', ')}` : keys.length > 0 ? ' on further patterns' : '';
  const clients = clientsOf(group, tally);
  const senders = clients.map(({ address, name }) => (name ? `${address} (${name})` : address));
  const problem = `${command}${inScript ? ' in a script' : ''}${on}: ${what}`;
  const lines = [
    problem,
    `Seen ${counted(count, 'time')}, from ${some(senders, 'others')}.${detail ? ` Example: ${printable(detail)}` : ''}`,
  ];
  const spansCommands = rule === 'cross-slot-transaction' || rule === 'cross-slot-watch';
  if (spansCommands && clients.some(({ address }) => isSocket(address))) {
    lines.push(
      "Clients of a Unix socket share one address, so a key here may be of another's command that came just before.",
    );
  }
  return {
    rule,
    severity,
    message: lines.join('\n'),
    problem,
    fix: printable(fix),
    keys,
    command,
    inScript,
    patterns,
    count,
    clients,
    remedy,
  };
}

/** The analyzer's messages quote the source, which may hold values. So only the places are named. */
function placesIn({ label, analysis }: KnownScript, wanted: (finding: LuaFinding) => boolean): string | undefined {
  const lines = new Set(analysis?.findings.filter(wanted).map(({ line }) => `line ${line}`));
  return lines.size > 0 ? `${printable(label)} (${some([...lines], 'more')})` : undefined;
}

const SCRIPT_RULES: readonly (Pick<RehearsalFinding, 'rule' | 'severity' | 'message' | 'fix'> & {
  /** The message for a proxy's traffic, which doesn't show what a script does. */
  fromProxy?: string;
  /** How to name a script that it applies to. */
  name(script: KnownScript, behindProxy: boolean): string | undefined;
})[] = [
  {
    rule: 'undeclared-script-key',
    severity: 'warning',
    message: 'A key does not come whole from KEYS, though no call was seen to touch an undeclared one',
    fix: 'Pass every key in KEYS. slotwise audit on the source shows each place.',
    name: (script) =>
      script.strayed
        ? undefined
        : placesIn(script, ({ rule, severity }) => severity === 'error' && rule !== 'database'),
  },
  {
    rule: 'database',
    severity: 'warning',
    message: 'A script has a command for another database, and a cluster has only database 0',
    fix: 'Keep the data apart with a key prefix, and pass those keys in KEYS.',
    name: (script) => placesIn(script, ({ rule }) => rule === 'database'),
  },
  {
    rule: 'script-key-count',
    severity: 'warning',
    message: 'An entry of KEYS is never used as a key, yet it has to be in the same slot as the others',
    fix: 'Pass it in ARGV.',
    name: (script) => placesIn(script, ({ rule }) => rule === 'key-as-value'),
  },
  {
    rule: 'unresolved-script',
    severity: 'note',
    message: 'The source was never seen or could not be followed, so only the calls that ran were checked',
    fromProxy: 'The source was never seen, so only its KEYS were checked',
    fix: 'Run slotwise audit on the source, or start the rehearsal before the application loads its scripts.',
    // The proxy goes by the text, whatever a script was seen to touch.
    name: ({ label, analysis, strayed, isMany }, behindProxy) =>
      (!strayed || isMany || behindProxy) && (analysis?.verdict ?? 'unknown') === 'unknown'
        ? printable(label)
        : undefined,
  },
];

const JUDGED_BY_PROXY: ReadonlySet<string> = new Set(['undeclared-script-key', 'unresolved-script']);

/** `judged` are the scripts whose keys the proxy's own rules have judged. */
export function scriptFindings({ scriptsRun, proxy }: Tally, judged?: ReadonlySet<KnownScript>): RehearsalFinding[] {
  const scripts = [...scriptsRun].sort(([, a], [, b]) => b - a);
  return SCRIPT_RULES.flatMap(({ name, message, fromProxy, ...rest }) => {
    const affected = scripts.flatMap(([script, runs]) => {
      const label =
        judged?.has(script) && JUDGED_BY_PROXY.has(rest.rule) ? undefined : name(script, proxy !== undefined);
      return label === undefined ? [] : [{ label, runs }];
    });
    if (affected.length === 0) return [];
    const labels = affected.map(({ label }) => label);
    const count = affected.reduce((sum, { runs }) => sum + runs, 0);
    const named = some(labels, `${formatCount(labels.length - NAMED)} more`);
    const problem = `${(proxy && fromProxy) ?? message}: ${named}.`;
    return [{ ...rest, message: `${problem}\nCalled ${counted(count, 'time')}.`, problem, count, inScript: true }];
  });
}
