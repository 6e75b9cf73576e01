/** False if the text holds half of a surrogate pair, which UTF-8 would replace with U+FFFD. */
export function isWellFormed(text: string): boolean {
  // Node 20 has the method, but TypeScript declares it only from ES2024 on.
  return (text as string & { isWellFormed(): boolean }).isWellFormed();
}
