/** A plan may build its scripts from its input, so their number has no limit. */
const MOST_KEPT = 1000;

/** Remembers what was worked out from a script's text. */
export function cacheBySource<T extends object | string>(derive: (source: string) => T): (source: string) => T {
  const kept = new Map<string, T>();
  return (source) => {
    let value = kept.get(source);
    if (value === undefined) {
      if (kept.size === MOST_KEPT) kept.clear();
      value = derive(source);
      kept.set(source, value);
    }
    return value;
  };
}
