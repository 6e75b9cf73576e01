// Fails if the file that the command tests wrote lacks a method: no one server has every command.
import { readFileSync } from 'node:fs';
import { METHODS } from './methods.js';

const tested = new Set(readFileSync(process.argv[2], 'utf8').split('\n'));
const untested = METHODS.filter((method) => !tested.has(method));
if (untested.length > 0) {
  console.error(`No server tested these methods: ${untested.join(', ')}`);
  process.exitCode = 1;
} else {
  console.log(`Each of the ${METHODS.length} methods was tested on some server.`);
}
