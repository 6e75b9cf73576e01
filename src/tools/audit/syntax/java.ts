import type { Node as Syntax } from 'web-tree-sitter';
import { isFallbackFromCluster } from './java-fallbacks.js';
import { withRunningValues } from './java-fields.js';
import { javaType } from './java-types.js';
import { childOfType, childrenOf, fieldText, Translator, unescaped } from './translator.js';
import {
  type Annotation,
  type ClassDecl,
  dottedName,
  ELEMENT,
  type Field,
  type FunctionDecl,
  type Module,
  memberNode,
  type Node,
  NULL,
  nameNode,
  type Parameter,
  sequence,
} from './tree.js';

const TYPE_DECLARATION = /^(class|interface|enum|record|annotation_type)_declaration$/;

const STATIC_WILDCARD = /^import\s+static\s.*\*/;

/** After such a call, what is read from the object is another date. */
const MOVES_CALENDAR = /^\s*\.((add|roll|set)\(\s*(Gregorian)?Calendar\.|setTime(InMillis)?\()/;
const FILLED = '#filled';

function isStatic(node: Syntax): boolean {
  return childOfType(node, 'modifiers')?.children.some((child) => child.type === 'static') ?? false;
}

function writersOf(field: Syntax): Field['writers'] {
  const modifiers = childOfType(field, 'modifiers')?.children.map(({ type }) => type) ?? [];
  if (field.type === 'constant_declaration' || modifiers.includes('final')) return undefined;
  return modifiers.includes('public') ? 'all' : modifiers.includes('private') ? 'class' : 'package';
}

export class JavaTranslator extends Translator {
  private filling = false;

  module(root: Syntax): Module {
    const children = childrenOf(root);
    const imports = children
      .filter((child) => child.type === 'import_declaration')
      // Any name could be among a library's static members, so its packages are asked first.
      .sort((a, b) => Number(STATIC_WILDCARD.test(a.text)) - Number(STATIC_WILDCARD.test(b.text)))
      .map((child) => child.text.replace(/^import\s+(static\s)?|[\s;]/g, ''));
    const body = children.filter((child) => TYPE_DECLARATION.test(child.type)).map((child) => this.node(child));
    return { body, imports, exports: new Map(), ...this.collected() };
  }

  protected translate(node: Syntax, type: string): Node | undefined {
    switch (type) {
      case 'string_literal':
      case 'character_literal': {
        const { text } = node;
        const body = text.startsWith('"""') ? text.slice(text.indexOf('\n') + 1, -3) : text.slice(1, -1);
        return { kind: 'literal', value: unescaped(body), span: this.span(node) };
      }
      case 'decimal_integer_literal':
      case 'decimal_floating_point_literal':
        return { kind: 'literal', value: Number.parseFloat(node.text.replaceAll('_', '')) };
      case 'null_literal':
        return NULL;
      case 'field_access':
        return memberNode(this.field(node, 'object'), fieldText(node, 'field'));
      case 'class_literal':
        return memberNode(dottedName(childrenOf(node)[0]?.text ?? ''), 'class');
      case 'array_access':
        return { kind: 'index', object: this.field(node, 'array'), index: this.field(node, 'index') };
      case 'array_initializer':
      case 'element_value_array_initializer':
        return { kind: 'list', items: this.nodes(node) };
      case 'array_creation_expression': {
        const items = this.nodes(node.childForFieldName('value'));
        if (!/^new\s+byte\s*\[[^\]]*\](?!\s*\[)/.test(node.text)) return { kind: 'list', items };
        // Bytes are one key or one value, and equal no others.
        const inputs = [...items, ...this.nodes(childOfType(node, 'dimensions_expr'))];
        return { kind: 'typed', value: { kind: 'opaque', op: '', inputs }, type: { kind: 'scalar', name: 'byte[]' } };
      }
      case 'cast_expression': {
        const [cast, value] = [javaType(node.childForFieldName('type')), this.field(node, 'value')];
        return cast && value.kind !== 'function' ? { kind: 'typed', value, type: cast } : value;
      }
      case 'instanceof_expression': {
        const [name, value] = [fieldText(node, 'name'), this.field(node, 'left')];
        return name ? { kind: 'declare', name, value, type: javaType(node.childForFieldName('right')) } : undefined;
      }
      case 'method_invocation': {
        const [method, object] = [fieldText(node, 'name'), node.childForFieldName('object')];
        const implied: Node =
          this.filling && /^(add|put|set)/.test(method) ? nameNode(FILLED) : { kind: 'owner', method };
        const receiver = object ? this.node(object) : implied;
        const call = this.call(memberNode(receiver, method), this.arguments(node), node);
        if (object?.type === 'identifier' && MOVES_CALENDAR.test(node.text.slice(object.text.length)))
          return this.assign(receiver, { kind: 'opaque', op: method, inputs: [receiver, ...call.args] });
        // `beans.<Store>get(name)` gives what it is asked for.
        const asked = method.startsWith('get')
          ? javaType(node.childForFieldName('type_arguments')?.namedChildren[0])
          : undefined;
        return asked ? { kind: 'typed', value: call, type: asked } : call;
      }
      case 'explicit_constructor_invocation':
        return this.call(memberNode(this.field(node, 'constructor'), 'constructor'), this.arguments(node), node);
      case 'object_creation_expression':
        return this.creation(node);
      case 'lambda_expression':
        return { kind: 'function', decl: { ...this.method(node, ''), arrow: true } };
      case 'method_reference':
        return this.methodReference(node);
      case 'block':
      case 'constructor_body':
        return this.block(this.nodes(node));
      case 'catch_clause':
        // On a cluster it does not run.
        if (!isFallbackFromCluster(node)) return undefined;
        this.offCluster.push(this.span(node));
        return { kind: 'branch', test: NULL, arms: [this.field(node, 'body'), NULL], offCluster: [0] };
      case 'resource_specification':
        return sequence(this.nodes(node));
      case 'resource':
        return this.variable(node, node);
      case 'local_variable_declaration':
        return sequence(node.childrenForFieldName('declarator').map((declarator) => this.variable(declarator, node)));
      case 'enhanced_for_statement': {
        const element = this.variable(node, node, nameNode(ELEMENT));
        const body = sequence([element, this.field(node, 'body')]);
        return { kind: 'loop', over: this.field(node, 'value'), counters: [], walks: true, body };
      }
      default:
        if (!TYPE_DECLARATION.test(type)) return undefined;
        return { kind: 'declare', name: fieldText(node, 'name'), value: { kind: 'class', decl: this.type(node) } };
    }
  }

  private arguments(node: Syntax): Node[] {
    return this.nodes(node.childForFieldName('arguments'));
  }

  private variable(declarator: Syntax, declaration: Syntax, value = this.field(declarator, 'value')): Node {
    return {
      kind: 'declare',
      name: fieldText(declarator, 'name'),
      value,
      type: javaType(declaration.childForFieldName('type')),
    };
  }

  private creation(node: Syntax): Node {
    const base = dottedName(fieldText(node, 'type').replace(/<.*/s, ''));
    const body = childOfType(node, 'class_body');
    if (!body) return this.call(base, this.arguments(node), node, true);
    const [initializer, more] = childrenOf(body);
    if (initializer?.type === 'block' && !more)
      return this.doubleBrace(this.call(base, this.arguments(node), node, true), initializer);
    const decl = this.members({ ...this.emptyClass('', node), supers: [base] }, body);
    const [only, second] = decl.methods;
    const args = this.arguments(node);
    // An anonymous class with one method is a lambda written the long way.
    if (only && !second && args.length === 0 && decl.fields.length === 0) {
      return { kind: 'function', decl: { ...only, arrow: true } };
    }
    return this.call({ kind: 'class', decl }, args, node, true);
  }

  /** `new ArrayList<>() {{ add(key); }}`. */
  private doubleBrace(made: Node, initializer: Syntax): Node {
    const outer = this.filling;
    this.filling = true;
    const filled = this.node(initializer);
    this.filling = outer;
    return this.block([{ kind: 'declare', name: FILLED, value: made }, filled, nameNode(FILLED)]);
  }

  private methodReference(node: Syntax): Node {
    const [target = '', method = ''] = node.text.split(/::(?=[^:]*$)/).map((part) => part.trim());
    const isType = /^([\w.]*\.)?[A-Z]\w*[a-z]\w*$/.test(target);
    const receiver = isType ? dottedName(target) : this.node(childrenOf(node)[0]);
    const callee = method === 'new' ? receiver : memberNode(receiver, method);
    const all: Node = { kind: 'spread', value: nameNode('#all') };
    const [call, seen] = this.watching(() => this.call(callee, [all], node, method === 'new'));
    const span = this.span(node);
    const params = [{ name: '#all', rest: true, annotations: [], span }];
    const body: Node = { kind: 'return', value: { ...call, unbound: isType && method !== 'new' } };
    return { kind: 'function', decl: { name: '', params, body, annotations: [], span, ...seen, arrow: true } };
  }

  private annotations(node: Syntax): Annotation[] {
    const written = childrenOf(childOfType(node, 'modifiers')).filter((child) => child.type.endsWith('annotation'));
    return written.map((annotation) => {
      const args = childrenOf(annotation.childForFieldName('arguments')).map((arg): [string, Node] =>
        arg.type === 'element_value_pair'
          ? [fieldText(arg, 'key'), this.field(arg, 'value')]
          : ['value', this.node(arg)],
      );
      return {
        name: fieldText(annotation, 'name').replace(/.*\./, ''),
        args: new Map(args),
        span: this.span(annotation),
      };
    });
  }

  private parameter(node: Syntax): Parameter {
    const shared = { annotations: this.annotations(node), span: this.span(node) };
    if (node.type === 'identifier') return { ...shared, name: node.text };
    if (node.type !== 'spread_parameter') {
      return { ...shared, name: fieldText(node, 'name'), type: javaType(node.childForFieldName('type')) };
    }
    const [of, declarator] = childrenOf(node).slice(-2);
    return { ...shared, name: declarator?.text ?? '', type: { kind: 'list', of: javaType(of) }, rest: true };
  }

  private parameters(node: Syntax): Parameter[] {
    const list = node.childForFieldName('parameters');
    return (list?.type === 'identifier' ? [list] : childrenOf(list)).map((child) => this.parameter(child));
  }

  private method(node: Syntax, name: string): FunctionDecl {
    const written = node.childForFieldName('body');
    const [body, seen] = this.watching((): Node | undefined => {
      if (!written) return undefined;
      return /block|body/.test(written.type) ? this.node(written) : { kind: 'return', value: this.node(written) };
    });
    const returns = javaType(node.childForFieldName('type'));
    const [params, annotations] = [this.parameters(node), this.annotations(node)];
    return { name, params, body, returns, annotations, ...seen, span: this.span(node), isStatic: isStatic(node) };
  }

  private type(node: Syntax): ClassDecl {
    const heritage = childrenOf(node).filter((child) =>
      /^(superclass|super_interfaces|extends_interfaces)$/.test(child.type),
    );
    const supers = heritage
      .flatMap((clause) => childrenOf(childOfType(clause, 'type_list') ?? clause))
      .map((base) => dottedName(base.text.replace(/<.*/s, '')));
    const decl: ClassDecl = {
      ...this.emptyClass(fieldText(node, 'name'), node),
      supers,
      fields: this.parameters(node).map((component) => ({ ...component, isStatic: false })),
      annotations: this.annotations(node),
      isEnum: node.type === 'enum_declaration',
      isAbstract:
        node.type === 'interface_declaration' || /\babstract\b/.test(childOfType(node, 'modifiers')?.text ?? ''),
    };
    return withRunningValues(this.members(decl, node.childForFieldName('body')));
  }

  /** Adds the members in `body` to `decl`. */
  private members(decl: ClassDecl, body: Syntax | null): ClassDecl {
    const { fields, methods, nested, staticBlocks } = decl;
    for (const member of [...childrenOf(body), ...childrenOf(childOfType(body, 'enum_body_declarations'))]) {
      const { type } = member;
      if (type === 'field_declaration' || type === 'constant_declaration') fields.push(...this.fields(member));
      else if (type === 'enum_constant') fields.push(this.enumConstant(member, decl.name));
      else if (type === 'method_declaration') methods.push(this.method(member, fieldText(member, 'name')));
      else if (type === 'constructor_declaration') methods.push(this.method(member, 'constructor'));
      else if (type === 'block') staticBlocks.push(this.node(member));
      else if (type === 'static_initializer') staticBlocks.push(...this.nodes(member));
      else if (TYPE_DECLARATION.test(type)) nested.push(this.type(member));
    }
    return decl;
  }

  private fields(node: Syntax): Field[] {
    const [type, annotations] = [javaType(node.childForFieldName('type')), this.annotations(node)];
    return node.childrenForFieldName('declarator').map((declarator) => {
      const value = declarator.childForFieldName('value');
      return {
        name: fieldText(declarator, 'name'),
        type,
        annotations,
        value: value ? this.node(value) : undefined,
        isStatic: node.type === 'constant_declaration' || isStatic(node),
        writers: writersOf(node),
        span: { ...this.span(node), start: (node.childForFieldName('type') ?? node).startIndex },
      };
    });
  }

  private enumConstant(node: Syntax, enumName: string): Field {
    const [name, body] = [fieldText(node, 'name'), node.childForFieldName('body')];
    const base = nameNode(enumName);
    const made: Node = body
      ? { kind: 'class', decl: this.members({ ...this.emptyClass('', node), supers: [base] }, body) }
      : base;
    const value = this.call(made, this.arguments(node), node, true);
    return { name, value, annotations: [], isStatic: true, span: this.span(node) };
  }
}
