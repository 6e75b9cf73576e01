// Transactions whose commands are gathered in a list, and the findings that they make.
import { describe, expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

const CROSSES = '// !error:cross-slot-transaction';
const MAY_CROSS = '// !warning:cross-slot-transaction';
const TWO = "['set', 'a:' + id, 1], ['set', 'b:' + id, 1]";
const LONG = `log('${'-'.repeat(2000)}');`;

describe.each([
  ['ioredis', '5.4.1', "const kv = new (require('ioredis').Cluster)([]);"],
  ['redis', '4.7.0', "const kv = require('redis').createCluster({});"],
])('with %s', (driver, version, client) => {
  const app = (code: string) => expectMarked({ ...manifest({ [driver]: version }), 'a.js': `${client}\n${code}` });

  it.each([
    `exports.f = (steps, id) => { steps.push(${TWO}); kv.multi(steps).exec(); };`,
    `exports.f = (id) => { const steps = load(); steps.unshift(${TWO}); kv.multi(steps).exec(); };`,
    "exports.f = (ids) => { const all = load(); for (const id of ids) all.push(['del', 'a:' + id]); kv.multi(all).exec(); };",
    `exports.f = (id) => kv.multi(load().concat([${TWO}])).exec();`,
    `exports.f = (id) => { const all = []; Array.prototype.push.apply(all, [${TWO}]); kv.multi(all).exec(); };`,
    `function list(id) { const all = []; ${LONG} all.push(${TWO}); return all; } exports.f = (id) => kv.multi(list(id)).exec();`,
    `function fill(all, id) { ${LONG} all.push(${TWO}); } exports.f = (id) => { const all = []; fill(all, id); kv.multi(all).exec(); };`,
  ])('a transaction fails on what is added to its list: %#', (code) => app(`${code} ${CROSSES}`));

  it.each([
    'exports.f = (job) => kv.multi(job.steps).exec();',
    'exports.f = () => { const all = []; prepare(all); kv.multi(all).exec(); };',
    "exports.f = (id) => { const all = [['get', 'a:' + id]]; addWrites(all); kv.multi(all).exec(); };",
  ])('a list that is filled out of sight is in doubt: %s', (code) => app(`${code} ${MAY_CROSS}`));

  it('a list that is only shown, or is empty, leaves no doubt', () =>
    app(`exports.f = (id) => { const all = [['get', 'a:' + id]]; show(all); kv.multi(all).exec(); };
      exports.g = (id) => kv.multi([]).get('a:' + id).exec();`));
});

describe('one finding', () => {
  const app = async (...lines: string[]) => {
    const code = ["const kv = new (require('ioredis').Cluster)([]);", ...lines].join('\n');
    const { findings } = await expectMarked({ ...manifest({ ioredis: '5.4.1' }), 'a.js': code });
    return findings;
  };

  it('holds the many callers of a wrapper of MULTI', async () => {
    const callers = [...'abcde'].map(
      (name) => `exports.${name} = (id) => run([['get', '${name}:' + id], ['get', '${name}s:' + id]]); ${CROSSES}`,
    );
    const findings = await app(`const run = (commands) => kv.multi(commands).exec(); ${CROSSES}`, ...callers);
    expect(findings).toMatchObject([{ message: expect.stringContaining('other callers'), places: { length: 5 } }]);
    expect(findings[0]?.keys).toHaveLength(10);
  });

  it('holds the calls that fail on the same names', async () => {
    const findings = await app(
      `exports.add = (id) => kv.multi().set('a:' + id, 1).set('b:' + id, 1).exec(); ${CROSSES}`,
      `exports.drop = (id) => kv.multi().del('a:' + id).del('b:' + id).exec(); ${CROSSES}`,
      `exports.other = (id) => kv.multi().del('c:' + id).del('d:' + id).exec(); ${CROSSES}`,
    );
    expect(findings.map(({ places = [] }) => places.length)).toEqual([1, 0]);
  });
});
