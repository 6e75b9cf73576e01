/** No command, option or count is longer. The bound keeps a large value from being decoded. */
const LONGEST_WORD = 64;

/** An argument as a lower-case word, to compare with a keyword. Empty for what can't be one. */
export function wordOf(argument: unknown): string {
  if (typeof argument === 'number' || typeof argument === 'bigint') return String(argument);
  if (typeof argument === 'string') return argument.length > LONGEST_WORD ? '' : argument.toLowerCase();
  if (!(argument instanceof Uint8Array) || argument.length > LONGEST_WORD) return '';
  return String.fromCharCode(...argument).toLowerCase();
}
