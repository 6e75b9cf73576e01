import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { UsageError } from '../../../base/errors.js';
import { CopiedKeys } from './copied-keys.js';
import { DeletedKeys } from './deleted-keys.js';
import { readJournal } from './journal.js';
import { type Lock, lock } from './lock.js';
import { LOOKED } from './notes.js';
import { UndoFile } from './undo-file.js';

/** Which copy a state file belongs to. */
export interface Job {
  /** Each side's URL, and then the ids by which it is known under any other. */
  readonly source: readonly string[];
  readonly target: readonly string[];
  /** All that decides which keys are copied, and to what names. */
  readonly selection: string;
}

interface Header extends Job {
  readonly id: string;
  /** Absent from the files of the first release, whose rules percent-encoded ids. */
  readonly names?: 'bytes';
}

/** What a copy in the other direction has left. */
export interface Opposite {
  readonly copiedKeys: CopiedKeys;
  readonly isOfFirstRelease: boolean;
  /** The ids by which it knew its target, which is now the source. */
  readonly targetIds: readonly string[];
}

/** Of one database, in one direction. */
export interface State {
  /** As `--state` gives it. The files of other databases and of the way back have names that start with it. */
  readonly path: string;
  /** Random, and the same for every run with this file. */
  readonly id: string;
  readonly copiedKeys: CopiedKeys;
  readonly deletedKeys: DeletedKeys;
  readonly undoFile: UndoFile;
  /** The ids by which the source was known when the file was last opened. Undefined if it is new. */
  readonly sourceIds: readonly string[] | undefined;
  /** Set if the last copy went the other way, until what it knew has been taken over. */
  opposite: Opposite | undefined;
  /** Whether the copy in the other direction may have given the first release's encoded names. */
  readonly oppositeEncoded: boolean;
  /** True until {@link acceptNames}, if the target may have keys under the first release's encoded names. */
  mayHaveEncodedNames: boolean;
  /** Until this is called, such a file stays as it is, so that the first release can still finish with it. */
  acceptNames(): void;
}

export interface StatesOptions {
  readonly path: string | undefined;
  /** As the first copy has them, also on the way back. */
  readonly sides: Pick<Job, 'source' | 'target'>;
  /** That of the URL first. */
  readonly databases: readonly number[];
  /** What the first copy may have selected, the likeliest first. */
  readonly summaries: readonly unknown[];
  readonly back: boolean;
  readonly dryRun: boolean;
  /** On the way back, is shown what the first copy knows of each database, and its own first state. */
  onFirstCopies?(firsts: readonly CopiedKeys[], own: State): void;
}

interface Saved {
  readonly header: Header;
  readonly copiedKeys: CopiedKeys;
}

function defaultPath({ source, target, selection }: Job): string {
  const hash = createHash('sha256').update(JSON.stringify([source[0], target[0], selection]));
  return `slotwise-copy-${hash.digest('hex').slice(0, 10)}.state`;
}

export const pathOfDatabase = (path: string, database: number): string => `${path}.db${database}`;
const backPath = (path: string): string => `${path}.back`;
const reversed = ({ source, target, selection }: Job): Job => ({ source: target, target: source, selection });

/** With another job's state, the keys of that job would look as if they had been deleted from the source. */
function differenceOf(saved: Job, job: Job): string | undefined {
  const side = (['source', 'target'] as const).find((name) => !saved[name].some((id) => job[name].includes(id)));
  if (side !== undefined) return `another ${side}, ${saved[side][0]}`;
  return saved.selection === job.selection ? undefined : 'another database, plan, --match or --decode-keys';
}

function read(path: string): Saved | undefined {
  const copiedKeys = new CopiedKeys();
  const header = readJournal<Header>(path, copiedKeys.replay);
  return header && { header, copiedKeys };
}

/** A copy that stopped at its checks has seen nothing that another could rely on. */
function ifBegun(saved: Saved | undefined): Saved | undefined {
  return saved?.copiedKeys.notes.get(LOOKED) || saved?.header.names === undefined ? saved : undefined;
}

/** The files of one direction. Those of further databases count only beside the first file that they were made with. */
class Files {
  first: Saved | undefined;
  readonly id: string;

  constructor(private readonly path: string) {
    this.first = read(path);
    this.id = this.first?.header.id ?? randomBytes(8).toString('hex');
  }

  of(database: number | undefined): { path: string; id: string; saved: Saved | undefined } {
    if (database === undefined) return { path: this.path, id: this.id, saved: this.first };
    const [path, id] = [pathOfDatabase(this.path, database), `${this.id}-${database}`];
    const saved = this.first && read(path);
    return { path, id, saved: saved?.header.id === id ? saved : undefined };
  }

  differenceFrom(job: Job): string | undefined {
    return this.first && differenceOf(this.first.header, job);
  }

  check(job: Job): void {
    const difference = this.differenceFrom(job);
    if (difference === undefined) return;
    throw new UsageError(
      `The state file ${this.path} is of a copy with ${difference}. Repeat that copy's arguments, or choose another file with --state.`,
    );
  }
}

/** Apart from {@link statesIn}, so that it keeps nothing of the other direction in memory. */
function stateOf(
  file: string,
  header: Header,
  held: Lock | undefined,
  facts: Omit<State, 'id' | 'mayHaveEncodedNames' | 'acceptNames'>,
): State {
  return {
    ...facts,
    id: header.id,
    mayHaveEncodedNames: true,
    acceptNames() {
      this.mayHaveEncodedNames = false;
      if (held !== undefined) this.copiedKeys.keepIn(file, header, held);
    },
  };
}

function statesIn(path: string, options: StatesOptions, held: Lock | undefined, states: State[]): void {
  const { sides, databases, summaries, back } = options;
  const [there, home] = [new Files(path), new Files(backPath(path))];
  const jobOf = (summary: unknown, database = databases[0]): Job => ({
    ...sides,
    selection: JSON.stringify([database, summary]),
  });
  const { selection } = (there.first ?? home.first)?.header ?? {};
  const summary = summaries.find((one) => jobOf(one).selection === selection) ?? summaries[0];
  there.check(jobOf(summary));
  if (back && there.first === undefined) home.check(reversed(jobOf(summary)));
  // It is left from another copy that had this path.
  if (home.differenceFrom(reversed(jobOf(summary))) !== undefined) home.first = undefined;

  const others: CopiedKeys[] = [];
  for (const [index, database] of databases.entries()) {
    const job = back ? reversed(jobOf(summary, database)) : jobOf(summary, database);
    const which = index === 0 ? undefined : database;
    const { path: file, id, saved } = (back ? home : there).of(which);
    const other = ifBegun((back ? there : home).of(which).saved);
    const copiedKeys = saved?.copiedKeys ?? new CopiedKeys();
    const deletedKeys = new DeletedKeys(held && `${file}.deleted`);
    // Those of a state file that is gone may be another target's.
    if (saved === undefined) deletedKeys.clear();
    if (other !== undefined) others.push(other.copiedKeys);
    const isOfFirstRelease = other !== undefined && other.header.names === undefined;
    // The way back has the odd turns, so a first copy is later than a way back that has not begun.
    const isLater = other !== undefined && other.copiedKeys.turns + Number(back) > copiedKeys.turns;
    const state = stateOf(file, { id, names: 'bytes', ...job }, held, {
      path,
      copiedKeys,
      deletedKeys,
      undoFile: new UndoFile(`${file}.undo`),
      sourceIds: saved?.header.source,
      opposite: isLater
        ? { copiedKeys: other.copiedKeys, isOfFirstRelease, targetIds: other.header.target }
        : undefined,
      oppositeEncoded: isOfFirstRelease,
    });
    states.push(state);
    if (saved === undefined || saved.header.names === 'bytes') state.acceptNames();
  }
  if (back) options.onFirstCopies?.(others, states[0] as State);
}

/** Loads the state of each database, if it has any. A dry run leaves the files alone. */
export async function openStates(options: StatesOptions): Promise<{ states: State[]; close(): void }> {
  const { sides, databases, summaries, dryRun } = options;
  const usual = summaries.map((one) => defaultPath({ ...sides, selection: JSON.stringify([databases[0], one]) }));
  const path =
    options.path ?? usual.find((one) => existsSync(one) || existsSync(backPath(one))) ?? (usual[0] as string);
  const held = dryRun ? undefined : await lock(path);
  const states: State[] = [];
  const close = (): void => {
    for (const { copiedKeys } of states) copiedKeys.close();
    held?.release();
  };
  try {
    statesIn(path, options, held, states);
    return { states, close };
  } catch (error) {
    close();
    throw error;
  }
}
