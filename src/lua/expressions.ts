import type {
  BinaryExpression,
  CallExpression,
  Expression,
  LogicalExpression,
  Node,
  StringCallExpression,
  TableCallExpression,
  TableConstructorExpression,
} from 'luaparse';
import type { Calls } from './calls.js';
import { compare, type Fork, narrowEqual, negate } from './conditions.js';
import { at, EMPTY, type List, listOf, prepend } from './list.js';
import type { Machine } from './machine.js';
import { index, lengthOf, serverGlobal } from './members.js';
import { arithmetic, exactly } from './range.js';
import { read, shapeOf, write } from './table-shape.js';
import { checkErrorText, concatenate } from './text.js';
import {
  ANY,
  BOOLEAN,
  falsy,
  has,
  is,
  isLiteral,
  isStored,
  type LuaValue,
  NIL,
  NOTHING,
  numberOf,
  truthy,
  union,
  type Variable,
} from './value.js';

type Call = CallExpression | StringCallExpression | TableCallExpression;

const COMPARISONS = new Set(['==', '~=', '<', '<=', '>', '>=']);

function isCall(node: Expression): node is Call {
  return node.type === 'CallExpression' || node.type === 'StringCallExpression' || node.type === 'TableCallExpression';
}

function argumentsOf(node: Call): readonly Expression[] {
  if (node.type === 'CallExpression') return node.arguments;
  return [node.type === 'StringCallExpression' ? node.argument : node.arguments];
}

/** Works out what expressions may give. */
export class Expressions {
  scope: Variable | undefined;
  varargs = EMPTY;

  constructor(
    private readonly machine: Machine,
    private readonly calls: Calls,
  ) {}

  variable(node: Expression): Variable | undefined {
    if (node.type !== 'Identifier') return undefined;
    let variable = this.scope;
    while (variable && variable.name !== node.name) variable = variable.outer;
    return variable;
  }

  /** Lua reads a local operand only when it applies the operator, by when the other operand may have changed it. */
  reread(node: Expression, early: LuaValue): LuaValue {
    const variable = this.variable(node);
    return variable ? union(early, this.machine.get(variable)) : early;
  }

  value(node: Expression): LuaValue {
    this.machine.budget.enter();
    const value = this.evaluate(node);
    this.machine.budget.spend((value.length * value.length) >> 6);
    this.machine.budget.leave();
    return value;
  }

  /** A list of expressions, of which the last may give several values. */
  list(nodes: readonly Expression[], call?: Node): List {
    const last = nodes.at(-1);
    const several = last && (isCall(last) || last.type === 'VarargLiteral');
    if (!several || this.machine.findings.source.isParenthesized(last, call)) {
      return listOf(nodes.map((node) => this.value(node)));
    }
    const values = nodes.slice(0, -1).map((node) => this.value(node));
    return prepend(values, isCall(last) ? this.call(last) : this.varargs);
  }

  call(node: Call): List {
    const { base } = node;
    const written = argumentsOf(node);
    this.machine.budget.enter();
    const method = base.type === 'MemberExpression' && base.indexer === ':';
    const self = this.value(method ? base.base : base);
    const callee = method ? index(this.machine, self, [base.identifier.name], base, true) : self;
    const args = prepend(method ? [self] : [], this.list(written, node));
    this.machine.budget.leave();
    return this.calls.call(callee, args, { node, written: method ? undefined : written });
  }

  /** Evaluates a condition, and splits the state into the paths on which it holds and those on which it fails. */
  test(node: Expression): Fork {
    const { machine } = this;
    if (node.type !== 'LogicalExpression' && !(node.type === 'UnaryExpression' && node.operator === 'not')) {
      return node.type === 'BinaryExpression' && COMPARISONS.has(node.operator)
        ? this.comparison(node)
        : this.truth(node);
    }
    machine.budget.enter();
    const fork = node.type === 'LogicalExpression' ? this.logical(node) : negate(this.test(node.argument));
    machine.budget.leave();
    return fork;
  }

  private evaluate(node: Expression): LuaValue {
    const { machine } = this;
    switch (node.type) {
      case 'NilLiteral':
        return NIL;
      case 'BooleanLiteral':
      case 'StringLiteral':
        return [node.value];
      case 'NumericLiteral':
        return [exactly(node.value)];
      case 'VarargLiteral':
        return at(this.varargs, 0);
      case 'Identifier': {
        const variable = this.variable(node);
        return variable ? machine.get(variable) : serverGlobal(machine, node.name, node);
      }
      case 'FunctionDeclaration':
        return machine.newClosure(node, this.scope);
      case 'TableConstructorExpression':
        return this.table(node);
      case 'MemberExpression':
        return index(machine, this.value(node.base), [node.identifier.name], node);
      case 'IndexExpression': {
        const base = this.value(node.base);
        const key = this.value(node.index);
        return index(machine, this.reread(node.base, base), key, node);
      }
      case 'LogicalExpression':
        return this.decide(node);
      case 'UnaryExpression':
        if (node.operator === 'not') return this.decide(node);
        if (node.operator === '#') return [lengthOf(machine, this.value(node.argument))];
        return [arithmetic('-', exactly(0), numberOf(this.value(node.argument)))];
      case 'BinaryExpression': {
        if (COMPARISONS.has(node.operator)) return this.decide(node);
        const [left, right] = this.operands(node);
        return node.operator === '..'
          ? concatenate(left, right)
          : [arithmetic(node.operator, numberOf(left), numberOf(right))];
      }
      default:
        return at(this.call(node), 0);
    }
  }

  private operands(node: BinaryExpression): [LuaValue, LuaValue] {
    const left = this.value(node.left);
    const right = this.value(node.right);
    return [this.reread(node.left, left), right];
  }

  /** A condition that is used for its value. */
  private decide(node: Expression): LuaValue {
    const { machine } = this;
    const { callerChosen } = machine;
    const { holds, fails, value } = this.test(node);
    holds.absorb(fails);
    machine.state = holds;
    machine.callerChosen = callerChosen;
    return value;
  }

  private split(value: LuaValue, operands: readonly LuaValue[]): Fork {
    const { machine } = this;
    const holds = machine.state.fork(truthy(value).length > 0);
    const fails = machine.state.fork(falsy(value).length > 0);
    if (holds.reachable && fails.reachable && !operands.some(isStored)) machine.callerChosen = true;
    if (operands.some((operand) => has(operand, 'key'))) machine.usage.countsKeys = true;
    return { holds, fails, value };
  }

  private truth(node: Expression): Fork {
    const value = this.value(node);
    const fork = this.split(value, [value]);
    const variable = this.variable(node);
    if (variable && (value.includes(null) || value.includes(false))) {
      fork.holds.variables.set(variable, truthy(value));
      fork.fails.variables.set(variable, falsy(value));
    }
    return fork;
  }

  private comparison(node: BinaryExpression): Fork {
    const [left, right] = this.operands(node);
    if (node.operator !== '==' && node.operator !== '~=') return this.split(BOOLEAN, [left, right]);
    const fork = this.split(compare(left, right), [left, right]);
    const [subject, constant] = node.left.type === 'Identifier' ? [node.left, node.right] : [node.right, node.left];
    const variable = this.variable(subject);
    if (variable && (constant.type === 'StringLiteral' || constant.type === 'NilLiteral')) {
      narrowEqual(fork, variable, this.machine.get(variable), constant.value);
    }
    return node.operator === '==' ? fork : negate(fork);
  }

  private logical(node: LogicalExpression): Fork {
    const and = node.operator === 'and';
    const left = this.test(node.left);
    this.machine.state = and ? left.holds : left.fails;
    const right = this.test(node.right);
    const evaluated = right.holds.reachable || right.fails.reachable;
    if (and) right.fails.absorb(left.fails);
    else right.holds.absorb(left.holds);
    const kept = and ? falsy(left.value) : truthy(left.value);
    // A reply with a constant default is still just a reply.
    const defaulted =
      kept.length === 1 && kept[0] === ANY.data && right.value.every((a) => isLiteral(a) || is(a, 'number'));
    return { ...right, value: union(kept, evaluated && !defaulted ? right.value : NOTHING) };
  }

  private table(node: TableConstructorExpression): LuaValue {
    const items: LuaValue[] = [];
    const fields = new Map<string, LuaValue>();
    const keyed: [LuaValue, LuaValue][] = [];
    let rest = EMPTY;
    for (const field of node.fields) {
      if (field.type === 'TableKey') keyed.push([this.value(field.key), this.value(field.value)]);
      else if (field.type === 'TableKeyString') fields.set(field.key.name, this.value(field.value));
      else if (field === node.fields.at(-1)) rest = this.list([field.value]);
      else items.push(this.value(field.value));
    }
    checkErrorText(this.machine.findings, fields.get('err') ?? NOTHING, node);
    let shape = shapeOf(prepend(items, rest), fields);
    for (const [key, value] of keyed) {
      this.machine.budget.spend((shape.fields.size + shape.list.items.length) >> 2);
      // Which of two entries with one key wins depends on how they are written.
      const alone = keyed.length === node.fields.length || key.every((name) => isLiteral(name) && !fields.has(name));
      shape = write(shape, key, alone ? value : union(value, read(shape, key)));
    }
    return this.machine.newTable(node, shape);
  }
}
