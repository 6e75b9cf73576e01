import { COMMAND_GROUPS } from '../../src/commands/index.js';

export const METHODS = COMMAND_GROUPS.flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype)).filter(
  (name) => name !== 'constructor',
);

/** `xgroupCreate` is `['xgroup', 'create']`. */
export const wordsOf = (method: string) => method.split(/(?=[A-Z])/).map((word) => word.toLowerCase());
