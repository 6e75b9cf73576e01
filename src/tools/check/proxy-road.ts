/** Behind the proxy an application keeps its client and its names. This decides which findings count there. */
import { sha1 } from '../../engine/script-text.js';
import { analyzeScript } from '../../lua/analyze.js';
import type { ProxySettings } from '../../protocol/proxy-report.js';
import type { RuleName } from '../shared/rules.js';
import type { Evidence, Found } from './evidence.js';

export type Flags = Pick<ProxySettings, 'emulate' | 'trust'>;

const AS_BYTES = 'The proxy passes names and values on as they are.';
const SAME_CLIENT = 'The application keeps its client for one server.';
const AS_TODAY = 'KEYS holds up the cluster no longer than it does the server of today.';
const BY_TRAFFIC = 'Behind the proxy, the traffic shows what such code sends.';

const SHOW_SCRIPTS =
  "The proxy judges a script by its text, and may refuse it. Give its source with --source. For a library's, send SCRIPT FLUSH to --from during the watch, so that clients give their scripts again.";

const NO_MATTER: Partial<Record<RuleName, string>> = {
  'jdk-keys': AS_BYTES,
  'binary-key': AS_BYTES,
  'jdk-values': AS_BYTES,
  'class-names-in-json': AS_BYTES,
  'jdk-fields': `${AS_BYTES} The switch needs --accept jdk-fields.`,
  'standalone-client': SAME_CLIENT,
  'topology-refresh': SAME_CLIENT,
  'connection-pool': SAME_CLIENT,
  'missing-timeout': SAME_CLIENT,
  'replica-reads': SAME_CLIENT,
  'blocking-keys': AS_TODAY,
  'keyspace-events': 'The proxy gathers the events of every shard.',
  'unread-file': BY_TRAFFIC,
  'unresolved-call': BY_TRAFFIC,
};

export function flagWords({ emulate, trust }: Flags): string[] {
  return [...emulate.map((name) => `--emulate ${name}`), ...trust.map((name) => `--trust-script ${name}`)];
}

/** The audit writes SHA for a script in a string, and doesn't say which. So that counts once all that need it have trust. */
function withInlineTrust(flags: Flags, scripts: readonly string[]): Flags {
  const lacksTrust = (text: string): boolean => {
    const { verdict, library } = analyzeScript(text);
    return verdict === 'unsafe' && !flags.trust.some((word) => word === sha1(text) || word === library?.toLowerCase());
  };
  return flags.trust.length === 0 || scripts.some(lacksTrust) ? flags : { ...flags, trust: [...flags.trust, 'SHA'] };
}

function has(flags: Flags, flag: string): boolean {
  return (flag.startsWith('--trust-script') && flags.trust.includes('all')) || flagWords(flags).includes(flag);
}

function setAside(finding: Found, reason: string): Found {
  return { ...finding, excuse: { kind: 'set aside', reason } };
}

function ofCode(finding: Found<'audit'>, flags: Flags): Found {
  const { proxy, fix } = finding;
  if (proxy === undefined) return finding;
  if (proxy.carries === 'yes') return setAside(finding, 'The proxy carries it.');
  const needsOnlyFlags = proxy.rules.length === 0 && proxy.flags.length > 0;
  if (needsOnlyFlags && proxy.flags.every((flag) => has(flags, flag)))
    return setAside(finding, `The proxy carries it, with ${proxy.flags.join(' ')}.`);
  const advice = `Proxy: ${proxy.text}`;
  const severity = proxy.carries === 'unknown' ? 'note' : 'error';
  return { ...finding, severity, fix: proxy.carries === 'if' ? advice : `${advice} ${fix}` };
}

/** A rehearsal for a proxy lowers the severity of what that carries. */
function ofTraffic(finding: Found<'rehearse'>): Found {
  const { rule, severity, command } = finding;
  if (severity === 'error') return finding;
  if (command === 'KEYS') return setAside(finding, AS_TODAY);
  if (rule === 'unresolved-script') return { ...finding, fix: SHOW_SCRIPTS };
  if (rule === 'undeclared-script-key')
    return setAside(finding, 'The proxy runs the script, whose keys keep to one slot or are trusted to.');
  if (rule === 'script-key-count') return setAside(finding, 'Its KEYS share a slot, so the proxy runs it.');
  const isCarried = /^(cross-slot-|single-node-command$)/.test(rule) || (rule === 'database' && !finding.inScript);
  if (!isCarried) return finding;
  return setAside(finding, severity === 'note' ? 'The proxy carries it.' : 'The proxy emulates it, not atomically.');
}

export function judgedForProxy({ findings, inventory }: Evidence, given: Flags): Found[] {
  const flags = withInlineTrust(given, inventory?.scripts ?? []);
  return findings.map((finding) => {
    const reason = NO_MATTER[finding.rule];
    if (reason !== undefined) return setAside(finding, reason);
    if (finding.tool === 'audit') return ofCode(finding, flags);
    return finding.tool === 'rehearse' ? ofTraffic(finding) : finding;
  });
}
