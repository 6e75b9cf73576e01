import type { Target } from '../target.js';
import type { Value } from '../value/value.js';
import { Staging } from '../write/staging.js';
import type { SourceLink } from './source-link.js';

/** A draft is built while its value is read, so only afterwards can the source be asked if it was flushed meanwhile. */
export class ConfirmedStaging extends Staging {
  constructor(
    private readonly link: SourceLink,
    target: Target,
    stateId: string,
  ) {
    super(target, stateId);
  }

  override async build(draft: string, value: Value, type: string): Promise<void> {
    await super.build(draft, value, type);
    await this.link.confirm([value.key]);
  }
}
