/** A family's default lifetime: which writes give it to a key, and how a key that is permanent stays so. */

import { Call } from '../cluster/call.js';
import type { Router } from '../cluster/router.js';
import { viewOf } from '../cluster/settings.js';
import { UsageError } from '../errors.js';
import { maskedKey } from '../keys/secret-ids.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { writtenKeyPositions } from '../metadata/key-positions.js';
import { lookupCommand } from '../metadata/lookup.js';
import { wordOf } from '../metadata/word.js';
import type { Wire } from '../resp/encoder.js';
import type { Script } from './script.js';

const PTTL = lookupCommand('PTTL') as CommandInfo;

const SET_EXPIRY = ['ex', 'px', 'exat', 'pxat', 'keepttl'];

/**
 * After a write, a key that it created looks like one that was permanent before, and a transaction has no variables.
 * So a permanent key carries this expiry, 140,000 years away, for the length of the write. No other client sees it.
 */
const PERMANENT = '4503599627370449';
/** With pcall, since a slot that is moving refuses a key which the write has removed. */
const UNMARK = `for _,k in ipairs(KEYS) do if redis.pcall('PEXPIRETIME',k)==${PERMANENT} then redis.call('PERSIST',k) end end`;

/** The commands that go around a write, in one transaction with it. */
interface Steps {
  readonly before: readonly Wire[][];
  readonly after: readonly Wire[][];
}

const NO_STEPS: Steps = { before: [], after: [] };

export function lifetimeSteps(call: Call): Steps {
  if (call.lifetimes === undefined) return NO_STEPS;
  const expiries = expiriesOf(call);
  if (expiries.length === 0 || call.info.creates === 'anew') return { before: [], after: expiries };
  // RENAME, or a script, may carry the mark to a key of no family.
  const keys = call.keys();
  return {
    before: expiries.map(([, key]) => ['PEXPIREAT', key as Wire, PERMANENT, 'NX']),
    after: [...expiries, ['EVAL', UNMARK, `${keys.length}`, ...keys]],
  };
}

/** The commands that give a write's typed keys their family's lifetime, where they have none. A SET gets it as a flag. */
export function expiriesOf({ info, argv, lifetimes }: Call): Wire[][] {
  if (lifetimes === undefined || info.creates === 'never') return [];
  if (info.name === 'set') {
    const lifetime = lifetimes.get(argv[1] as string);
    const flag = argv
      .slice(3)
      .map(wordOf)
      .find((word) => SET_EXPIRY.includes(word));
    if (flag === undefined && lifetime !== undefined) argv.push('PX', `${lifetime}`);
    if (flag !== 'keepttl') return [];
  }
  return writtenKeyPositions(info, argv).flatMap((position) => {
    const key = argv[position] as Wire;
    const lifetime = typeof key === 'string' ? lifetimes.get(key) : undefined;
    return lifetime === undefined ? [] : [['PEXPIRE', key, `${lifetime}`, 'NX']];
  });
}

/** A blocking command can't be part of a transaction, so its keys are looked at before it starts. */
export function sparePermanentKeys(router: Router, call: Call): void {
  for (const [, key] of expiriesOf(call)) {
    const view = viewOf(call.view, { readFrom: 'primary' });
    const lifetime = new Call(['PTTL', key as Wire], PTTL, call.slot, view, undefined);
    lifetime.resolve = (left: number) => {
      if (left === -1) call.lifetimes?.delete(key as string);
    };
    router.submit(lifetime);
  }
}

/** The next write that replaces the key, as every SET does, would undo a PERSIST without a word. */
export function refuseIfPersisting(call: Call, script: Script | undefined): void {
  if (!persists(call, script)) return;
  const key = call.keys().find((name) => call.lifetimes?.has(name as string));
  if (key === undefined) return;
  const what = call.info.runsScript ? 'A script that uses PERSIST' : call.name;
  throw new UsageError(
    `${what} can't make ${maskedKey(key)} permanent: its family has a default lifetime, which a write that replaces the key would bring back. Use a family without one, and give expiries where they are wanted.`,
  );
}

function persists({ info, argv }: Call, script: Script | undefined): boolean {
  if (info.name === 'getex') return wordOf(argv[2]) === 'persist';
  if (info.name.startsWith('eval')) return /call\s*\([^)]*['"]persist['"]/i.test(script?.body ?? `${argv[1]}`);
  return info.name === 'persist';
}
