import { LOOKS, type Status } from '../shared/html/content.js';
import { html, type Markup, prose } from '../shared/html/markup.js';
import type { Answer } from './checklist.js';

const STATUSES: readonly Status[] = ['fail', 'not checked', 'pass'];

function item({ title, status, evidence }: Answer, index: number): Markup {
  return html`<li><span class="badge ${LOOKS[status].tone}">${LOOKS[status].sign} ${status}</span>
<div><h3>${index + 1}. ${title}</h3>${[evidence].flat().map((text) => html`<p>${prose(text)}</p>`)}</div></li>`;
}

export function checklistSection(lines: readonly Answer[]): Markup {
  const totals = STATUSES.map((status) => `${lines.filter((line) => line.status === status).length} ${status}`);
  return html`<section id="checklist"><header><h2>Checklist</h2><p>${totals.join(' · ')}</p></header>
<ol class="card checklist">${lines.map(item)}</ol></section>`;
}
