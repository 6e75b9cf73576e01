/** Tells which fields of a Java class other code can assign, so that the value which the class gives them is only a first one. */
import { getOrCreate } from '../../../base/maps.js';
import type { SourceIndex } from '../project/source-index.js';
import { withoutComments } from '../syntax/java-comments.js';
import { isOpenByDeclaration } from '../syntax/java-fields.js';
import type { ClassDecl, Field, FunctionDecl } from '../syntax/tree.js';

const INJECTS = /^(Value|Autowired|Inject|Resource)$/;
const COMPONENT = /^(Component|Service|Repository|Configuration|(Rest)?Controller)$/;
const known = new WeakMap<Field, boolean>();

/** Text, a number, or a constant of an enum. A client or a helper stays what it is, whoever could replace it. */
function isData({ type, value }: Field): boolean {
  if (type?.kind !== 'named') return type?.kind === 'scalar';
  return value?.kind === 'member' && value.object.kind === 'name' && value.object.name === type.name;
}

function isWrittenByUsers({ name, isStatic, writers, value }: Field, owner: ClassDecl, index: SourceIndex): boolean {
  const target = isStatic ? `\\b${owner.name}` : String.raw`(?<!\bthis)`;
  const signs = [
    ...(writers === 'class' ? [] : [{ word: `.${name}`, rest: String.raw`\s*\+?=(?!=)`, start: target }]),
    // As in `gson.fromJson(text, Order.class)`, which needs no setter.
    ...(isStatic || !value
      ? []
      : [{ word: `${owner.name}.class`, rest: '', start: String.raw`\b(from|read|parse|to|convert)\w+\([^;]*,\s*` }]),
  ];
  return signs.some(({ word, start, rest }) => {
    const sign = new RegExp(start + word.replace(/[.$]/g, '\\$&') + rest);
    return index
      .directUsers(owner.span.file)
      .some((user) => user.text.includes(word) && sign.test(withoutComments(user)));
  });
}

/** What Spring injects is a setting, and is judged as one. */
export function isOpen(field: Field, owner: ClassDecl, index: SourceIndex): boolean {
  if (!field.writers || !isData(field) || field.annotations.some(({ name }) => INJECTS.test(name))) return false;
  return getOrCreate(known, field, () => isOpenByDeclaration(field, owner) || isWrittenByUsers(field, owner, index));
}

/**
 * The constructor that stands for all, for an object that is made out of sight: Spring's choice for a component, and
 * otherwise the one that leaves most to its callers.
 */
export function generalConstructor(decl: ClassDecl): FunctionDecl | undefined {
  const all = decl.methods.filter(({ name }) => name === 'constructor');
  const marked = all.find((each) => each.annotations.some(({ name }) => INJECTS.test(name)));
  const isComponent = decl.annotations.some(({ name }) => COMPONENT.test(name));
  const chosen = marked ?? (isComponent ? all.find(({ params }) => params.length === 0) : undefined);
  if (chosen || all.length < 2) return chosen ?? all[0];
  // The constructors of a plain data class decide nothing, and one that copies would have more files parsed.
  const own = decl.fields.filter(({ isStatic }) => !isStatic);
  const isPlain = own.length > 0 && own.every((each) => isOpenByDeclaration(each, decl));
  return isPlain ? all[0] : all.reduce((a, b) => (b.params.length > a.params.length ? b : a));
}
