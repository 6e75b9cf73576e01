import { displayKey } from '../../../base/display.js';
import { isReserved } from '../../../protocol/keys/reserved.js';
import { RenamePlan } from '../../../protocol/plan/plan.js';
import { NameRefusal } from '../../../protocol/plan/two-way.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Naming } from '../naming.js';
import type { LeftOut } from './left-out.js';
import type { Sharing } from './sharing.js';

/**
 * The way back to one database: its keys have new names, and are given their old ones. It has no plan of its own, so
 * nothing that checks new names has anything to say.
 */
export class BackNaming extends Naming {
  override readonly isBack = true;

  /** `databases` are all that the old deployment can take keys in. */
  constructor(
    readonly forward: Naming,
    readonly leftOut: LeftOut,
    readonly sharing: Sharing,
    private readonly databases: readonly number[],
    first?: BackNaming,
  ) {
    super(new RenamePlan(), forward.match, false, forward.database, first);
  }

  override get selectsAll(): boolean {
    return super.selectsAll && this.databases.length === 1;
  }

  override get serverMatch(): undefined {
    return undefined;
  }

  override selects(key: Name): boolean {
    const { forward, leftOut, sharing, databases } = this;
    const split = forward.twoWay.split(key);
    const isAnothers = split !== undefined && split.database !== this.database && databases.includes(split.database);
    if (isAnothers || isReserved(key) || leftOut.isRefused(key)) return false;
    const old = forward.twoWay.oldName(key);
    if (!forward.selects(old instanceof NameRefusal ? (split?.rest ?? key) : old.key)) return false;
    const owner = sharing.ownerOf(
      key,
      old instanceof NameRefusal || old.database !== databases[0] ? undefined : old.key,
    );
    if (split === undefined || owner === 'others') leftOut.addOther(key);
    else if (owner === undefined) leftOut.addDoubtful(key, sharing.sign);
    else if (old instanceof NameRefusal) leftOut.refuse([key], old);
    else if (leftOut.wasOneWay(key))
      leftOut.refuse([key], {
        name: key,
        message: `${displayKey(key)} would come back as another key than it was copied from.`,
      });
    else if (old.database === this.database) return true;
    else leftOut.refuse([key], { name: key, message: `The old deployment has no database ${old.database}.` });
    return false;
  }

  override noteUntracked(key: Name): void {
    if (this.forward.decodes && typeof this.oldNameOf(key) === 'string') this.leftOut.addAsText(key);
  }

  override judges(name: Name): boolean {
    return this.forward.selects(name) && this.newNameOf(name) !== undefined;
  }

  override mayGive(name: Name): boolean {
    return this.judges(name);
  }

  override keysFor(name: Name): Name[] {
    const key = this.newNameOf(name);
    return key === undefined ? [] : [key];
  }

  override nameOf(key: Name): Name | undefined {
    const name = this.oldNameOf(key);
    this.used.any = true;
    const how = `database ${this.database}`;
    if (name !== undefined && name !== key && !this.examples.has(how)) this.examples.set(how, [key, name]);
    return name;
  }

  override newNameOf(key: Name): Name | undefined {
    const name = this.forward.newNameOf(key);
    return name === undefined || this.leftOut.isRefused(name) || this.leftOut.wasOneWay(name) ? undefined : name;
  }

  override oldNameOf(name: Name): Name | undefined {
    return this.forward.oldNameOf(name);
  }
}
