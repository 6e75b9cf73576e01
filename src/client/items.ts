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
