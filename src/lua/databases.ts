/** Finds the commands in a script that use a database other than 0. */
import type { Node } from 'luaparse';
import type { Findings } from './findings.js';
import { horizonOf, optionOf } from './key-roles.js';
import { entry, type List } from './list.js';
import { exactValue } from './range.js';
import { isUnknownText, type LuaValue, numberOf } from './value.js';

const COPY_OPTIONS_FROM = 3;

function isZero(argv: List, position: number): boolean {
  return exactValue(numberOf(entry(argv, position))) === 0;
}

/** The arguments of COPY that would name a database other than 0 if they were the option DB. */
function copyOptions(argv: List): LuaValue {
  const positions = Array.from({ length: horizonOf(argv) - 1 }, (_, position) => position).slice(COPY_OPTIONS_FROM);
  return positions.flatMap((position) => (isZero(argv, position + 1) ? [] : entry(argv, position)));
}

/** A cluster refuses these commands when the script reaches them, which may be after its first write. */
export function checkDatabase(findings: Findings, command: string, argv: List, node: Node): void {
  const options = command === 'copy' ? copyOptions(argv) : [];
  const leaves = command === 'select' ? !isZero(argv, 1) : command === 'move' || command === 'swapdb';
  if (leaves || options.some((atom) => optionOf(atom) === 'db')) {
    findings.add('database', node, () => [
      `${findings.source.quote(node)} uses another database, and a cluster has only database 0.`,
      'Keep the data apart with a key prefix, and pass those keys in KEYS.',
    ]);
  } else if (options.some(isUnknownText)) {
    findings.add('unknown-key', node, () => [
      `An option in ${findings.source.quote(node)} is not known. If it is DB, the copy goes to another database.`,
      'Write out the options.',
    ]);
  }
}
