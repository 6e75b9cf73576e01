/** The items of a sequence of pages. Unlike a generator, it costs one promise per item, not several. */
export class Items<T> implements AsyncIterableIterator<T> {
  private page: readonly T[] = [];
  private at = 0;
  private turning: Promise<boolean> | undefined;

  constructor(private readonly pages: AsyncGenerator<readonly T[]>) {}

  next(): Promise<IteratorResult<T, undefined>> {
    if (this.at < this.page.length) return Promise.resolve({ done: false, value: this.page[this.at++] as T });
    this.turning ??= this.turn();
    return this.turning.then((more) => (more ? this.next() : { done: true, value: undefined }));
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    this.page = [];
    await this.pages.return(undefined);
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  private async turn(): Promise<boolean> {
    try {
      const { done, value } = await this.pages.next();
      this.page = done ? [] : value;
      this.at = 0;
      return !done;
    } finally {
      this.turning = undefined;
    }
  }
}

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
