import type { NodeClient } from '../../transport/node-client.js';
import { unlessRefused } from '../shared/deployment/info.js';

const PERIOD = 100;
/** Commands in a second. Fewer are a health check, and no application. */
const BUSY = 100;
const CALLS = /^cmdstat_(\w+).*?:calls=(\d+)/gm;
/** What an inspection sends itself. */
const OWN = new Set(
  'hello select client cluster dbsize monitor scan randomkey memory object type info asking strlen llen hlen scard zcard xlen getrange hscan lindex srandmember zrange'.split(
    ' ',
  ),
);

/** Tells whether a node has other work than the walk. It is taken to have until it has shown otherwise. */
export class Company {
  private present = true;
  private calls: number | undefined;
  private askedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly node: NodeClient) {}

  async isPresent(): Promise<boolean> {
    const elapsed = performance.now() - this.askedAt;
    if (elapsed < PERIOD) return this.present;
    this.askedAt = performance.now();
    const statistics = await unlessRefused(this.node.call<string>(['INFO', 'commandstats']));
    if (statistics === undefined) {
      this.askedAt = Number.POSITIVE_INFINITY;
      return this.present;
    }
    let calls = 0;
    for (const [, command = '', count] of statistics.matchAll(CALLS)) if (!OWN.has(command)) calls += Number(count);
    if (this.calls !== undefined) this.present = calls - this.calls >= (BUSY * elapsed) / 1000;
    this.calls = calls;
    return this.present;
  }
}
