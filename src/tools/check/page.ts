import { benchTables, describeBench } from '../bench/text.js';
import { inspectionSections } from '../inspect/page.js';
import { counted } from '../shared/findings-text.js';
import type { PageContent, Status } from '../shared/html/content.js';
import { tablesSection } from '../shared/html/tables.js';
import { checklistSection } from './checklist-section.js';
import type { CheckResult } from './judge.js';

export function bannerOf({ verdict, checklist, findings, interrupted }: CheckResult): PageContent['banner'] {
  const count = (wanted: Status): number => checklist.filter(({ status }) => status === wanted).length;
  const errors = findings.filter(({ severity, tool }) => severity === 'error' && tool !== 'check').length;
  const detail = [
    `Of ${checklist.length} lines: ${count('pass')} passed, ${count('fail')} failed, ${count('not checked')} not checked.`,
    errors > 0 && `${counted(errors, 'error')} must be fixed first.`,
    interrupted && 'The check was interrupted.',
  ]
    .filter(Boolean)
    .join(' ');
  if (verdict === 'go') return { status: 'pass', headline: 'Go', detail };
  if (verdict === 'no-go') return { status: 'fail', headline: 'No go', detail };
  return { status: 'not checked', headline: 'Not enough evidence', detail };
}

export function checkPage(result: CheckResult): PageContent {
  const { subjects, checklist, inspection, bench, findings } = result;
  const sections = [
    { id: 'checklist', name: 'Checklist', markup: checklistSection(checklist) },
    ...inspectionSections(inspection, findings),
    ...(bench ? [tablesSection('load', 'Load test', describeBench(bench), benchTables(bench))] : []),
  ];
  return { title: 'Go-live check', subjects, banner: bannerOf(result), sections };
}
