/** First in, first out, in constant time; `Array.shift` copies a long array. */
export class Queue<T> {
  private items: (T | undefined)[] = [];
  private head = 0;
  private tail = 0;

  get length(): number {
    return this.tail - this.head;
  }

  /** The item that is `index` places from the front. */
  at(index: number): T | undefined {
    return this.items[this.head + index];
  }

  push(item: T): void {
    this.items[this.tail++] = item;
  }

  shift(): T | undefined {
    if (this.head === this.tail) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head === this.tail) {
      if (this.tail > 16384) this.items = [];
      this.head = this.tail = 0;
    } else if (this.head > 1024 && this.head * 2 > this.tail) {
      this.replace(this.toArray());
    }
    return item;
  }

  toArray(): T[] {
    return this.items.slice(this.head, this.tail) as T[];
  }

  /** Takes `items` as its content. */
  replace(items: T[]): void {
    this.items = items;
    this.head = 0;
    this.tail = items.length;
  }

  takeAll(): T[] {
    const items = this.toArray();
    this.replace([]);
    return items;
  }
}
