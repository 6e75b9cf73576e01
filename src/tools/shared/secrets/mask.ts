/** The one step that makes a result or a message fit to be forwarded. It works on data, before any format. */

import { getOrCreate } from '../../../base/maps.js';
import {
  MASK,
  mayHoldSecretId,
  namesSecret,
  replaceBinaryIds,
  replaceIds,
  type Secrecy,
  shortened,
  type Use,
} from '../../../base/secret-ids.js';
import { maskPasswords, mayHoldPassword, PASSWORD_NAME } from './passwords.js';
import { maskSource } from './source.js';

export interface Masking {
  /** Leave the ids in key names whole. Passwords are masked all the same. */
  readonly showIds?: boolean | undefined;
}

/** Fields that a user needs whole in order to act: the ids of sagas and nodes, paths and addresses. */
const NEEDED = new Set(['id', 'file', 'stateFile', 'configurationFiles', 'subjects', 'source', 'target', 'address']);

const KEYS = new Set(['key', 'keys', 'example', 'examples']);

type Field = Use | 'needed' | 'password';
type Standing = NonNullable<Secrecy> | 'needed';
const RANK: Record<Standing, number> = { doubtful: 1, ordinary: 2, secret: 3, fixed: 4, needed: 4 };

const fields = new Map<string, Field>();

function fieldNamed(name: string): Field {
  if (PASSWORD_NAME.test(name)) return 'password';
  if (namesSecret(name)) return 'secret';
  if (KEYS.has(name)) return 'key';
  return NEEDED.has(name) ? 'needed' : name === 'tag' ? 'tag' : 'text';
}

/** A copy of plain data with every string changed. Quoted source comes with the name of its file. */
function mapped(value: unknown, field: Field, change: (text: string, field: Field) => string): unknown {
  if (typeof value === 'string') return change(value, field);
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => mapped(item, field, change));
  const copy: Record<string, unknown> = { ...value };
  if (typeof copy.code === 'string' && typeof copy.file === 'string') copy.code = maskSource(copy.code, copy.file);
  const isInherited = field === 'password' || field === 'secret';
  for (const name in copy)
    copy[name] = mapped(copy[name], isInherited ? field : getOrCreate(fields, name, fieldNamed), change);
  return copy;
}

/**
 * A copy of a result, or of a text, without passwords and without ids that look like secrets. An id that is a secret
 * in one place is masked in all, such as where a hash tag is listed without its key.
 */
export function masked<T>(result: T, { showIds }: Masking = {}): T {
  const passwords = new Set<string>();
  const standings = new Map<string, Standing>();
  const survey = (text: string, field: Field): string => {
    if (field === 'password') passwords.add(text);
    const clean = maskPasswords(text);
    if (showIds || field === 'password') return clean;
    if (field === 'needed') return replaceIds(clean, 'text', (id) => note(id, 'needed'));
    return replaceIds(replaceBinaryIds(clean), field, note);
  };
  function note(id: string, standing: Standing | undefined): string {
    const known = standings.get(id);
    if (standing !== undefined && (known === undefined || RANK[standing] > RANK[known])) standings.set(id, standing);
    return id;
  }
  const isHidden = (standing: Standing | undefined): boolean => standing === 'secret' || standing === 'doubtful';

  const surveyed = mapped(result, 'text', survey);
  if (passwords.size === 0 && ![...standings.values()].some(isHidden)) return surveyed as T;
  return mapped(surveyed, 'text', (text, field) =>
    field !== 'needed' && text !== '' && passwords.has(text)
      ? MASK
      : replaceIds(text, 'text', (id) => (isHidden(standings.get(id)) ? shortened(id) : id)),
  ) as T;
}

/** False for a key that `masked` would leave as it is, with its tag. It is many times as fast. */
export function mayHoldSecret(key: string): boolean {
  return mayHoldSecretId(key) || mayHoldPassword(key);
}
