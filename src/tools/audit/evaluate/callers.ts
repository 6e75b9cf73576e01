/** What the text of a language shows of who may run a function or use a class. */
import { type SourceFile, type Span, spansOf } from '../files/source-file.js';
import type { ClassDecl, FunctionDecl } from '../syntax/tree.js';

export type Declaration = FunctionDecl | ClassDecl;

/** Gives the files that are no source, by their paths. They may name a function or a class for a framework. */
export type ReadOthers = (paths: RegExp) => readonly SourceFile[];

export interface Callers {
  declarationsAround(place: Span): readonly Declaration[];
  /** Whether it can only run where its name is written: no framework, library or other program would call it. */
  areAllInSight(decl: Declaration): boolean;
  /** The places that may call it or pass it on. To declare, import or export it is neither. */
  usesOf(decl: Declaration, among?: Iterable<SourceFile>): Iterable<Span>;
}

/** Schedulers, routers and workflow engines call the methods of such a class by names that are kept as data. */
export const CALLED_BY_NAME = /(Task|Job|Handler|Listener|Action|Delegate|Endpoint|Controller|Resolver)s?(Impl)?$/;

/** In characters: how much is read around a name. */
const CONTEXT = 80;

/** Where files have a name as a word. It is lazy, since the first use mostly decides. */
export function* placesOf(
  name: string,
  files: Iterable<SourceFile>,
  codeOf = ({ text }: SourceFile): string => text,
): Generator<Span> {
  const word = new RegExp(`(?<![\\w$])${name.replace(/\W/g, '\\$&')}(?![\\w$])`, 'g');
  for (const file of files) if (file.text.includes(name)) yield* spansOf(file, word, codeOf(file));
}

export function around({ file, start, end }: Span, text = file.text): [before: string, after: string] {
  return [text.slice(Math.max(0, start - CONTEXT), start), text.slice(end, end + CONTEXT)];
}

/** The sources and then the other files, which are read only if a search gets that far. */
export function withOthers(sources: readonly SourceFile[], read: ReadOthers, paths: RegExp): Iterable<SourceFile> {
  let others: readonly SourceFile[] | undefined;
  return {
    *[Symbol.iterator](): Generator<SourceFile> {
      yield* sources;
      others ??= read(paths);
      yield* others;
    },
  };
}
