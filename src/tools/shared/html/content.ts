import type { BenchResult } from '../../bench/result.js';
import type { Inspection } from '../../inspect/result.js';
import type { Finding } from '../finding.js';

export type Status = 'pass' | 'fail' | 'not checked';

export interface ChecklistLine {
  readonly title: string;
  readonly status: Status;
  /** One or more sentences. */
  readonly evidence: string | readonly string[];
}

/** What `renderPage` of page.ts shows. All of it is plain, untrusted text. */
export interface PageContent {
  /** Such as `Go-live check`. */
  readonly title: string;
  /** What was looked at: directories, and URLs without credentials. */
  readonly subjects: readonly string[];
  /** `headline` is a few words, such as `No go`; `detail` is a sentence or two. */
  readonly verdict: { readonly status: Status | 'warn'; readonly headline: string; readonly detail: string };
  readonly checklist?: readonly ChecklistLine[] | undefined;
  readonly inspection?: Inspection | undefined;
  readonly bench?: BenchResult | undefined;
  /** All that are to be listed, those of `inspection` and `bench` included. */
  readonly findings: readonly Finding[];
}
