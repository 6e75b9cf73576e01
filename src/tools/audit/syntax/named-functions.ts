/** Lists the functions of a JavaScript module that can only be had by their names. A callback is none of them. */
import { type ClassDecl, type FunctionDecl, lastName, type Node } from './tree.js';

export interface NamedFunction {
  readonly decl: FunctionDecl;
  /** The class or the variable whose method it is. */
  readonly holder?: ClassDecl | string | undefined;
  /** It is made by another function. */
  readonly isNested: boolean;
}

type Home = Omit<NamedFunction, 'decl'>;

function named(decl: FunctionDecl, home: Home): NamedFunction[] {
  const inner = decl.body ? inStatement(decl.body, true) : [];
  return /^[\w$]+$/.test(decl.name) ? [{ decl, ...home }, ...inner] : inner;
}

function methodsOf(value: Node | undefined, home: Home): NamedFunction[] {
  if (value?.kind === 'class')
    return value.decl.methods.flatMap((decl) => named(decl, { ...home, holder: value.decl }));
  if (value?.kind !== 'object') return [];
  return value.entries.flatMap(({ key, value: each }) =>
    key?.kind === 'literal' && each.kind === 'function' ? named(each.decl, home) : [],
  );
}

function inStatement(node: Node, isNested: boolean): NamedFunction[] {
  switch (node.kind) {
    case 'block':
      return node.body.flatMap((each) => inStatement(each, isNested));
    case 'branch':
      return node.arms.flatMap((each) => inStatement(each, isNested));
    case 'declare': {
      const { name, value, type } = node;
      if (value?.kind === 'function') return value.decl.name === name ? named(value.decl, { isNested }) : [];
      // An object with a declared type is written for whoever takes that type.
      return type ? [] : methodsOf(value, { isNested, holder: name === 'default' ? undefined : name });
    }
    case 'assign': {
      const { target, value } = node;
      if (lastName(target) === 'exports') return methodsOf(value, { isNested });
      if (target.kind !== 'member' || lastName(target.object) !== 'exports') return [];
      if (value.kind !== 'function') return methodsOf(value, { isNested, holder: target.name });
      return value.decl.name === target.name ? named(value.decl, { isNested }) : [];
    }
    case 'return':
      return methodsOf(node.value, { isNested });
    default:
      return [];
  }
}

export function namedFunctionsIn(body: readonly Node[]): NamedFunction[] {
  return body.flatMap((node) => inStatement(node, false));
}
