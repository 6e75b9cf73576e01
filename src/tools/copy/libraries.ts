/** Function libraries, under the same rule of ownership as keys. */
import { displayKey } from '../../base/display.js';
import type { RuleName } from '../shared/rules.js';
import { knows } from './abilities.js';
import type { Context } from './context.js';
import { isDenial } from './failures.js';
import { Halt } from './problems.js';
import { Mark } from './state/copied-keys.js';
import { type Fingerprint, fingerprintOf } from './value/digest.js';
import { itemOf } from './value/page.js';
import { keepLibrary } from './write/keep.js';

/** The code of each library, by its name. */
type Libraries = Map<string, Buffer>;
type Listing = { library_name: Buffer; library_code: Buffer }[];

const LIST = ['FUNCTION', 'LIST', 'WITHCODE'];

function librariesOf(listing: Listing): Libraries {
  return new Map(listing.map((library) => [String(library.library_name), library.library_code]));
}

function fingerprintsOf(code: Buffer | undefined): Fingerprint[] {
  return code === undefined ? [] : [fingerprintOf({ type: 'string', items: [itemOf(code)] }, -1)];
}

function stop({ problems }: Context, rule: RuleName<'copy'>, message: string, fix: string): Halt {
  problems.add({ rule, severity: 'error', message, fix });
  return new Halt();
}

/** Undefined if the source won't tell. */
async function readSource(context: Context): Promise<Libraries | undefined> {
  const { source, problems } = context;
  const all: Libraries = new Map();
  // A server that withholds FUNCTION may have libraries all the same, if it has FCALL.
  if (!(await knows(source, 'FUNCTION')) && !(await knows(source, 'FCALL'))) return all;
  try {
    for (const node of source.nodes) {
      for (const [name, code] of librariesOf(await node.call<Listing>(LIST, 'bytes'))) {
        if (all.get(name)?.equals(code) === false) {
          throw stop(
            context,
            'library-conflict',
            `The source's shards have different versions of the function library ${displayKey(name)}.`,
            'Load the right one on all of them.',
          );
        }
        all.set(name, code);
      }
    }
    await source.confirm();
    context.signal.throwIfAborted();
    return all;
  } catch (error) {
    if (!isDenial(error)) throw error;
    problems.add({
      rule: 'not-checked',
      severity: 'warning',
      message: 'The source denies FUNCTION LIST, so function libraries were neither copied nor compared.',
      fix: 'If it has any, allow that command or load them on the target yourself.',
    });
    return undefined;
  }
}

interface Difference {
  readonly name: string;
  readonly id: number;
  readonly wanted: Buffer | undefined;
  /** The primaries that have something else, and what that is. */
  readonly behind: { readonly held: Buffer | undefined; send(...argv: (string | Buffer)[]): Promise<unknown> }[];
}

/** Every library of either side. */
async function listBoth(context: Context): Promise<Difference[]> {
  const { target, copiedKeys, counts } = context;
  const onSource = context.databases.isFirst(context) ? await readSource(context) : undefined;
  if (onSource === undefined) return [];
  counts.libraries = onSource.size;
  if (onSource.size > 0 && !(await knows(target, 'FCALL'))) {
    const names = [...onSource.keys()].map(displayKey).join(', ');
    const message = `The target is older than Redis 7.0, and can't hold these function libraries: ${names}.`;
    throw stop(
      context,
      'not-copied',
      message,
      'Remove them from the source with FUNCTION DELETE, or use a newer target.',
    );
  }
  const nodes = await Promise.all(
    target.nodes.map(async (node) => {
      const listing = await node.call<Listing>(LIST, 'bytes').catch((error) => {
        if (onSource.size > 0 || !isDenial(error)) throw error;
        return [];
      });
      return { node, libraries: librariesOf(listing) };
    }),
  );
  const names = new Set([...onSource.keys(), ...nodes.flatMap(({ libraries }) => [...libraries.keys()])]);
  return [...names].map((name) => {
    const id = copiedKeys.idOfLibrary(name);
    copiedKeys.mark(id, Mark.compared);
    const wanted = onSource.get(name);
    const behind = nodes
      .map(({ node, libraries }) => ({
        held: libraries.get(name),
        send: (...argv: (string | Buffer)[]) => node.call(['FUNCTION', ...argv]),
      }))
      .filter(({ held }) => (held && wanted ? !held.equals(wanted) : held !== wanted));
    return { name, id, wanted, behind };
  });
}

/** One that only the target has is none of the copy's business, unless the copy wrote it. */
function differs({ copiedKeys }: Context, { id, wanted, behind }: Difference): boolean {
  return behind.length > 0 && (wanted !== undefined || copiedKeys.wrote(id));
}

async function differences(context: Context): Promise<Difference[]> {
  return (await listBoth(context)).filter((library) => differs(context, library));
}

export async function libraryNames(context: Context): Promise<string[]> {
  return (await listBoth(context)).map(({ name }) => name);
}

/** The names of the libraries that the copy wrote, and would now delete or replace. */
export async function replacedLibraries(context: Context): Promise<string[]> {
  const all = await differences(context);
  return all
    .filter(({ id, behind }) => context.copiedKeys.wrote(id) && behind.some(({ held }) => held))
    .map(({ name }) => name);
}

/** Brings the libraries of every primary of the target into line, unless one of somebody else's is in the way. */
export async function copyLibraries(context: Context, dryRun: boolean): Promise<void> {
  const { copiedKeys } = context;
  const listed = await listBoth(context);
  for (const { id, wanted, behind } of listed) {
    const [code] = fingerprintsOf(wanted);
    if (code !== undefined && behind.length === 0 && !copiedKeys.wrote(id)) copiedKeys.settleFound(id, [code]);
  }
  const all = listed.filter((library) => differs(context, library));
  const foreign = all.find(({ id, behind }) =>
    behind.some(({ held }) => held && !copiedKeys.owns(id, fingerprintsOf(held)[0])),
  );
  if (foreign !== undefined) {
    throw stop(
      context,
      'library-conflict',
      `The function library ${displayKey(foreign.name)} on the target is not the source's, and this copy did not write it.`,
      'If it can go, remove it from every primary with FUNCTION DELETE and run the copy again.',
    );
  }
  for (const { name, id, wanted, behind } of dryRun ? [] : all) {
    await keepLibrary(context, id, behind.find(({ held }) => held)?.held);
    for (const fingerprint of fingerprintsOf(wanted)) copiedKeys.intend(id, fingerprint);
    await copiedKeys.saved();
    for (const { held, send } of behind) {
      await (wanted === undefined
        ? send('DELETE', name)
        : held
          ? send('LOAD', 'REPLACE', wanted)
          : send('LOAD', wanted));
    }
    copiedKeys.settle(id, fingerprintsOf(wanted));
    copiedKeys.mark(id, Mark.written);
  }
}

export async function compareLibraries(context: Context): Promise<boolean> {
  const names = (await differences(context)).map(({ name }) => displayKey(name));
  if (names.length === 0) return true;
  const message = `These function libraries did not agree in the final comparison: ${names.join(', ')}.`;
  context.problems.add({ rule: 'content-differs', severity: 'error', message, fix: 'Run the same command again.' });
  return false;
}
