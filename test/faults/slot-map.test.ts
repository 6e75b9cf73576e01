import { expect, it } from 'vitest';
import { Events } from '../../src/base/diagnostics.js';
import { ConnectionError } from '../../src/base/errors.js';
import { settingsOf } from '../../src/client/options.js';
import { type Layout, singleShard } from '../../src/cluster/layout.js';
import { changeHealth } from '../../src/cluster/node-health.js';
import { SlotMap } from '../../src/cluster/slot-map.js';

const first = { host: '127.0.0.1', port: 1, id: 'first' };
const second = { host: '127.0.0.1', port: 2, id: 'second' };
const layout = (epoch: number, ...[primary, replicas]: Parameters<typeof singleShard>): Layout => ({
  mode: 'cluster',
  epoch,
  shards: singleShard(primary, replicas),
});

it("knows a map from before a failover for older, even if it has the election's epoch", () => {
  const host = { settings: settingsOf('redis://127.0.0.1:1'), lanes: new Set(), events: new Events() };
  const map = new SlotMap(layout(6, first, [second]), host as never);
  map.adopt(layout(7, second));
  map.adopt(layout(7, second, [first]));
  expect([6, 7, 8].map((epoch) => map.isOlder(layout(epoch, first, [second])))).toEqual([true, true, false]);
  expect(map.isOlder(layout(7, second))).toBe(false);
  map.adopt(layout(8, first, [second]));
  expect(map.isOlder(layout(8, first))).toBe(false);
});

it('takes the deposed primary back, in the same epoch, once its successor is lost', () => {
  const host = { settings: settingsOf('redis://127.0.0.1:1'), lanes: new Set(), events: new Events() };
  const map = new SlotMap(layout(6, first, [second]), host as never);
  map.adopt(layout(7, second, [first]));
  changeHealth(map.ownerOf(0), { type: 'failed', cause: new ConnectionError('refused', 'CONNECT_FAILED') });
  expect(map.isOlder(layout(7, first))).toBe(false);
});
