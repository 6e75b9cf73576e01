import { CodecError } from '../errors.js';

/** A codec's objection to a value. `reason` goes after the key's name in the message, so it must not quote the value. */
export function refusal(reason: string, options?: ErrorOptions): CodecError {
  return new CodecError(reason, 'CODEC', 'not-run', options);
}
