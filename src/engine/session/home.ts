/**
 * PUBLISH counts the subscribers of the home slot's node, so all instances must agree on which that is. Neither it nor
 * SUBSCRIBE is ever redirected, so each instance keeps asking that node about a key of the slot.
 */
import { ReplyError } from '../../base/errors.js';
import { ownCall } from '../../cluster/call.js';
import { dialectOf, plainView, viewOf } from '../../cluster/settings.js';
import { PROXY_PREFIX } from '../../protocol/keys/reserved.js';
import { tagInSlot } from '../../protocol/keys/slot.js';
import { readsAsDenial } from '../../protocol/refusals.js';
import type { Host } from './host.js';
import { HOME_SLOT } from './routing.js';

const PERIOD = 250;
/** A user who may not ask reads the whole slot map, which costs more. */
const PERIOD_OF_MAPS = 2000;
const VIEW = viewOf(plainView(1000), { dialect: dialectOf(3, 0, true) });

/** Runs until the host is closed. */
export async function followHome(host: Host): Promise<void> {
  const { cluster } = host.core;
  const { map, pauses, refresher } = cluster;
  // The key never exists, and MEMORY USAGE counts no miss for that.
  const probe = ['MEMORY', 'USAGE', `${PROXY_PREFIX}home:{${tagInSlot(HOME_SLOT)}}`];
  let isDenied = false;
  let known = map.ownerOf(HOME_SLOT);
  map.listeners.add(() => {
    if (map.ownerOf(HOME_SLOT) === known) return;
    known = map.ownerOf(HOME_SLOT);
    const following = pauses.exactly((isDenied ? PERIOD_OF_MAPS : PERIOD) + PERIOD).then(() => {
      if (host.othersFollowing === following) host.othersFollowing = undefined;
    });
    host.othersFollowing = following;
  });
  for (;;) {
    await pauses.exactly(isDenied ? PERIOD_OF_MAPS : PERIOD);
    if (pauses.ended) return;
    const home = map.ownerOf(HOME_SLOT);
    if (host.gate !== 'open' || home.trouble !== undefined) continue;
    if (isDenied) {
      await refresher.now(home);
      continue;
    }
    try {
      await cluster.askNode(home, ownCall(probe, { slot: HOME_SLOT, view: VIEW }));
    } catch (error) {
      const text = error instanceof ReplyError ? error.serverText : '';
      isDenied = readsAsDenial(text);
      if (text.startsWith('MOVED ')) await refresher.now(home);
    }
  }
}
