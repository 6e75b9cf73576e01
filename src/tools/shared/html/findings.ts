import { groupBy } from '../../../base/maps.js';
import { type Finding, SEVERITIES } from '../finding.js';
import { formatCount } from '../units.js';
import { html, type Markup, placeOf, prose } from './markup.js';

/** What `check` knows of a finding beyond the other tools. */
export interface ShownFinding extends Finding {
  /** The numbers of the items of the checklist that cite it. */
  readonly items?: readonly number[];
  /** Its line for the file of accepted findings, without the reason. */
  readonly acceptAs?: string;
}

/** The id of the element of the finding with this index. */
export function anchorOf(index: number): string {
  return `finding-${index + 1}`;
}

export function fixOf({ fix }: Pick<Finding, 'fix'>): Markup {
  return html`<p class="fix"><b>Fix</b> ${prose(fix)}</p>`;
}

export function otherPlacesOf({ places = [] }: Finding): Markup | false {
  return places.length > 0 && html`<p class="keys">Also at ${places.map((place) => html`${placeOf(place)} `)}</p>`;
}

export function keysOf({ keys = [], moreKeys = 0 }: Finding): Markup | false {
  const more = moreKeys > 0 && `and ${formatCount(moreKeys)} more`;
  return keys.length > 0 && html`<p class="keys">${keys.map((key) => html`<code>${key}</code> `)}${more}</p>`;
}

function item(finding: ShownFinding, index: number): Markup {
  const { rule, severity, message, items = [], acceptAs } = finding;
  const links = items.map((number) => html`<a href="#item-${number}">item ${number}</a> `);
  return html`<li class="finding" id="${anchorOf(index)}" data-severity="${severity}" data-rule="${rule}" data-items="${items.join(' ')}">
<div><span class="badge ${severity}">${severity}</span> <b>${rule}</b> ${placeOf(finding)}${links.length > 0 && html`<small>${links}</small>`}</div>
<div><p>${message}</p>${keysOf(finding)}${otherPlacesOf(finding)}${fixOf(finding)}
${acceptAs !== undefined && (severity === 'error' || items.length > 0) && html`<p class="accept">To accept it: <code>${acceptAs} # reason</code></p>`}</div></li>`;
}

function itemFilter(findings: readonly ShownFinding[]): Markup | false {
  const numbers = [...new Set(findings.flatMap(({ items = [] }) => items))].sort((a, b) => a - b);
  const options = numbers.map((number) => html`<option value="${number}">Item ${number}</option>`);
  return (
    numbers.length > 0 &&
    html`<select id="item" aria-label="Item"><option value="">All items</option>${options}</select>`
  );
}

export function findingsSection(findings: readonly ShownFinding[]): Markup {
  const groups = SEVERITIES.map((severity) => {
    const alike = [...findings.entries()].filter(([, one]) => one.severity === severity);
    return { severity, alike: [...groupBy(alike, ([, { rule }]) => rule).values()].flat() };
  });
  const rules = [...new Set(findings.map(({ rule }) => rule))].sort();
  const filters = html`<form class="filters" role="search">
${groups.map(({ severity, alike }) => html`<label class="badge ${severity}"><input type="checkbox" name="severity" value="${severity}" checked> ${severity}s (${formatCount(alike.length)})</label>`)}
${itemFilter(findings)}<select id="rule" aria-label="Rule"><option value="">All rules</option>${rules.map((rule) => html`<option>${rule}</option>`)}</select>
<input id="search" type="search" placeholder="Filter by key, file or text" aria-label="Filter by key, file or text"></form>`;
  const list = groups.map(({ alike }) => alike.map(([index, finding]) => item(finding, index)));
  return html`<section id="findings"><header><h2>Findings</h2><p id="shown" role="status">${findings.length === 0 && 'None.'}</p></header>
${findings.length > 0 && html`${filters}<ul class="card findings">${list}</ul>`}</section>`;
}
