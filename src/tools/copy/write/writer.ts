import type { Wire } from '../../../protocol/resp/encoder.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import { lasts } from '../differences.js';
import { StartOver } from '../failures.js';
import { JdkFields } from '../jdk-fields.js';
import { Mentions } from '../mentions.js';
import { adoptShifted } from '../shifted-expiry.js';
import { Mark } from '../state/copied-keys.js';
import type { DeletedKey } from '../state/deleted-keys.js';
import { type Fingerprint, fingerprintOf } from '../value/digest.js';
import { bytesOf, type Elements, type Item, type Page } from '../value/page.js';
import { agree, changedMidway, KeyValue, readValue } from '../value/value.js';
import { keep } from './keep.js';
import { isOwn } from './ownership.js';
import { patch } from './patch.js';
import { storablePages, storableState, Unstorable } from './storable.js';
import { type Change, swap } from './swap.js';

/** One target key, and what it should become. */
export interface Task {
  readonly name: Name;
  /** Its number in `copiedKeys`. */
  readonly id: number;
  /** Undefined if the source has no such key. */
  readonly value: KeyValue | undefined;
}

/** A task whose whole value is at hand. */
export interface SmallTask extends Task {
  readonly value: KeyValue & { readonly elements: Elements };
}

/** A payload changes while its server rehashes, though the content doesn't, so a failed check is no conflict yet. */
const ATTEMPTS = 5;

/** Brings target keys into line with the source, and keeps `copiedKeys` true while it does. */
export class Writer {
  private readonly mentions: Mentions;
  private readonly jdkFields: JdkFields | undefined;

  constructor(
    private readonly context: Context,
    private readonly dryRun: boolean,
  ) {
    this.mentions = new Mentions(context.naming.plan);
    this.jdkFields = JdkFields.of(context);
  }

  /** Whether one command can create the key. */
  isSmall(task: Task): task is SmallTask {
    const type = task.value?.elements?.type;
    return type === 'string' || (type !== undefined && this.context.staging.loadsPayloads);
  }

  /** Creates keys that are thought not to exist, by commands that can't overwrite. Gives those that it didn't create. */
  async create(tasks: readonly SmallTask[]): Promise<Task[]> {
    const { copiedKeys, target } = this.context;
    if (this.jdkFields !== undefined)
      for (const { id, value } of tasks) this.jdkFields.look(id, value.key, value.elements);
    if (this.dryRun || tasks.length === 0) {
      for (const task of tasks) this.countWrite(task, false, this.mentions.areIn(task.value.elements));
      return [];
    }
    const fingerprints = tasks.map(({ value }) => fingerprintOf(value.elements, value.expiresAt));
    for (let i = 0; i < tasks.length; i++) copiedKeys.intend((tasks[i] as Task).id, fingerprints[i] as Fingerprint);
    await copiedKeys.saved();
    // A write that is refused or redirected did not run, and is left to `reconcile`, which has the client send it.
    const replies = await target.attempt(
      tasks.map(({ name }) => name),
      'text',
      (index) => creationOf(tasks[index] as SmallTask),
    );
    return tasks.filter((task, index) => {
      if (replies[index] !== 'OK') {
        copiedKeys.withdraw(task.id);
        return true;
      }
      copiedKeys.settleWrite(task.id, [fingerprints[index] as Fingerprint], false);
      this.countWrite(task, false, this.mentions.areIn(task.value.elements));
      return false;
    });
  }

  /** `found` is the target's key as it was just read. False if the source's key changed while it was read. */
  async reconcile(task: Task, found: KeyValue | undefined): Promise<boolean> {
    const { copiedKeys, problems, databases } = this.context;
    const { id, value } = task;
    // The next pass starts with a survey, which tells whether the other key is still there.
    if (value !== undefined && databases.rivalFor(this.context, task.name) !== undefined)
      throw new StartOver('keys of two databases may have come to share a new name');
    try {
      if (value === undefined || this.jdkFields === undefined) await this.bringInLine(task, found);
      else await this.jdkFields.lookDuring(id, value, () => this.bringInLine(task, found));
    } catch (error) {
      if (changedMidway(error)) return false;
      if (!(error instanceof Unstorable)) throw error;
      if (copiedKeys.once(task.id, Mark.unstorable))
        problems.addKey('not-copied', task.value?.key ?? task.name, error.message);
    }
    return true;
  }

  /** Undoes a deletion, unless the name is in use again. */
  async putBack([name, expiresAt, payload, size]: DeletedKey): Promise<boolean> {
    const { copiedKeys, staging, target } = this.context;
    const id = copiedKeys.idOf(name);
    if (!lasts(expiresAt) || !copiedKeys.once(id, Mark.onTarget)) return false;
    const draft = staging.draftFor(name);
    if (!(await staging.restore(draft, payload))) throw new Unstorable('The target refuses its own payload.');
    const value = new KeyValue(target, draft, expiresAt, payload, size);
    const change = { kind: 'rename', draft, expiresAt } as const;
    const done = await this.commit({ name, id, value }, undefined, change, await value.fingerprints());
    if (!done) await target.run([['UNLINK', draft]]);
    return done;
  }

  private async bringInLine(task: Task, found: KeyValue | undefined): Promise<void> {
    const { copiedKeys, target, problems } = this.context;
    for (let attempt = 0, held = found; attempt < ATTEMPTS; attempt++, held = await readValue(target, task.name)) {
      const outcome = attempt === 0 && !this.dryRun ? await patch(this.context, task, held) : 'undecided';
      if (typeof outcome === 'object') return this.countWrite(task, true, this.mentions.areIn(outcome.written));
      if (outcome === 'agrees') return this.leave(task, held);
      if (outcome === 'undecided') {
        if (await agree(task.value, held)) return this.leave(task, held);
        // A key that expires while it is read looks like somebody else's, and so does one whose slot has moved.
        if (held !== undefined && !(await isOwn(copiedKeys, task.id, held))) {
          if (attempt > 0) break;
          if (held.expiresAt !== task.value?.expiresAt) await adoptShifted(copiedKeys, task.id, held);
          continue;
        }
      }
      if (await this.write(task, held)) return;
    }
    return problems.addKey('target-conflict', task.name);
  }

  private async leave({ id }: Task, held: KeyValue | undefined): Promise<void> {
    const { copiedKeys, counts } = this.context;
    if (held === undefined) copiedKeys.settle(id, []);
    else if (!copiedKeys.wrote(id) || copiedKeys.has(id, Mark.stranger))
      copiedKeys.settleFound(id, await held.fingerprints());
    copiedKeys.mark(id, Mark.stranger, false);
    if (held !== undefined && copiedKeys.once(id, Mark.counted)) counts.unchanged++;
    copiedKeys.mark(id, Mark.onTarget, held !== undefined);
  }

  private async write(task: Task, held: KeyValue | undefined): Promise<boolean> {
    const { staging, target } = this.context;
    const { value } = task;
    let mentions = false;
    const onPage = (page: Page): void => {
      mentions ||= this.mentions.areIn(page);
    };
    let written = true;
    if (held !== undefined && !this.dryRun)
      await keep(this.context, task.id, held, value === undefined ? 'delete' : 'write');
    if (this.dryRun) {
      if ((await value?.type()) === 'stream') await storableState(target, value as KeyValue);
      if (value !== undefined) for await (const page of storablePages(target, value)) onPage(page);
    } else if (value === undefined) {
      written = await this.commit(task, held, { kind: 'delete' }, []);
    } else if (this.isSmall(task)) {
      try {
        written = await this.commit(task, held, replacementOf(task), await value.fingerprints(onPage));
      } catch (error) {
        if (value.elements?.type === 'string' || !staging.refusesPayload(error)) throw error;
        written = await this.commitDraft(task, value, held, onPage);
      }
    } else {
      written = await this.commitDraft(task, value, held, onPage);
    }
    if (written) this.countWrite(task, held !== undefined, mentions);
    return written;
  }

  private async commitDraft(
    task: Task,
    value: KeyValue,
    held: KeyValue | undefined,
    onPage: (page: Page) => void,
  ): Promise<boolean> {
    const { source, target, staging } = this.context;
    const draft = staging.draftFor(task.name);
    let renamed = false;
    try {
      await staging.build(draft, value, await value.type());
      // A draft is built while its value is read, so only now can the source be asked if it was flushed meanwhile.
      await source.confirm([value.key]);
      // What is read in several steps may change between them, so it is the draft that tells what will be written.
      const built = value.elements === undefined ? value.copiedTo(target, draft) : value;
      const change = { kind: 'rename', draft, expiresAt: value.expiresAt } as const;
      renamed = await this.commit(task, held, change, await built.fingerprints(onPage));
      return renamed;
    } finally {
      // If the target can't be reached, the next pass removes the draft.
      if (!renamed) await target.run([['UNLINK', draft]]).catch(() => {});
    }
  }

  private async commit(
    task: Task,
    held: KeyValue | undefined,
    change: Change,
    fingerprints: Fingerprint[],
  ): Promise<boolean> {
    const { copiedKeys, target, signal } = this.context;
    for (const fingerprint of fingerprints) copiedKeys.intend(task.id, fingerprint);
    await copiedKeys.saved();
    signal.throwIfAborted();
    const stillOwn = async (): Promise<boolean> => isOwn(copiedKeys, task.id, await readValue(target, task.name));
    const done = await swap(target, task.name, held, change, stillOwn);
    if (done) copiedKeys.settleWrite(task.id, fingerprints, held !== undefined);
    else copiedKeys.withdraw(task.id, fingerprints.length);
    return done;
  }

  private countWrite({ id, name, value }: Task, existed: boolean, mentions: boolean): void {
    const { copiedKeys, counts, problems } = this.context;
    copiedKeys.mark(id, Mark.onTarget, value !== undefined);
    copiedKeys.mark(id, Mark.counted | Mark.written);
    counts[value === undefined ? 'deleted' : existed ? 'replaced' : 'created']++;
    if (value === undefined) return;
    if (mentions && copiedKeys.once(id, Mark.mentions)) problems.addKey('key-name-in-value', value.key);
    if (existed) return;
    counts.bytes += value.size;
    if (name !== value.key) counts.renamed++;
  }
}

/** What SET or RESTORE takes. */
function argumentOf({ string, elements, payload }: SmallTask['value']): Wire {
  return string ?? (elements.type === 'string' ? bytesOf(elements.items[0] as Item) : (payload as Buffer));
}

function creationOf({ name, value }: SmallTask): Wire[] {
  const { elements, expiresAt } = value;
  if (elements.type !== 'string')
    return ['RESTORE', name, String(expiresAt === -1 ? 0 : expiresAt), argumentOf(value), 'ABSTTL'];
  return expiresAt < 0
    ? ['SET', name, argumentOf(value), 'NX']
    : ['SET', name, argumentOf(value), 'NX', 'PXAT', String(expiresAt)];
}

function replacementOf({ value }: SmallTask): Change {
  return {
    kind: value.elements.type === 'string' ? 'set' : 'restore',
    bytes: argumentOf(value),
    expiresAt: value.expiresAt,
  };
}
