/**
 * A 64-bit hash that can be fed in pieces. It guards against accidents, not forgery: a call into node:crypto for each
 * key and element would cost more than all the rest of the copy. State files hold its results, so they must never change.
 */
export class Hasher {
  high = 0;
  low = 0;

  start(seed: number): this {
    this.high = seed ^ 0x243f6a88;
    this.low = 0x13198a2e;
    return this;
  }

  /** Text that is cut into several writes hashes as it does in one. */
  write(text: string): this {
    let { high, low } = this;
    for (let i = 0; i < text.length; i++) {
      const mixed = Math.imul(low ^ text.charCodeAt(i), 0x9e3779b1);
      low = (high + (mixed ^ (mixed >>> 15))) | 0;
      high = (mixed << 13) | (mixed >>> 19);
    }
    this.high = high;
    this.low = low;
    return this;
  }

  /** Takes in a 32-bit number, and spreads every bit so far over both halves. */
  mix(number: number): this {
    this.low = scramble(this.low ^ number) ^ this.high;
    this.high = scramble(this.high + scramble(this.low));
    return this;
  }

  /** Text with an end, so that `ab`, `c` differs from `a`, `bc`. */
  item(text: string): this {
    return this.write(text).mix(text.length);
  }
}

function scramble(number: number): number {
  const once = Math.imul(number ^ (number >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
