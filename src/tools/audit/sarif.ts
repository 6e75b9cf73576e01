import type { Finding } from '../shared/finding.js';
import { rulesOf } from '../shared/rules.js';

export interface SarifTool {
  readonly version: string;
  /** The path of a finding's file from the directory in which the log is read. */
  pathOf(file: string): string;
}

/** Findings as a SARIF 2.1.0 log, whose levels have the names of the severities. */
export function sarifLog(findings: readonly Finding<'audit'>[], { version, pathOf }: SarifTool): object {
  const descriptors = Array.from(rulesOf('audit'), ([id, rule]) => ({ id, shortDescription: { text: rule.problem } }));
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
      ruleIndex: descriptors.findIndex(({ id }) => id === rule),
      level: severity,
      message: { text },
      locations: uri ? [{ physicalLocation: { artifactLocation: { uri }, region } }] : [],
    };
  });
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'slotwise', version, rules: descriptors } }, results }],
  };
}
