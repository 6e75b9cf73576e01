import { type Finding, SEVERITIES } from '../finding.js';
import { formatCount } from '../units.js';
import { html, type Markup, prose } from './markup.js';

function item({ rule, severity, message, fix, file, line, keys = [] }: Finding): Markup {
  const place = file !== undefined && html`<code>${file}${line !== undefined && `:${line}`}</code>`;
  return html`<li class="finding" data-severity="${severity}" data-rule="${rule}">
<div><span class="badge ${severity}">${severity}</span> <b>${rule}</b> ${place}</div>
<div><p>${message}</p>
${keys.length > 0 && html`<p class="keys">${keys.map((key) => html`<code>${key}</code> `)}</p>`}
<p class="fix"><b>Fix</b> ${prose(fix)}</p></div></li>`;
}

export function findingsSection(findings: readonly Finding[]): Markup {
  const groups = SEVERITIES.map((severity) => ({
    severity,
    alike: findings.filter((one) => one.severity === severity),
  }));
  const rules = [...new Set(findings.map(({ rule }) => rule))].sort();
  const filters = html`<div class="filters" role="search">
${groups.map(({ severity, alike }) => html`<label class="badge ${severity}"><input type="checkbox" name="severity" value="${severity}" checked> ${severity}s (${formatCount(alike.length)})</label>`)}
<select id="rule" aria-label="Rule"><option value="">All rules</option>${rules.map((rule) => html`<option>${rule}</option>`)}</select>
<input id="search" type="search" placeholder="Filter by key, file or text" aria-label="Filter by key, file or text"></div>`;
  return html`<section id="findings"><header><h2>Findings</h2><p id="shown" role="status">${findings.length === 0 && 'None.'}</p></header>
${findings.length > 0 && html`${filters}<ul class="card findings">${groups.map(({ alike }) => alike.map(item))}</ul>`}</section>`;
}
