/** The errors with which a codec refuses a value. */
import { displayKey } from '../base/display.js';
import { CodecError } from '../base/errors.js';

/** `reason` goes after the key's name in the message, so it must not quote the value. */
export function refusal(reason: string, options?: ErrorOptions): CodecError {
  return new CodecError(reason, 'CODEC', 'not-run', options);
}

export function roundingRefusal(): CodecError {
  return new CodecError(
    'it holds an integer past 2^53, which a number would round. Store such integers as strings, or read this one with text().',
    'INTEGER_RANGE',
  );
}

/** Where in a value something lies, as `value.items[2].price`. */
export function describePath(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return displayKey(`value${steps.join('')}`);
}
