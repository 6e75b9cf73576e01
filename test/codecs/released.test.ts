import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { defineKey } from '../../src/codecs/define-key.js';
import { json, number, text } from '../../src/codecs/index.js';

const { keys, values } = JSON.parse(readFileSync(new URL('fixtures/stored-0.1.json', import.meta.url), 'utf8'));
const codecs = { json: json(), 'json 2': json({ version: 2 }), text: text(), number: number() };

describe('what version 0.1 stored', () => {
  it.each(keys)('has the same name: $key', ({ pattern, ids, key }) => {
    const last = /<(\w+)>$/.exec(pattern)?.[1];
    const withDots = pattern.replace(/>$/, '...>');
    for (const today of String(ids[last]).includes(':') ? [withDots] : [pattern, withDots]) {
      const family = defineKey(today, 'string');
      expect(String(family(ids))).toBe(key);
      expect(family.parse(key)).toEqual(Object.fromEntries(Object.entries(ids).map(([name, id]) => [name, `${id}`])));
    }
  });

  it.each(values)('is read and written as before: $codec $stored', ({ codec, value, stored }) => {
    expect(codecs[codec].decode(stored)).toEqual(value);
    expect(codecs[codec].encode(value)).toBe(stored);
  });
});
