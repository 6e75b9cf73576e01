import { Argument, program } from 'commander';
import { findServer } from '../src/dev/index.js';
import { moves, scan } from './changes.js';
import { cuts, neighbours, stalled } from './links.js';
import { frozen, killed } from './outages.js';
import type { CleanUp, Row } from './row.js';

const ROWS = [cuts, killed, ...frozen, moves, scan, neighbours, stalled];

const { args } = program
  .name('npm run chaos --')
  .description(
    'Put faults on a local cluster under load, and print a Markdown table. Exits with 1 if a target is missed.',
  )
  .addArgument(new Argument('[rows...]', 'the rows to run; all by default').choices(ROWS.map(({ id }) => id)))
  .addHelpText('after', '\nExample:\n  npm run chaos -- killed scan')
  .parse();

async function lineOf(row: Row): Promise<string> {
  const cleanUp: CleanUp = [];
  const { result, met } = await row.run(cleanUp).catch((error: Error) => {
    console.error(error);
    return { result: `failed with ${error.name}`, met: false };
  });
  for (const step of cleanUp.reverse()) await step();
  if (!met) process.exitCode = 1;
  return `| ${row.fault} | ${row.target} | ${met ? '' : '**Missed:** '}${result} |`;
}

const { name, version } = await findServer();
console.error(`On ${name} ${version} and Node ${process.versions.node}`);
const lines = ['| Fault | Target | Result |', '| --- | --- | --- |'];
for (const row of ROWS.filter(({ id }) => args.length === 0 || args.includes(id))) {
  console.error(`${row.fault} …`);
  lines.push(await lineOf(row));
}
console.log(lines.join('\n'));
