/** The heaviest of any number of items, in memory for only those. */
export class Top<T> {
  /** Heaviest first. */
  readonly items: T[] = [];

  constructor(
    private readonly size: number,
    private readonly weigh: (item: T) => number,
  ) {}

  add(item: T): void {
    const weight = this.weigh(item);
    const last = this.items[this.size - 1];
    if (last !== undefined && weight <= this.weigh(last)) return;
    this.items.splice(this.items.findLastIndex((other) => this.weigh(other) >= weight) + 1, 0, item);
    this.items.splice(this.size);
  }
}
