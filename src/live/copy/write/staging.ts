import { ReplyError } from '../../../errors.js';
import { SLOT_COUNT, slotOfName } from '../../../keys/slot.js';
import type { Source } from '../../source.js';
import { isDenial, type Name } from '../side.js';
import type { Target } from '../target.js';
import type { Page } from '../value/page.js';
import { isOpaque } from '../value/read-pages.js';
import type { Value } from '../value/value.js';
import { rebuild } from './rebuild.js';

/** If the copy is killed and never run again, what it was building goes by itself. */
const DRAFT_LIFE = 3_600_000;

/** The target has no way to hold a value. The message says why. */
export class Unstorable extends Error {}

let tags: string[] | undefined;

function tagFor(slot: number): string {
  if (tags === undefined) {
    tags = new Array<string>(SLOT_COUNT);
    for (let missing = SLOT_COUNT, number = 0; missing > 0; number++) {
      const tag = number.toString(36);
      if (tags[slotOfName(tag)] === undefined) missing--;
      tags[slotOfName(tag)] ??= tag;
    }
  }
  return tags[slot] as string;
}

/** Builds values on the target under names of their own, so that nobody ever sees half of one under the real name. */
export class Staging {
  /** False once the target has shown that it takes none of the source's payloads. */
  loadsPayloads = true;
  private readonly prefix: string;
  private readonly sameVersion: boolean;
  private made = 0;

  constructor(
    private readonly target: Target,
    source: Source,
    stateId: string,
  ) {
    this.sameVersion = source.server === target.deployment.server && source.version === target.deployment.version;
    this.prefix = `slotwise-copy:${stateId}:`;
  }

  isDraft(name: Name): boolean {
    return typeof name === 'string' && name.startsWith(this.prefix);
  }

  /** A name that is not in use, in the slot of `name`. */
  draftFor(name: Name): string {
    return `${this.prefix}{${tagFor(slotOfName(name))}}:${this.made++}`;
  }

  /** Whether this is RESTORE's way to say that the value must be sent in another form. */
  refusesPayload(error: unknown): boolean {
    if (!(error instanceof ReplyError)) return false;
    if (isDenial(error) || error.message.includes('payload version')) this.loadsPayloads = false;
    return !this.loadsPayloads || error.message.includes('Bad data format');
  }

  /** The draft has not got the value's expiry time. It doesn't exist if the value went away meanwhile. */
  async build(draft: string, value: Value, type: string): Promise<void> {
    if (type === 'none') return;
    if (isOpaque(type)) {
      if (await this.restore(draft, await value.dump())) return;
      throw new Unstorable(`The target does not load the source's values of type ${type}.`);
    }
    // A server doesn't look inside a payload that it loads, so another version gets only those that were decoded here.
    const portable = this.loadsPayloads && (this.sameVersion || value.elements !== undefined);
    if (portable && value.payload !== undefined && (await this.restore(draft, value.payload))) return;
    for await (const commands of rebuild(draft, this.storablePages(value))) {
      await this.target.run([...commands, ['PEXPIRE', draft, DRAFT_LIFE]]);
    }
  }

  /** The value's pages, up to the first that the target can't hold. */
  async *storablePages(value: Value): AsyncGenerator<Page> {
    for await (const page of value.pages()) {
      if (page.type === 'hash' && !this.target.hasFieldExpiry && page.expiries?.some((at) => at >= 0)) {
        throw new Unstorable('Hash fields that expire need Redis 7.4 or Valkey 9.');
      }
      yield page;
    }
  }

  private async restore(draft: string, payload: Buffer | null): Promise<boolean> {
    try {
      if (payload !== null) await this.target.run([['RESTORE', draft, DRAFT_LIFE, payload]]);
      return true;
    } catch (error) {
      if (this.refusesPayload(error)) return false;
      throw error;
    }
  }
}
