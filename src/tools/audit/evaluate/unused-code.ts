/** Tells which code nothing seems to use. Names decide, so it is never certain, and any doubt counts as a use. */
import { getOrCreate } from '../../../base/maps.js';
import { contains, type SourceFile, type Span } from '../files/source-file.js';
import type { Operation } from '../model.js';
import type { FunctionDecl } from '../syntax/tree.js';
import type { Callers, Declaration } from './callers.js';
import type { NodeCallers } from './node-callers.js';

const EXPORTED_WHOLE = /(default|exports =)\s*(async\s*)?$/;

export class UnusedCode {
  private readonly verdicts = new Map<Declaration, boolean>();

  constructor(
    private readonly java: Callers,
    private readonly node: NodeCallers,
  ) {}

  has(place: Span): boolean {
    return this.callersIn(place.file)
      .declarationsAround(place)
      .some((decl) => this.isUnused(decl));
  }

  /** The places that may call a function or pass it on, other than itself. */
  *usesOf(decl: Declaration, among?: Iterable<SourceFile>): Generator<Span> {
    for (const use of this.callersIn(decl.span.file).usesOf(decl, among)) if (!contains(decl.span, use)) yield use;
  }

  /** Of a JavaScript wrapper whose keys no caller has decided. It has no error to hide, so less will do than for `has`. */
  kindOfWrapper(decl: FunctionDecl): Operation['wrapper'] {
    const { file, start } = decl.span;
    if (decl.name === '')
      return EXPORTED_WHOLE.test(file.text.slice(Math.max(0, start - 30), start)) ? undefined : 'callback';
    return !this.node.mayBeCalledUnnamed(decl) && this.hasOnlyUnusedUses(decl) ? 'unused' : undefined;
  }

  private callersIn({ kind }: SourceFile): Callers {
    return kind === 'java' ? this.java : this.node;
  }

  private hasOnlyUnusedUses(decl: Declaration): boolean {
    for (const use of this.usesOf(decl)) if (!this.has(use)) return false;
    return true;
  }

  private isUnused(decl: Declaration): boolean {
    return getOrCreate(this.verdicts, decl, () => {
      // Functions that call each other are taken to be in use.
      this.verdicts.set(decl, false);
      return this.callersIn(decl.span.file).areAllInSight(decl) && this.hasOnlyUnusedUses(decl);
    });
  }
}
