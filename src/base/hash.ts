/** Takes one more number into a 32-bit hash. It is for tables in memory: no such hash is stored, so it may change. */
export function hashStep(hash: number, number: number): number {
  const mixed = Math.imul(hash ^ number, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}
