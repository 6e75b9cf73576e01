import { COMMAND_GROUPS } from '../../src/commands/index.js';

export const METHODS = COMMAND_GROUPS.flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype)).filter(
  (name) => name !== 'constructor',
);

/** `xgroupCreate` is `['xgroup', 'create']`. */
export const wordsOf = (method: string) => method.split(/(?=[A-Z])/).map((word) => word.toLowerCase());

/** Two servers give different replies to these, so methods.test.ts tests them in place of against-ioredis.test.ts. */
export const NOT_COMPARABLE =
  'dump flushall flushdb objectFreq objectIdletime objectRefcount randomkey restore vinfo vlinks xidmprecord xinfoConsumers'.split(
    ' ',
  );
