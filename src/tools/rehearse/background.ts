import type { NodeClient } from '../../transport/node-client.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import { unlessRefused } from '../shared/deployment/info.js';
import { scan } from '../shared/deployment/walk.js';
import type { Tally } from './tally.js';
import { UsedKey } from './used-key.js';

const SCAN_PAGES = 20;
const SCAN_PAGE = 250;

/** The proposed rules must leave alone keys of other patterns, also those that nobody happens to use. */
async function sampleKeys(node: NodeClient, tally: Tally): Promise<void> {
  let pages = 0;
  for await (const names of scan(node, () => SCAN_PAGE)) {
    for (const name of names) tally.seenPatterns.add(UsedKey.named(name, tally).pattern);
    if (++pages === SCAN_PAGES) return;
  }
}

async function learnCommands(node: NodeClient, tally: Tally): Promise<void> {
  tally.commands.learn((await unlessRefused(node.call<unknown[]>(['COMMAND']))) ?? []);
  const libraries = await unlessRefused(node.call<{ library_code: string }[]>(['FUNCTION', 'LIST', 'WITHCODE']));
  for (const library of libraries ?? []) tally.scripts.loadLibrary(library.library_code);
}

async function learnClientNames(node: NodeClient, tally: Tally): Promise<void> {
  const list = (await unlessRefused(node.call<string>(['CLIENT', 'LIST']))) ?? '';
  for (const [, address = '', name = ''] of list.matchAll(/ addr=(\S+) .*? name=(\S+)/g))
    tally.nameClient(address, name);
}

/** What happened before MONITOR starts, and so will not be in it. Whatever a server refuses is done without. */
export async function learnBackground(source: Deployment, tally: Tally): Promise<void> {
  for (const [index, { primary }] of source.shards.entries()) {
    const node = await source.open(primary);
    try {
      if (index === 0) await learnCommands(node, tally);
      await learnClientNames(node, tally);
      await unlessRefused(sampleKeys(node, tally));
    } finally {
      node.close();
    }
  }
}
