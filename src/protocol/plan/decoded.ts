import { decodeJdkString } from '../jdk.js';

/** A key as a plan's rules see it. The serializer's header is not valid UTF-8, so such a key is never text. */
export function decoded(key: string | Buffer, decodeJdk: boolean): string | Buffer {
  return (decodeJdk && typeof key !== 'string' ? decodeJdkString(key) : undefined) ?? key;
}
