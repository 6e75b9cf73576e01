/**
 * Whether this decimal text is an integer that a JavaScript number would change. Past 2^53, the text that a number
 * prints as still counts as exact: it is what writing that number stores.
 */
export function wouldRound(decimal: string): boolean {
  if (decimal.length < 16 || !/^-?\d+$/.test(decimal)) return false;
  const number = Number(decimal);
  return !Number.isSafeInteger(number) && String(number) !== decimal;
}
