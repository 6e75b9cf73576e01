import type { State } from './state.js';
import {
  type Atom,
  BOOLEAN,
  falsy,
  is,
  isOpaque,
  isSupplied,
  type LuaValue,
  NIL,
  sole,
  truthy,
  unionOf,
  type Variable,
} from './value.js';

/** The two outcomes of a condition, and what it gives as an expression. */
export interface Fork {
  readonly holds: State;
  readonly fails: State;
  readonly value: LuaValue;
}

export function negate({ holds, fails, value }: Fork): Fork {
  const opposite = [...(falsy(value).length > 0 ? [true] : []), ...(truthy(value).length > 0 ? [false] : [])];
  return { holds: fails, fails: holds, value: opposite };
}

function isConstant(atom: Atom): boolean {
  return atom === null || typeof atom !== 'object';
}

/** `left == right`. Numbers are never decided: a length may rest on entries of KEYS or ARGV that were not passed. */
export function compare(left: LuaValue, right: LuaValue): LuaValue {
  if (sole(right) === null && left.every((atom) => atom !== null && !isSupplied(atom) && !is(atom, 'any')))
    return [false];
  if (!left.every(isConstant) || !right.every(isConstant)) return BOOLEAN;
  if (!left.some((atom) => right.includes(atom))) return [false];
  return left.length === 1 && right.length === 1 ? [true] : BOOLEAN;
}

/** Tells both outcomes of `variable == constant` what they now know of the variable. */
export function narrowEqual(
  { holds, fails }: Fork,
  variable: Variable,
  value: LuaValue,
  constant: string | null,
): void {
  // An entry of KEYS is still declared when its text is known.
  const equal = unionOf(value, (atom) =>
    is(atom, 'key') ? [atom] : isOpaque(atom) || atom === constant ? [constant] : [],
  );
  if (equal.length > 0) holds.variables.set(variable, constant === null ? NIL : equal);
  if (value.includes(constant))
    fails.variables.set(
      variable,
      value.filter((atom) => atom !== constant),
    );
}
