/** The map's value for a key. One that is missing is created and stored first. */
export function getOrCreate<K, V>(map: Map<K, V> | WeakMap<K & object, V>, key: K, create: (key: K) => V): V {
  let value = map.get(key as K & object);
  if (value === undefined) {
    value = create(key);
    map.set(key as K & object, value);
  }
  return value;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<K, T>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) getOrCreate(groups, keyOf(item), () => []).push(item);
  return groups;
}
