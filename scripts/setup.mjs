// Makes a fresh clone ready to run: installs the dependencies if the lockfile is newer than they are, then builds.
import { execSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm leaves out the optional packages that need a newer Node, and the tests expect them on one.
const STAMP = 'node_modules/.node-major';
const major = Number.parseInt(process.versions.node, 10);
const forOlderNode = changedAt(STAMP) > 0 && Number(readFileSync(STAMP, 'utf8')) < major;

if (forOlderNode || changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing the dependencies with npm ci');
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { stdio: ['ignore', 2, 2] });
  writeFileSync(STAMP, String(major));
}
await import('./build.mjs');
