import type { ChecklistLine, PageContent, Status } from '../shared/html/content.js';
import { html, type Markup, prose } from '../shared/html/markup.js';

const STATUSES: readonly Status[] = ['fail', 'not checked', 'pass'];

/** The class that colours a status, and a sign for those who can't tell the colours apart. */
export const LOOKS: Record<PageContent['verdict']['status'], { tone: string; sign: string }> = {
  pass: { tone: 'good', sign: '✓' },
  fail: { tone: 'error', sign: '✕' },
  warn: { tone: 'warning', sign: '!' },
  'not checked': { tone: 'note', sign: '?' },
};

function item({ title, status, evidence }: ChecklistLine, index: number): Markup {
  return html`<li><span class="badge ${LOOKS[status].tone}">${LOOKS[status].sign} ${status}</span>
<div><h3>${index + 1}. ${title}</h3>${[evidence].flat().map((text) => html`<p>${prose(text)}</p>`)}</div></li>`;
}

export function checklistSection(lines: readonly ChecklistLine[]): Markup {
  const totals = STATUSES.map((status) => `${lines.filter((line) => line.status === status).length} ${status}`);
  return html`<section id="checklist"><header><h2>Checklist</h2><p>${totals.join(' · ')}</p></header>
<ol class="card checklist">${lines.map(item)}</ol></section>`;
}
