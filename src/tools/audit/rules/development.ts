/** Code that only tests or a developer's machine seem to run. Names decide, so what it breaks is undecided. */
import { getOrCreate } from '../../../base/maps.js';
import { fileNameOf, type SourceFile } from '../files/source-file.js';
import type { Issue } from './problem.js';

const TEST_SUPPORT =
  /(^|\/)(testing|test[-_]?support)\/|[./]test[-_]?(util|helper|setup)s?\.|(^|\/)(vitest|jest|playwright)[.-]/;
const SCRIPT = /(^|\/)(scripts?|tools)\//;
const FOR_DEVELOPMENT = /(^|[./_-])(dev|development)[./_-]/;
/** An entry of `scripts` in package.json. */
const DEVELOPMENT_TASK = /^\s*"(pre|post)?([\w-]+:)*(dev|test)(:[\w-]+)*"\s*:/;
const STARTERS = /\.(ya?ml|toml|tf|sh)$|(^|\/)(package\.json|Dockerfile[\w.-]*|Procfile|Makefile)$/;

interface Surroundings {
  readonly sources: readonly SourceFile[];
  /** The files that import one. */
  usersOf(file: SourceFile): Iterable<SourceFile>;
  readOthers(paths: RegExp): readonly SourceFile[];
}

function servesOnlyTests(file: SourceFile, around: Surroundings): boolean {
  const users = new Set([file]);
  for (const user of users) {
    if (!TEST_SUPPORT.test(user.name)) return false;
    for (const next of around.usersOf(user)) users.add(next);
  }
  return true;
}

/** Issues, with those of such code as notes. */
export function withDevelopmentAsNotes(issues: readonly Issue[], around: Surroundings): Issue[] {
  let starters: readonly SourceFile[] | undefined;
  const isStartedInDevelopment = (file: SourceFile): boolean => {
    starters ??= [...around.sources, ...around.readOthers(STARTERS)];
    const stem = fileNameOf(file.path).replace(/\.\w+$/, '');
    const naming = starters.filter((each) => each !== file && each.text.includes(stem));
    const isForDevelopment = ({ name, text }: SourceFile): boolean =>
      FOR_DEVELOPMENT.test(name) ||
      (name.endsWith('package.json') &&
        text.split('\n').every((line) => !line.includes(stem) || DEVELOPMENT_TASK.test(line)));
    return naming.length > 0 && naming.every(isForDevelopment);
  };
  const isDevelopment = (file: SourceFile): boolean => {
    if (!file.kind.endsWith('script')) return false;
    if (TEST_SUPPORT.test(file.name)) return servesOnlyTests(file, around);
    return SCRIPT.test(file.name) && isStartedInDevelopment(file);
  };
  const verdicts = new Map<SourceFile, boolean>();
  return issues.map((issue) =>
    issue.severity !== 'note' && !issue.aside && getOrCreate(verdicts, issue.place.file, isDevelopment)
      ? { ...issue, severity: 'note', message: `${issue.message} Only tests or development seem to run this file.` }
      : issue,
  );
}
