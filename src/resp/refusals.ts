/** What an error from the server proves. Every part of slotwise that retries, or tells an outcome, asks here. */

/** The first words of the refusals that pass: the command did not run, and may well work later or on another node. */
export const TEMPORARY_REFUSALS: readonly string[] = [
  'MOVED',
  'ASK',
  'TRYAGAIN',
  'CLUSTERDOWN',
  'LOADING',
  'BUSY',
  'MASTERDOWN',
  'READONLY',
  'NOREPLICAS',
  'NOSCRIPT',
];

/** `code` is an error's first word. */
export function isTemporaryRefusal(code: string): boolean {
  return TEMPORARY_REFUSALS.includes(code);
}
