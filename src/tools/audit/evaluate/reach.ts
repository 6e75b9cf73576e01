/** Tells which functions can't run on a cluster: those that only a standalone arm calls, and those that nothing calls. */
import { contains, type Span } from '../files/source-file.js';
import { type FunctionDecl, lastName } from '../syntax/tree.js';
import { extendsLibrary, lineage } from './classes.js';
import type { Explorer } from './explorer.js';
import { isCalledFromOutside, isEntryPoint } from './java-entry-points.js';
import type { UnusedCode } from './unused-code.js';

/** The code in standalone arms, and the functions that are called from nowhere else. */
export function offClusterCode(run: Explorer, functions: readonly FunctionDecl[], unused: UnusedCode): Span[] {
  const spans = [...run.parsed.values()].flatMap(({ offCluster }) => offCluster);
  const found: Span[] = [];
  for (const span of spans) {
    const calls = run.parsed.get(span.file)?.callNodes.filter((call) => contains(span, call.span)) ?? [];
    const names = new Set(calls.map(({ callee }) => lastName(callee)));
    for (const decl of functions) {
      if (!decl.name || !names.has(decl.name) || isEntryPoint(decl) || found.includes(decl.span)) continue;
      const uses = [...unused.usesOf(decl, run.index.usersOf(run.filesDefining(decl)))];
      if (uses.length === 0 || !uses.every((place) => spans.some((each) => contains(each, place)))) continue;
      spans.push(decl.span);
      found.push(decl.span);
    }
  }
  return found;
}

/** Whether it is certain that no audited code calls this wrapper. Only Java's calls are plain enough to tell. */
export function isUncalled(run: Explorer, decl: FunctionDecl): boolean {
  const owner = run.owners.get(decl);
  if (!owner || decl.span.file.kind !== 'java' || decl.name === 'constructor') return false;
  if (!run.wrappers.has(decl) || run.called.has(decl) || isCalledFromOutside(decl, owner)) return false;
  const family = [...lineage(owner)];
  const overrides = decl.annotations.some(({ name }) => name === 'Override');
  if (overrides && extendsLibrary(owner)) return false;
  // A call through an interface is followed into one of its implementations only.
  const bases = new Set(family.map((each) => each.decl.name));
  for (const other of run.called) {
    const of = other.name === decl.name ? run.owners.get(other) : undefined;
    if (of && of.decl !== owner.decl && [...lineage(of)].some((each) => bases.has(each.decl.name))) return false;
  }
  return [...run.index.usersOf(run.filesDefining(decl))].every((file) =>
    (run.parsed.get(file)?.callNodes ?? []).every(
      ({ callee, span }) => lastName(callee) !== decl.name || run.dispatched.has(span),
    ),
  );
}
