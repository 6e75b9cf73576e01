/** Gathers the Spring properties that findings ask for into one block to paste. */

import { groupBy } from '../../base/maps.js';
import { fileNameOf } from './files/source-file.js';
import type { SettingsBlock } from './result.js';
import type { Issue, Setting } from './rules/problem.js';

/** In YAML it is a document of its own, since a file can't have `spring:` twice. Spring lets the last one win. */
function blockOf(settings: readonly Setting[]): SettingsBlock {
  const { file, gate } = settings[0] as Setting;
  const isYaml = !fileNameOf(file.path).endsWith('.properties');
  const values = new Map([...(gate ? [gate] : []), ...settings].map(({ name, value }) => [name, value]));
  const lines = Array.from(values, ([name, value]) =>
    isYaml ? `${name}: ${/^[\w.-]+$/.test(value) ? value : JSON.stringify(value)}` : `${name}=${value}`,
  );
  const start = isYaml ? ['---'] : /^[#!]---\s*$/m.test(file.text) ? ['#---'] : [];
  const conditions = [...new Set(settings.flatMap((each) => each.conditions))];
  const bean = settings.find((each) => each.bean)?.bean;
  return { file: file.name, text: [...start, ...lines].join('\n'), conditions, ...(bean && { bean }) };
}

export function settingsBlocks(issues: readonly Issue[]): SettingsBlock[] {
  const settings = issues.flatMap((issue) => issue.settings ?? []);
  return Array.from(groupBy(settings, ({ file, gate }) => `${file.path} ${gate?.value}`).values(), blockOf);
}
