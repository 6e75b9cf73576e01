import { discover } from '../cluster/discover.js';
import { Router } from '../cluster/router.js';
import { plainView, viewOf } from '../cluster/settings.js';
import { Cache } from '../engine/cache.js';
import { Engine } from '../engine/engine.js';
import { Client } from './client.js';
import { type ConnectOptions, type ConnectTarget, cacheOptionsOf, settingsOf } from './options.js';

/** Connects to a cluster through any of its nodes, to a standalone server, or to a primary through its Sentinels. */
export async function connect(target: ConnectTarget, options: ConnectOptions = {}): Promise<Client> {
  const settings = settingsOf(target, options);
  const cacheOptions = cacheOptionsOf(options);
  const { layout, hello, sentinels } = await discover(settings);
  const cache = cacheOptions && new Cache(cacheOptions);
  const engine = new Engine(new Router(settings, layout, sentinels, cache), cache);
  if (hello.modules?.length) await engine.catalog.learnAll();
  return new Client(engine, viewOf(plainView(settings.timeout), { readFrom: options.readFrom ?? 'primary' }));
}
