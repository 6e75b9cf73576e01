import { type CommandInfo, commandInfo, type KeyRun, type KeySpec, type KeyStart } from './command-info.js';

type Fields = Readonly<Record<string, unknown>>;

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

function fieldsOf(value: unknown): Fields {
  return Object(value);
}

function parseStart({ type, spec }: Fields): KeyStart | undefined {
  const { index, keyword, startfrom } = fieldsOf(spec);
  if (type === 'index') return { index: Number(index) };
  return type === 'keyword' ? { keyword: String(keyword), from: Number(startfrom) } : undefined;
}

function parseRun({ type, spec }: Fields): KeyRun | undefined {
  const { lastkey, keystep, limit, keynumidx, firstkey } = fieldsOf(spec);
  const step = Math.max(1, Number(keystep));
  if (type === 'range') return { last: Number(lastkey), step, limit: Number(limit) };
  return type === 'keynum' ? { countAt: Number(keynumidx), first: Number(firstkey), step } : undefined;
}

/** Nothing for a specification of type `unknown`. */
function parseSpec(entry: unknown, readOnly: boolean, alwaysWrites: boolean): KeySpec[] {
  const fields = fieldsOf(entry);
  const flags = listOf(fields.flags);
  const start = parseStart(fieldsOf(fields.begin_search));
  const run = parseRun(fieldsOf(fields.find_keys));
  if (!start || !run) return [];
  const notKey = flags.includes('not_key');
  return [{ start, run, notKey, writes: !notKey && !readOnly && (alwaysWrites || !flags.includes('RO')) }];
}

/** The specification that first, last and step amount to, for a module that gives no other. */
function legacySpec(first: number, last: number, step: number, readOnly: boolean): KeySpec[] {
  if (!(first > 0)) return [];
  const run = { last: last < 0 ? last : last - first, step: Math.max(1, step), limit: 0 };
  return [{ start: { index: first }, run, notKey: false, writes: !readOnly }];
}

function soleKeyOf([spec, ...others]: readonly KeySpec[]): number {
  if (!spec || others.length > 0) return 0;
  return 'index' in spec.start && 'last' in spec.run && spec.run.last === 0 ? spec.start.index : 0;
}

function tip(tips: unknown, name: string): string | undefined {
  return listOf(tips)
    .map(String)
    .find((text) => text.startsWith(`${name}:`))
    ?.slice(name.length + 1);
}

/**
 * One entry of the RESP3 reply to COMMAND or COMMAND INFO: the command, then its subcommands. The null that stands
 * for an unknown command gives nothing.
 */
export function parseCommandEntry(entry: unknown): CommandInfo[] {
  const [name, arity, flagList, first, last, step, , tips, specList, subcommandList] = listOf(entry);
  if (typeof name !== 'string') return [];
  const flags = listOf(flagList);
  const specs = listOf(specList);
  const subcommands = listOf(subcommandList);
  const readOnly = flags.includes('readonly');
  const write = flags.includes('write');
  // XREADGROUP marks its keys read-only, yet changes their groups.
  const parsed = specs.flatMap((spec) => parseSpec(spec, readOnly, write && specs.length === 1));
  const keySpecs = parsed.length > 0 ? parsed : legacySpec(Number(first), Number(last), Number(step), readOnly);
  const letters = [readOnly && 'r', write && 'w', flags.includes('blocking') && 'b', subcommands.length > 0 && 'c'];
  const info = commandInfo([
    name.toLowerCase(),
    Number(arity),
    letters.filter(Boolean).join(''),
    keySpecs,
    flags.includes('movablekeys') ? 0 : soleKeyOf(keySpecs),
    tip(tips, 'request_policy'),
    tip(tips, 'response_policy'),
  ]);
  return [info, ...subcommands.flatMap(parseCommandEntry)];
}
