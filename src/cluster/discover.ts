import { askSeeds, type Discovery } from './seeds.js';
import { Sentinels } from './sentinels.js';
import type { Settings } from './settings.js';

/** Finds the servers. Whoever gets `sentinels` must close them. */
export async function discover(settings: Settings): Promise<Discovery & { sentinels?: Sentinels }> {
  if (settings.target.sentinel === undefined) return askSeeds(settings);
  const sentinels = new Sentinels(settings, settings.target.sentinel.name);
  try {
    return { ...(await sentinels.discover()), sentinels };
  } catch (error) {
    sentinels.close();
    throw error;
  }
}
