/** Tells which bean of a script Spring injects. */
import type { SourceFile } from '../files/source-file.js';
import type { Type, TypedName } from '../syntax/tree.js';
import type { Closure } from './values.js';

function moduleOf({ path }: SourceFile): string {
  return /^(.*)[\\/]src[\\/]/.exec(path)?.[1] ?? '';
}

/** The name of the type that a script returns, if that is declared. */
function resultOf(script: Type | undefined): string | undefined {
  const [result] = script?.kind === 'named' ? script.args : [];
  return result && result.kind !== 'union' ? ('name' in result ? result.name : result.kind) : undefined;
}

/** Where no name fits, an application starts only if one bean has the type, so one in the same module is that one. */
export function beanFor(
  qualifier: string | undefined,
  { name, type, span }: TypedName,
  beans: ReadonlyMap<string, Closure>,
): Closure | undefined {
  const all = [...beans.values()];
  const named = beans.get(qualifier ?? name) ?? (all.length === 1 ? all[0] : undefined);
  if (named || qualifier !== undefined) return named;
  const wanted = resultOf(type);
  const fitting = all.filter(({ decl }) => !wanted || (resultOf(decl.returns) ?? wanted) === wanted);
  if (fitting.some(({ decl }) => decl.annotations.some((each) => each.name === 'Primary'))) return undefined;
  const [only, second] = fitting.filter(({ decl }) => moduleOf(decl.span.file) === moduleOf(span.file));
  return second ? undefined : only;
}
