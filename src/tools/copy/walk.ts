import { LANES, Pacer, rest } from '../shared/deployment/walk.js';
import { formatCount } from '../shared/units.js';
import { scan } from './connections.js';
import type { Context } from './context.js';
import { allEnded, type Name } from './side.js';

/** Hands the selected keys of all shards to `visit`, a page at a time. A key may come twice. */
export async function walkSource(
  context: Context,
  doing: string,
  visit: (keys: Name[]) => Promise<void> | void,
): Promise<void> {
  const { link, naming, progress, signal } = context;
  const total = (naming.selectsAll && (await link.size())) || 0;
  const filter = naming.serverMatch === undefined ? [] : ['MATCH', naming.serverMatch];
  let done = 0;
  let failed = false;

  async function lane(pacer: Pacer, pages: AsyncIterable<Name[]>): Promise<void> {
    let started = performance.now();
    for await (const keys of pages) {
      signal.throwIfAborted();
      if (failed) return;
      // The time that the target takes says nothing about the source, so only the wait for the page counts.
      const waited = performance.now() - started;
      await visit(keys.filter((key) => naming.selects(key)));
      done += keys.length;
      progress.update(() => `${doing}: ${formatCount(done)}${total >= done ? ` of ${formatCount(total)}` : ''} keys`);
      await rest(pacer.restAfter(keys.length, waited, false), signal);
      started = performance.now();
    }
  }

  const lanes = link.nodes.flatMap((node) => {
    const pacer = new Pacer(context.rate);
    const pages = scan(node, () => ['COUNT', pacer.pageSize, ...filter]);
    return Array.from({ length: LANES }, () =>
      lane(pacer, pages).catch((error) => {
        failed = true;
        throw error;
      }),
    );
  });
  await allEnded(lanes);
}
