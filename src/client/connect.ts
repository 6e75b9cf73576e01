import { Engine, plainView, viewOf } from '../engine/engine.js';
import { Client } from './client.js';
import { type ConnectOptions, type ConnectTarget, cacheOptionsOf, settingsOf } from './options.js';

/** Connects to a cluster through any of its nodes, to a standalone server, or to a primary through its Sentinels. */
export async function connect(target: ConnectTarget, options: ConnectOptions = {}): Promise<Client> {
  const settings = settingsOf(target, options);
  const engine = await Engine.connect(settings, cacheOptionsOf(options));
  return new Client(engine, viewOf(plainView(settings.timeout), { readFrom: options.readFrom ?? 'primary' }));
}
