/** Tells from annotations which Java methods a framework or another process may call. */
import type { FunctionDecl } from '../syntax/tree.js';
import type { Class } from './values.js';

const PASSIVE = new RegExp(
  [
    '^(Override|Deprecated|Suppress\\w+|SafeVarargs|SneakyThrows|Nullable|No[nt][nN]ull|CanIgnoreReturnValue|VisibleForTesting',
    // These document it.
    'Api(Operation|(Implicit)?Params?|Responses?)|Operation|Parameters?|Schema|(Not)?ThreadSafe|FunctionalInterface',
    // These write code.
    'Slf4j|Log4j2?|Data|Getter|Setter|Builder|UtilityClass|(No|All|Required)ArgsConstructor',
    // These wrap a call that other code makes.
    'Transactional|Async|Cache(able|Put|Evict)|Retryable|Timed|Synchronized)$',
  ].join('|'),
);

/** The methods of such a class are called from other processes. */
const REMOTE = /^((Rest)?Controller|\w*(Dubbo|[gG]?[rR]pc|Sofa|Motan|Web)Service)$/;

/** Any other annotation may have a framework call a method, or make an object. */
export function isPassive(annotation: string): boolean {
  return PASSIVE.test(annotation);
}

export function isEntryPoint({ annotations }: FunctionDecl): boolean {
  return annotations.some(({ name }) => !isPassive(name));
}

export function isCalledFromOutside(decl: FunctionDecl, owner: Class): boolean {
  const isRemote = owner.decl.annotations.some(({ name }) => REMOTE.test(name));
  return isEntryPoint(decl) || isRemote || /\bdubbo\b/.test(decl.span.file.text);
}
