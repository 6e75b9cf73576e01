import type { Client } from '../client/client.js';
import { escapeGlob } from '../keys/glob.js';
import { keyPages } from './pages.js';

/** A store for Keyv, and so for cache-manager and NestJS. Keys are `namespace::key`. Closing the client is up to you. */
export class KeyvStore {
  /** Keyv offers its iterator only for dialects that it knows. */
  readonly opts = { dialect: 'redis', url: '' };
  /** Set by Keyv. */
  namespace: string | undefined = undefined;
  readonly #redis: Client;

  constructor(redis: Client<boolean>) {
    this.#redis = redis.with({ binary: false });
  }

  /** Errors reach Keyv as rejections, so there is nothing to emit. */
  on(): this {
    return this;
  }

  async get<Value>(key: string): Promise<Value | undefined> {
    return ((await this.#redis.get(this.#nameOf(key))) ?? undefined) as Value | undefined;
  }

  async getMany<Value>(keys: string[]): Promise<(Value | undefined)[]> {
    return (await this.#redis.mget(keys.map(this.#nameOf))).map((value) => (value ?? undefined) as Value | undefined);
  }

  async set(key: string, value: string, ttl?: number): Promise<boolean> {
    return (await this.#redis.set(this.#nameOf(key), value, expiryOf(ttl))) === 'OK';
  }

  async delete(key: string): Promise<boolean> {
    return (await this.#redis.unlink(this.#nameOf(key))) > 0;
  }

  async deleteMany(keys: string[]): Promise<boolean> {
    return (await this.#redis.unlink(keys.map(this.#nameOf))) > 0;
  }

  async has(key: string): Promise<boolean> {
    return (await this.#redis.exists(this.#nameOf(key))) > 0;
  }

  /** Removes this namespace's keys from every shard, and no others. */
  async clear(): Promise<void> {
    for await (const names of this.#pages()) await this.#redis.unlink(names);
  }

  async *iterator<Value>(): AsyncGenerator<[string, Awaited<Value>], void> {
    const prefix = this.#nameOf('').length;
    for await (const names of this.#pages()) {
      const values = await this.#redis.mget(names);
      for (const [i, name] of names.entries())
        if (values[i] !== null) yield [name.slice(prefix), values[i] as Awaited<Value>];
    }
  }

  readonly #nameOf = (key: string): string => `${this.namespace ?? ''}::${key}`;

  #pages(): AsyncGenerator<string[]> {
    return keyPages(this.#redis, `${escapeGlob(this.#nameOf(''))}*`);
  }
}

/** Keyv's lifetimes may have a fraction, or be over already. */
function expiryOf(ttl: number | undefined): { px?: number } {
  return typeof ttl === 'number' && ttl !== 0 && Number.isFinite(ttl) ? { px: Math.max(1, Math.ceil(ttl)) } : {};
}
