/** The only writes to a key that may exist. Each happens in one step with the check that it is as it was last read. */
import { createHash } from 'node:crypto';
import { script } from '../../../engine/script.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Target } from '../target.js';
import type { Integer } from '../value/page.js';
import type { KeyValue } from '../value/value.js';

export type Change =
  | { readonly kind: 'delete' }
  | { readonly kind: 'restore' | 'set'; readonly bytes: string | Buffer; readonly expiresAt: Integer }
  | { readonly kind: 'rename'; readonly draft: string; readonly expiresAt: Integer };

const ABSENT = '';
/** WATCH guards the key instead. */
const UNSEALED = '*';

const SEAL = `
local function seal()
  local payload = redis.call('DUMP', KEYS[1])
  return payload and redis.sha1hex(payload) .. string.format('%.0f', redis.call('PEXPIRETIME', KEYS[1])) or ''
end`;

const READ_SEAL = script<Buffer>(`${SEAL} return seal()`);

const SWAP = script<number>(`${SEAL}
local expected, kind, expiresAt = ARGV[1], ARGV[2], ARGV[3]
if expected ~= '${UNSEALED}' and seal() ~= expected then return 0 end
if kind == 'restore' then redis.call('RESTORE', KEYS[1], 0, ARGV[4], 'REPLACE')
elseif kind == 'set' then redis.call('SET', KEYS[1], ARGV[4])
elseif kind == 'rename' and redis.call('EXISTS', KEYS[2]) == 1 then
  redis.call('UNLINK', KEYS[1])
  redis.call('RENAME', KEYS[2], KEYS[1])
  redis.call('PERSIST', KEYS[1])
else redis.call('UNLINK', KEYS[1]) end
if expiresAt ~= '-1' then redis.call('PEXPIREAT', KEYS[1], expiresAt) end
return 1`);

function callOf(name: Name, seal: Name, change: Change): [keys: Name[], args: (Name | number)[]] {
  if (change.kind === 'delete')
    return [
      [name, name],
      [seal, change.kind, -1],
    ];
  if (change.kind === 'rename')
    return [
      [name, change.draft],
      [seal, change.kind, String(change.expiresAt)],
    ];
  return [
    [name, name],
    [seal, change.kind, String(change.expiresAt), change.bytes],
  ];
}

/**
 * Makes the change if the key is still `held` (or absent, if that is undefined), and says whether it was. `isOwn` reads
 * a big key again, since hashing that on the server would hold up its other clients.
 */
export async function swap(
  { redis }: Target,
  name: Name,
  held: KeyValue | undefined,
  change: Change,
  isOwn: () => Promise<boolean>,
): Promise<boolean> {
  const sealed = async (seal: Name): Promise<boolean> => (await redis.run(SWAP, ...callOf(name, seal, change))) === 1;
  if (held === undefined) return sealed(ABSENT);
  // Lua holds the time as a double, which rounds it past 2^53.
  const expiresAt = BigInt(Number(held.expiresAt));
  if (held.payload !== undefined) return sealed(createHash('sha1').update(held.payload).digest('hex') + expiresAt);
  // WATCH does not notice what happens to a stream's groups.
  if ((await held.type()) === 'stream') {
    const seal = await redis.run(READ_SEAL, [name]);
    return (await isOwn()) && sealed(seal);
  }
  return redis.watch([name], async (session) => {
    // The look goes over other connections, so it must wait for an answer that shows WATCH to be in force.
    if ((await session.exists(name)) === 0 || !(await isOwn())) return false;
    await session.multi((transaction) => [transaction.run(SWAP, ...callOf(name, UNSEALED, change))]);
    return true;
  });
}
