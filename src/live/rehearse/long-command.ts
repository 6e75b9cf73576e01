/** Goes through a command that may have millions of arguments, without making a list of them or of its keys. */
import type { CommandInfo, KeySpec } from '../../metadata/command-info.js';
import { keyPositions } from '../../metadata/key-positions.js';
import { wordOf } from '../../metadata/word.js';
import { type MonitorLine, unescaped } from './monitor-line.js';
import type { Name } from './used-key.js';

type IsKey = (position: number) => boolean;

function testOf({ start, run }: KeySpec, { args, count }: MonitorLine): IsKey {
  const from = 'index' in start ? start.index : args.findIndex((arg) => wordOf(arg) === wordOf(start.keyword)) + 1;
  if (from === 0) return () => false;
  const first = 'countAt' in run ? from + run.first : from;
  let last: number;
  if ('countAt' in run) last = first + (Number(args[from + run.countAt]) - 1) * run.step;
  else last = from + run.last + (run.last < 0 ? Math.floor((count - from) / (run.limit || 1)) : 0);
  return (at) => at >= first && at <= last && last < count && (at - first) % run.step === 0;
}

/** Tells the keys among the arguments of a line that has been read to its end. */
export function keyTest(info: CommandInfo | undefined, line: MonitorLine): IsKey {
  if (info === undefined) return () => false;
  if (line.count > line.args.length) {
    const tests = info.keySpecs.map((spec) => testOf(spec, line));
    return (at) => tests.some((test) => test(at));
  }
  const positions = new Set(keyPositions(info, line.args));
  return (at) => positions.has(at);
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
