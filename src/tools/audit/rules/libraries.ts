/** Looks for the uses that the table of libraries lists. It reads text, so it parses no file. */

import { getOrCreate } from '../../../base/maps.js';
import { lineOf, type SourceFile, type Span, spanOfLine, textOf } from '../files/source-file.js';
import { LIBRARIES, type Library, type LibraryUse } from '../libraries.js';
import type { Project } from '../project/project.js';
import { resolved } from '../project/spring-profiles.js';
import { isWithin } from '../project/versions.js';
import type { Issue } from './problem.js';

const COMMENT = /^\s*(\/?\*|\/\/|<!--)/;
const ANY_PACKAGE = new RegExp(LIBRARIES.flatMap(({ packages, uses }) => (uses.length > 0 ? packages : [])).join('|'));

/** The lines with a match, other than comments. */
function linesWith(pattern: RegExp, file: SourceFile): Span[] {
  const matches = file.text.matchAll(new RegExp(pattern, `${pattern.flags}g`));
  const lines = Array.from(matches, ({ index }) => spanOfLine(file, lineOf({ file, start: index, end: index })));
  return lines.filter((line) => !COMMENT.test(textOf(line)));
}

function imports({ text, kind }: SourceFile, { packages }: Library): boolean {
  const forms = (name: string): string[] => (kind === 'java' ? [` ${name}.`] : [`'${name}'`, `"${name}"`]);
  return packages.flatMap(forms).some((form) => text.includes(form));
}

export function libraryIssues(
  sources: readonly SourceFile[],
  builds: readonly SourceFile[],
  project: Project,
): Issue[] {
  const settings = project.applications.flatMap(({ documents }) =>
    documents.flatMap((document) =>
      Array.from(document.values(), ({ name, value, place }) => ({
        text: `${name}=${resolved(value, document) ?? value}`,
        place,
      })),
    ),
  );
  const rootOf = (file: SourceFile): string => (/script$/.test(file.kind) ? 'node' : project.java.rootOf(file));
  const showing = new Map<RegExp, Set<string>>();
  const isShown = (pattern: RegExp, file: SourceFile): boolean =>
    getOrCreate(showing, pattern, () => {
      const inSettings = settings.filter(({ text }) => pattern.test(text)).map(({ place }) => place.file);
      const inCode = sources.filter((each) => pattern.test(each.text) && linesWith(pattern, each).length > 0);
      return new Set([...inSettings, ...inCode].map(rootOf));
    }).has(rootOf(file));
  const applies = (use: LibraryUse, { file }: Span): boolean =>
    (!use.drivers || use.drivers.test(project.driverOf('spring', file))) &&
    (!use.boot || use.boot.test(project.java.of(file).bootVersion ?? '')) &&
    (!use.with || isShown(use.with, file)) &&
    (!use.unless || !isShown(use.unless, file));
  const isMended = ({ before }: LibraryUse, { packages: [name = ''] }: Library, file: SourceFile): boolean =>
    before !== undefined && isWithin(project.node.versionOf(name, file), { since: before });

  const mentioning = sources.filter(({ text }) => ANY_PACKAGE.test(text));
  const inNode = sources.filter(({ kind }) => kind !== 'java');
  const inJava = sources.filter(({ kind }) => kind === 'java');
  return LIBRARIES.flatMap((library) => {
    const users = library.uses.length > 0 ? mentioning.filter((file) => imports(file, library)) : [];
    return library.uses.flatMap((use, row) => {
      const { code, setting, artifact, dependency, problem } = use;
      if (dependency && !project.node.dependsOn(dependency)) return [];
      const needing = builds.filter((file) => artifact && project.java.of(file).artifacts.has(artifact));
      const places = [
        ...(dependency ? inNode : use.inAnyFile ? inJava : users).flatMap((file) =>
          code ? linesWith(code, file) : [],
        ),
        ...settings.filter(({ text }) => setting?.test(text)).map(({ place }) => place),
        ...needing.flatMap((file) => linesWith(new RegExp(`${artifact}\\b`), file)),
      ];
      return places
        .filter((place) => applies(use, place) && !isMended(use, library, place.file))
        .map((place) => ({ ...problem, place, cause: `${library.name} ${row} ${rootOf(place.file)}` }));
    });
  });
}
