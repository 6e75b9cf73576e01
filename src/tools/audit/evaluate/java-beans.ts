/** Tells which of several implementations of an interface Spring never injects. */
import { type SourceFile, type Span, textOf } from '../files/source-file.js';
import type { JavaBuilds } from '../project/java-build.js';
import type { SourceIndex } from '../project/source-index.js';
import { withoutComments } from '../syntax/java-comments.js';
import { around, placesOf } from './callers.js';
import { lineage } from './classes.js';
import { isEntryPoint, isPassive } from './java-entry-points.js';
import type { Class } from './values.js';

const STEREOTYPE = /^@(?:Service|Repository|Component)(?:\(\s*(?:value\s*=\s*)?"(\w+)"\s*\))?$/;
/** How a declaration goes on before a type's name, where that asks for no bean. */
const NO_INJECTION = /\bimport\s[\w.]*$|\b(class|interface|extends|implements)\s[^;{}()=]*$/;
const BY_NAME = /@(?:Qualifier|Named|Resource)\(\s*(?:\w+\s*=\s*)?"\w+"\s*\)[^;{},]*$/;

function isAlwaysPrimary(file: SourceFile): boolean {
  const [head = ''] = withoutComments(file).split(/\bclass\s/, 1);
  return /@Primary\b/.test(head) && !/@(Conditional|Profile)/.test(head);
}

/** Whether each place that asks for one of a bean's interfaces gets another bean, by its name or as the primary one. */
export function isPassedOver(
  bean: Class,
  index: SourceIndex,
  files: Iterable<SourceFile>,
  builds: JavaBuilds,
): boolean {
  const { file } = bean.decl.span;
  const [stereotype, ...more] = bean.decl.annotations.filter(({ name }) => !isPassive(name));
  const match = stereotype && more.length === 0 && STEREOTYPE.exec(textOf(stereotype.span));
  if (!match) return false;
  const [, ...bases] = Array.from(lineage(bean), ({ decl }) => decl);
  const rivals = bases.flatMap(({ name }) => index.heirsOf(name)).filter((heir) => heir.file !== file);
  const isExposed = bases.some(
    ({ annotations, methods }) => annotations.some(({ name }) => !isPassive(name)) || methods.some(isEntryPoint),
  );
  if (rivals.length === 0 || isExposed) return false;
  const others = [...files].filter((each) => each !== file);
  // Its own name may be in a constant, or be that of a field.
  const [asked] = match[1] === undefined ? [] : placesOf(match[1], others, withoutComments);
  return (
    asked === undefined &&
    bases.every(({ name }) => {
      const hasPrimary = index.heirsOf(name).some((heir) => builds.sees(file, heir.file) && isAlwaysPrimary(heir.file));
      const getsAnother = (place: Span): boolean => {
        const [before, after] = around(place, withoutComments(place.file));
        return NO_INJECTION.test(before) || (/^\s+\w+\s*[;,)]/.test(after) && (hasPrimary || BY_NAME.test(before)));
      };
      return [...placesOf(name, others, withoutComments)].every(getsAnother);
    })
  );
}
