import fc from 'fast-check';
import { expect, it } from 'vitest';
import { bytes, number, text } from '../../src/codecs/index.js';
import { decodeJdkString, isJdkSerialized } from '../../src/protocol/jdk.js';

it('gives back any finite number', () => {
  const codec = number();
  fc.assert(
    fc.property(
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      (value) => codec.decode(codec.encode(value) as string) === value,
    ),
    { seed: 1, numRuns: 2000 },
  );
});

it.each(['', ' 1', '0x10', 'Infinity', '1e999', '1,5', '9007199254740993'])(
  'does not read %j as a number',
  (stored) => {
    expect(() => number().decode(stored)).toThrow(expect.objectContaining({ name: 'CodecError' }));
  },
);

it.each([
  [number(), '1'],
  [number(), Number.NaN],
  [text(), 1],
  [text(), 'half \ud83d'],
  [bytes(), 'text'],
])('refuses to write what would come back as something else (%#)', (codec, value) => {
  expect(() => codec.encode(value)).toThrow(expect.objectContaining({ name: 'CodecError' }));
});

it.each([
  ['aced00057400026869', 'hi'],
  ['aced0005740000', ''],
  ['aced000574000dc3a9c080e282aceda0bdedb880', 'é\0€😀'],
  ['aced00057c00000000000000026869', 'hi'],
  ['aced00057400036869', undefined],
  ['aced0005740001c3', undefined],
  ['aced0005740003eda0bd', undefined],
  ['aced000573720011', undefined],
  ['aced0005', undefined],
])('decodes the JDK-serialized bytes %s as %j', (hex, string) => {
  expect(isJdkSerialized(Buffer.from(hex, 'hex'))).toBe(true);
  expect(decodeJdkString(Buffer.from(hex, 'hex'))).toBe(string);
});

it('does not take other bytes for JDK-serialized ones', () => {
  expect(['', 'aced', '6869aced0005'].map((hex) => isJdkSerialized(Buffer.from(hex, 'hex')))).toEqual([
    false,
    false,
    false,
  ]);
});
