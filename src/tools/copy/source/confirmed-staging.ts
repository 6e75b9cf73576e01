import type { Target } from '../target.js';
import type { KeyValue } from '../value/value.js';
import { Staging } from '../write/staging.js';
import type { Source } from './source.js';

/** A draft is built while its value is read, so only afterwards can the source be asked if it was flushed meanwhile. */
export class ConfirmedStaging extends Staging {
  constructor(
    private readonly source: Source,
    target: Target,
    stateId: string,
  ) {
    super(target, stateId);
  }

  override async build(draft: string, value: KeyValue, type: string): Promise<void> {
    await super.build(draft, value, type);
    await this.source.confirm([value.key]);
  }
}
