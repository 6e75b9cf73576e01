import type { Node as Syntax } from 'web-tree-sitter';
import { requireNames } from './require-names.js';
import { childOfType, childrenOf, fieldText, unescaped } from './translator.js';
import { ELEMENT, lastName, type Module, memberNode, type Node, NULL, nameNode, passed, sequence } from './tree.js';
import { DeclarationTranslator } from './typescript-declarations.js';

const HOISTED = /^(import_statement|(generator_)?function_declaration|interface_declaration|type_alias_declaration)$/;

function isHoisted(node: Syntax): boolean {
  return HOISTED.test((node.type === 'export_statement' ? (node.childForFieldName('declaration') ?? node) : node).type);
}

function declaredNames(node: Node): string[] {
  if (node.kind === 'block') return node.body.flatMap(declaredNames);
  return node.kind === 'declare' && !node.name.startsWith('#') ? [node.name] : [];
}

function importOf(source: Syntax | null | undefined): Node {
  return { kind: 'import', from: source?.text.slice(1, -1) ?? '' };
}

/** What `require` is given: a string, or a path that starts at `__dirname`. */
function specifierIn(node: Node | undefined): string | undefined {
  if (node?.kind === 'literal') return String(node.value);
  const isJoin = node?.kind === 'call' && /^(join|resolve)$/.test(lastName(node.callee));
  const flat = (each: Node): Node[] => (each.kind === 'concat' ? each.parts.flatMap(flat) : [each]);
  const parts = isJoin ? node.args : node ? flat(node) : [];
  const [first, ...rest] = parts.filter((part) => part.kind !== 'literal' || part.value !== '');
  const texts = rest.flatMap((part) => (part.kind === 'literal' ? String(part.value) : []));
  if (first?.kind !== 'name' || first.name !== '__dirname' || texts.length < rest.length) return undefined;
  return `./${texts.join(isJoin ? '/' : '')}`;
}

/** TypeScript and JavaScript: expressions, statements and modules. */
export class TypeScriptTranslator extends DeclarationTranslator {
  private readonly exports = new Map<string, Node>();
  private readonly reexported: string[] = [];
  private readonly requires = requireNames(this.file.text);

  module(root: Syntax): Module {
    return {
      body: this.statements(root),
      exports: this.exports,
      imports: this.reexported,
      ...this.collected(),
    };
  }

  protected translate(node: Syntax, type: string): Node | undefined {
    switch (type) {
      case 'string':
        return { kind: 'literal', value: unescaped(node.text.slice(1, -1)), span: this.span(node) };
      case 'template_string':
        return this.template(node);
      case 'number':
        return { kind: 'literal', value: Number(node.text.replace(/[_n]/g, '')) };
      case 'null':
      case 'undefined':
      case 'function_signature':
      case 'ambient_declaration':
        return NULL;
      case 'regex':
        return { kind: 'opaque', op: node.text, inputs: [] };
      case 'member_expression':
        return memberNode(this.field(node, 'object'), fieldText(node, 'property'));
      case 'subscript_expression': {
        const [object, index] = [this.field(node, 'object'), this.field(node, 'index')];
        const isName = index.kind === 'literal' && typeof index.value === 'string';
        return isName ? memberNode(object, String(index.value)) : { kind: 'index', object, index };
      }
      case 'call_expression':
        return this.invocation(node);
      case 'new_expression': {
        const callee = this.field(node, 'constructor');
        const value = this.call(callee, this.nodes(node.childForFieldName('arguments')), node, true);
        const of =
          lastName(callee) === 'Map' ? this.type(childrenOf(node.childForFieldName('type_arguments'))[1]) : undefined;
        return of ? { kind: 'typed', value, type: { kind: 'map', of } } : value;
      }
      case 'await_expression':
      case 'yield_expression': {
        const inner = this.node(childrenOf(node)[0]);
        for (let call = inner; call.kind === 'call'; call = call.callee.kind === 'member' ? call.callee.object : NULL) {
          call.awaited = true;
        }
        return inner;
      }
      case 'non_null_expression':
      case 'satisfies_expression':
      case 'computed_property_name':
        return this.node(childrenOf(node)[0]);
      case 'as_expression':
      case 'type_assertion': {
        const [first, second] = childrenOf(node);
        const [value, cast] = type === 'as_expression' ? [first, second] : [second, childrenOf(first)[0]];
        const asType = this.type(cast);
        return asType ? { kind: 'typed', value: this.node(value), type: asType } : this.node(value);
      }
      case 'sequence_expression':
        return sequence(this.nodes(node));
      case 'array':
        return { kind: 'list', items: this.nodes(node) };
      case 'spread_element':
        return { kind: 'spread', value: this.node(childrenOf(node)[0]) };
      case 'object':
        return { kind: 'object', entries: childrenOf(node).map((entry) => this.entry(entry)) };
      case 'assignment_expression': {
        const left = node.childForFieldName('left');
        if (!left?.type.endsWith('_pattern')) return undefined;
        return this.bind(left, this.field(node, 'right'), (name, value) => this.assign(nameNode(name), value));
      }
      case 'lexical_declaration':
      case 'variable_declaration':
        return sequence(
          childrenOf(node).map((declarator) => this.variable(declarator, type === 'variable_declaration')),
        );
      case 'statement_block':
        return this.block(this.statements(node));
      case 'for_in_statement':
        return this.forEach(node);
      case 'import_statement':
        return this.importStatement(node);
      case 'export_statement':
        return this.exportStatement(node);
      case 'module':
      case 'internal_module':
        return this.namespace(node);
      default:
        return this.declaration(node, type);
    }
  }

  private statements(parent: Syntax | null): Node[] {
    const [first, later] = [[] as Node[], [] as Node[]];
    for (const child of childrenOf(parent)) (isHoisted(child) ? first : later).push(this.node(child));
    return [...first, ...later];
  }

  private template(node: Syntax): Node {
    const { text } = this.file;
    const parts: Node[] = [];
    let at = node.startIndex + 1;
    for (const child of childrenOf(node).filter((each) => each.type === 'template_substitution')) {
      parts.push(
        { kind: 'literal', value: unescaped(text.slice(at, child.startIndex)) },
        this.node(childrenOf(child)[0]),
      );
      at = child.endIndex;
    }
    const [value, span] = [unescaped(text.slice(at, node.endIndex - 1)), this.span(node)];
    return parts.length === 0
      ? { kind: 'literal', value, span }
      : { kind: 'concat', parts: [...parts, { kind: 'literal', value }], span };
  }

  private isRequire(callee: Node): boolean {
    if (callee.kind === 'call') return lastName(callee) === 'createRequire';
    return callee.kind === 'name' && this.requires.includes(callee.name);
  }

  private invocation(node: Syntax): Node {
    const [target, written] = [node.childForFieldName('function'), node.childForFieldName('arguments')];
    // A tag such as `dedent` or `lua` is taken to leave the text as it is.
    if (written?.type === 'template_string') return this.template(written);
    const [callee, args] = [this.node(target), this.nodes(written)];
    const imports = target?.type === 'import' || this.isRequire(callee);
    const [asked] = args;
    if (imports && asked?.kind === 'branch' && asked.arms.every(specifierIn))
      return { ...asked, arms: asked.arms.map((arm) => ({ kind: 'import', from: specifierIn(arm) ?? '' })) };
    const from = imports ? specifierIn(args[0]) : undefined;
    if (from !== undefined) return { kind: 'import', from };
    const [, items] = args;
    if (asked && items && target?.text.endsWith('.push.apply'))
      return this.call(memberNode(asked, 'push'), [{ kind: 'spread', value: items }], node);
    for (const arg of args) if (arg.kind === 'name' || arg.kind === 'member') this.seen.calls.add(passed(arg.name));
    return this.call(
      callee.kind === 'name' && callee.name === 'super' ? memberNode(callee, 'constructor') : callee,
      args,
      node,
    );
  }

  private entry(node: Syntax): { key?: Node; value: Node } {
    const { type } = node;
    if (type === 'spread_element') return { value: this.node(childrenOf(node)[0]) };
    if (type === 'shorthand_property_identifier')
      return { key: { kind: 'literal', value: node.text }, value: nameNode(node.text) };
    const key = this.propertyKey(node.childForFieldName(type === 'pair' ? 'key' : 'name'));
    const value: Node = type === 'pair' ? this.field(node, 'value') : { kind: 'function', decl: this.function(node) };
    if (value.kind === 'function' && key.kind === 'literal') value.decl.name = String(key.value);
    return { key, value };
  }

  private variable(node: Syntax, hoisted: boolean): Node {
    const [pattern, written] = [node.childForFieldName('name'), node.childForFieldName('value')];
    const [type, value] = [this.type(node.childForFieldName('type')), this.node(written)];
    if (pattern?.type !== 'identifier') {
      const whole: Node = type ? { kind: 'typed', value, type } : value;
      return this.bind(pattern, whole, (name, part) => ({ kind: 'declare', name, value: part, hoisted }));
    }
    if (value.kind === 'function') value.decl.name = pattern.text;
    return { kind: 'declare', name: pattern.text, value, type, hoisted };
  }

  private forEach(node: Syntax): Node {
    const source = this.field(node, 'right');
    const isKeys = fieldText(node, 'operator') === 'in';
    const over = isKeys ? this.call(memberNode(nameNode('Object'), 'keys'), [source], node) : source;
    const body = sequence([this.bind(node.childForFieldName('left'), nameNode(ELEMENT)), this.field(node, 'body')]);
    return { kind: 'loop', over, counters: [], walks: true, body };
  }

  private importStatement(node: Syntax): Node {
    const required = childOfType(node, 'import_require_clause');
    const from = importOf((required ?? node).childForFieldName('source'));
    const declare = (name: string | undefined, value: Node): Node => ({ kind: 'declare', name: name ?? '', value });
    if (required) return declare(childrenOf(required)[0]?.text, from);
    return sequence(
      childrenOf(childOfType(node, 'import_clause')).flatMap((clause) => {
        if (clause.type === 'identifier') return declare(clause.text, memberNode(from, 'default'));
        if (clause.type === 'namespace_import') return declare(childrenOf(clause)[0]?.text, from);
        return childrenOf(clause).map((each) => {
          const name = fieldText(each, 'name');
          return declare(fieldText(each, 'alias') || name, memberNode(from, name));
        });
      }),
    );
  }

  private exportStatement(node: Syntax): Node {
    const [declaration, source] = [node.childForFieldName('declaration'), node.childForFieldName('source')];
    if (declaration) {
      const declared = this.node(declaration);
      const isDefault = node.children.some((child) => child.type === 'default');
      for (const name of declaredNames(declared)) this.exports.set(isDefault ? 'default' : name, nameNode(name));
      return declared;
    }
    const [clause, namespace] = [childOfType(node, 'export_clause'), childOfType(node, 'namespace_export')];
    for (const each of childrenOf(clause)) {
      const name = fieldText(each, 'name');
      this.exports.set(fieldText(each, 'alias') || name, source ? memberNode(importOf(source), name) : nameNode(name));
    }
    if (namespace) this.exports.set(childrenOf(namespace)[0]?.text ?? '', importOf(source));
    else if (source && !clause) this.reexported.push(source.text.slice(1, -1));
    if (source || clause) return NULL;
    const value = this.node(childrenOf(node).at(-1));
    const name = value.kind === 'name' ? value.name : 'default';
    this.exports.set('default', nameNode(name));
    return value.kind === 'name' ? NULL : { kind: 'declare', name, value };
  }

  private namespace(node: Syntax): Node {
    const outer = new Map(this.exports);
    const body = this.statements(node.childForFieldName('body'));
    for (const name of body.flatMap(declaredNames)) if (!outer.has(name)) this.exports.delete(name);
    const entries = body
      .flatMap(declaredNames)
      .map((name) => ({ key: { kind: 'literal', value: name } as const, value: nameNode(name) }));
    const value: Node = { kind: 'block', body: [...body, { kind: 'object', entries }], scoped: true };
    return { kind: 'declare', name: fieldText(node, 'name'), value };
  }
}
