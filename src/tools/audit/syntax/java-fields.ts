/** Fields whose first value is not the one that they have when the code runs. */
import type { Annotation, ClassDecl, Field, FunctionDecl } from './tree.js';

const INITIALIZER = /^(constructor|init|initialize|afterPropertiesSet)$/;
const LOMBOK_SETS = /^(Data|Setter|(Super)?Builder)$/;
/** A mapper fills the fields of such a class, or such a field. */
const MAPPED = /^(Entity|Embeddable|Table\w*|Column|Document|RedisHash|SerializedName|J[sS][oO][nN]\w+|Xml\w+)$/;

function firstText({ value, type, isStatic }: Field): string | undefined {
  if (isStatic || type?.kind !== 'scalar' || type.name !== 'String') return undefined;
  return value?.kind === 'literal' && typeof value.value === 'string' ? value.value : undefined;
}

/** The field as if `@Value` gave it the property. One with braces can't be a placeholder's default. */
function bound(field: Field, prefix: string): Field {
  const { type, value, isStatic, name, span } = field;
  const first = firstText(field);
  if (isStatic || type?.kind !== 'scalar' || type.name !== 'String') return field;
  if (value && (first === undefined || /[${}]/.test(first))) return field;
  const placeholder = `\${${prefix}.${name}${first === undefined ? '' : `:${first}`}}`;
  const annotation: Annotation = {
    name: 'Value',
    args: new Map([['value', { kind: 'literal', value: placeholder }]]),
    span,
  };
  return { ...field, value: undefined, annotations: [...field.annotations, annotation] };
}

function bind({ fields, nested }: ClassDecl, prefix: string): void {
  fields.splice(0, fields.length, ...fields.map((field) => bound(field, prefix)));
  for (const inner of nested) {
    const [holder, second] = fields.filter(({ type }) => type?.kind === 'named' && type.name === inner.name);
    if (holder && !second) bind(inner, `${prefix}.${holder.name}`);
  }
}

/** Whether a field has a setter, is public or is deserialized. A public static one is mostly a constant that lacks `final`. */
export function isOpenByDeclaration({ name, annotations, isStatic, writers }: Field, owner: ClassDecl): boolean {
  if (!writers) return false;
  const sets = (method: FunctionDecl): boolean =>
    method.name !== 'constructor' && method.params.length > 0 && method.assigns.has(name);
  if (owner.methods.some(sets) || annotations.some((each) => LOMBOK_SETS.test(each.name))) return true;
  return (
    !isStatic &&
    (writers === 'all' ||
      [...annotations, ...owner.annotations].some((each) => LOMBOK_SETS.test(each.name) || MAPPED.test(each.name)))
  );
}

function isSettable(field: Field, owner: ClassDecl): boolean {
  if (field.isStatic || field.type?.kind !== 'scalar') return false;
  return (
    isOpenByDeclaration(field, owner) ||
    owner.methods.some(({ assigns, params }) => params.length > 0 && assigns.has(field.name))
  );
}

/** Callers give a field with a setter any value, so what a method such as `reset()` puts there is only one of them. */
function withoutSettable(method: FunctionDecl, owner: ClassDecl): FunctionDecl {
  const { name, params, annotations, assigns } = method;
  if (params.length > 0 || annotations.length > 0 || INITIALIZER.test(name)) return method;
  const settable = owner.fields.filter((field) => assigns.has(field.name) && isSettable(field, owner));
  const others = [...assigns].filter((each) => !settable.some((field) => field.name === each));
  return settable.length > 0 ? { ...method, assigns: new Set(others) } : method;
}

/** Spring fills those of a `@ConfigurationProperties` class, and a setter replaces an empty text. */
export function withRunningValues(decl: ClassDecl): ClassDecl {
  const { fields, methods, annotations } = decl;
  const { args } = annotations.find(({ name }) => name === 'ConfigurationProperties') ?? {};
  const prefix = args?.get('prefix') ?? args?.get('value');
  if (prefix?.kind === 'literal') bind(decl, String(prefix.value));
  for (const [at, field] of fields.entries()) {
    const isSet = (): boolean => methods.some(({ assigns, params }) => params.length > 0 && assigns.has(field.name));
    if (firstText(field) === '' && isSet()) fields[at] = { ...field, value: undefined };
  }
  for (const [at, method] of methods.entries()) methods[at] = withoutSettable(method, decl);
  return decl;
}
