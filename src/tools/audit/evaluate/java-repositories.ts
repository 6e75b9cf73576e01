/** The methods that Spring Data writes for a repository's interface. */
import type { Instance } from './values.js';

const REPOSITORY = /^org\.springframework\.data\..*Repository$/;
const QUERY = /^(find|read|get|query|count|exists|delete|remove)\w*By[A-Z]/;

/** Whether it is a query by one property, which reads one index. One by several combines sets of different slots. */
export function isDerivedQuery({ bases }: Instance, method: string): boolean {
  return (
    QUERY.test(method) &&
    !/By\w+(And|Or)[A-Z]/.test(method) &&
    bases.some((base) => base.kind === 'library' && REPOSITORY.test(base.path))
  );
}
