/** The heaviest of any number of items, in memory for only those. */
export class Top<T> {
  /** Heaviest first. */
  readonly items: T[] = [];

  constructor(
    private readonly size: number,
    private readonly weigh: (item: T) => number,
  ) {}

  /** Whether an item of this weight would get in, for a caller that would rather not build one in vain. */
  admits(weight: number): boolean {
    const last = this.items[this.size - 1];
    return last === undefined || weight > this.weigh(last);
  }

  add(item: T): void {
    const weight = this.weigh(item);
    if (!this.admits(weight)) return;
    this.items.splice(this.items.findLastIndex((other) => this.weigh(other) >= weight) + 1, 0, item);
    this.items.splice(this.size);
  }
}
