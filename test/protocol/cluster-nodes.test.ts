import { expect, it } from 'vitest';
import { ownMember, parseClusterNodes } from '../../src/protocol/cluster-nodes.js';

const REPLY = `b2 ::1:7001@17001,host-b slave,fail? a1 0 0 4 connected
a1 10.0.0.1:7000@17000 myself,master - 0 0 4 connected 0-5 9 [3->-c3] [77-<-c3]
`;

it('reads each node of CLUSTER NODES', () => {
  expect(parseClusterNodes(REPLY)).toMatchObject([
    { id: 'b2', address: '::1:7001', flags: ['slave', 'fail?'], primary: 'a1', epoch: 4, ranges: [] },
    { id: 'a1', address: '10.0.0.1:7000', primary: undefined },
  ]);
});

it("tells a node's own slots from those that are moving", () => {
  const { ranges, migrating, importing } = ownMember(REPLY);
  expect(ranges.map(String)).toEqual(['0,5', '9,9']);
  expect([...migrating]).toEqual([[3, 'c3']]);
  expect(importing).toEqual([77]);
});
