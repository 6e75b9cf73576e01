import type { Finding } from '../shared/finding.js';

export interface SarifTool {
  readonly version: string;
  /** What each rule finds, by its name. */
  readonly rules: Readonly<Record<string, string>>;
  /** The path of a finding's file from the directory in which the log is read. */
  pathOf(file: string): string;
}

/** Findings as a SARIF 2.1.0 log, whose levels have the names of the severities. */
export function sarifLog(findings: readonly Finding[], { version, rules, pathOf }: SarifTool): object {
  const names = Object.keys(rules);
  const results = findings.map(({ rule, severity, message, fix, file, line, keys }) => {
    const uri = file && pathOf(file).split('/').map(encodeURIComponent).join('/');
    const region = line === undefined ? undefined : { startLine: line };
    // In a SARIF message, `[text](target)` is a link.
    const text = `${message}${keys?.length ? ` Keys: ${keys.join(', ')}.` : ''} Fix: ${fix}`.replace(
      /\[(?=[^\]]*\]\()/g,
      '\\[',
    );
    return {
      ruleId: rule,
      ruleIndex: names.indexOf(rule),
      level: severity,
      message: { text },
      locations: uri ? [{ physicalLocation: { artifactLocation: { uri }, region } }] : [],
    };
  });
  const descriptors = Object.entries(rules).map(([id, text]) => ({ id, shortDescription: { text } }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'slotwise', version, rules: descriptors } }, results }],
  };
}
