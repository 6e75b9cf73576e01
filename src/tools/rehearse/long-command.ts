/** Goes through a command that may have millions of arguments, without making a list of them or of its keys. */
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { keyPositions, keyRanges } from '../../protocol/commands/key-positions.js';
import type { Name } from '../shared/deployment/walk.js';
import { type MonitorLine, unescaped } from '../shared/traffic/monitor-line.js';

/** Tells the keys among the arguments of a line that has been read to its end. */
export function keyTest(info: CommandInfo | undefined, { args, count }: MonitorLine): (position: number) => boolean {
  const ranges = info === undefined ? [] : keyRanges(info, args, count);
  return (at) => ranges.some(({ first, last, step }) => at >= first && at <= last && (at - first) % step === 0);
}

/** The keys of such a line, in order. They can be gone through more than once. */
export function keyNames(info: CommandInfo | undefined, line: MonitorLine): Iterable<Name> {
  if (!info?.keySpecs.length) return [];
  const { args } = line;
  if (line.count === args.length) return keyPositions(info, args).map((at) => unescaped(args[at] as string));
  const isKey = keyTest(info, line);
  return {
    *[Symbol.iterator]() {
      let at = 0;
      for (const argument of line.everyArgument()) if (isKey(at++)) yield unescaped(argument);
    },
  };
}
