/** The pages of several sequences as they come, with each running one page ahead of the reader and no more. */
export async function* merged<T>(sequences: AsyncGenerator<T>[], mostAtOnce: number): AsyncGenerator<T> {
  const arrived: { sequence: AsyncGenerator<T>; result: PromiseSettledResult<IteratorResult<T>> }[] = [];
  let wake = (): void => {};
  let running = 0;
  const advance = (sequence: AsyncGenerator<T> | undefined): void => {
    if (sequence === undefined) return;
    running++;
    void Promise.allSettled([sequence.next()]).then(([result]) => {
      arrived.push({ sequence, result });
      wake();
    });
  };
  for (const sequence of sequences.splice(0, mostAtOnce)) advance(sequence);
  while (running > 0) {
    if (arrived.length === 0) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
    const { sequence, result } = arrived.shift() as (typeof arrived)[number];
    running--;
    if (result.status === 'rejected') throw result.reason;
    advance(result.value.done ? sequences.shift() : sequence);
    if (!result.value.done) yield result.value.value;
  }
}
