/** What a scan finds, for `for await`. */
export interface Scan<T> extends AsyncIterableIterator<T> {
  /** The rest of the same items in arrays, as the servers give them, for work on many at once. None is empty. */
  pages(): AsyncIterableIterator<T[]>;
}

/** The items of a sequence of pages. Unlike a generator, it costs one promise per item, not several. */
export class Items<T> implements Scan<T> {
  private page: readonly T[] = [];
  private at = 0;
  private ended = false;
  private turning: Promise<boolean> | undefined;

  constructor(private readonly source: AsyncGenerator<readonly T[]>) {}

  next(): Promise<IteratorResult<T, undefined>> {
    if (this.at < this.page.length) return Promise.resolve({ done: false, value: this.page[this.at++] as T });
    return this.turn().then((more) => (more ? this.next() : { done: true, value: undefined }));
  }

  async return(): Promise<IteratorReturnResult<undefined>> {
    this.ended = true;
    this.page = [];
    await this.source.return(undefined);
    return { done: true, value: undefined };
  }

  pages(): AsyncIterableIterator<T[]> {
    const pages: AsyncIterableIterator<T[]> = {
      next: () => this.rest(),
      return: () => this.return(),
      [Symbol.asyncIterator]: () => pages,
    };
    return pages;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  private async rest(): Promise<IteratorResult<T[], undefined>> {
    while (this.at >= this.page.length) if (!(await this.turn())) return { done: true, value: undefined };
    const value = this.page.slice(this.at);
    this.at = this.page.length;
    return { done: false, value };
  }

  /** False at the end. Callers that ask at once share one page. */
  private turn(): Promise<boolean> {
    this.turning ??= this.load();
    return this.turning;
  }

  private async load(): Promise<boolean> {
    try {
      const { done, value } = await this.source.next();
      if (done || this.ended) return false;
      this.page = value;
      this.at = 0;
      return true;
    } finally {
      this.turning = undefined;
    }
  }
}
