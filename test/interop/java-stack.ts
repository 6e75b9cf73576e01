/** Builds and runs the program in drivers/ with one set of libraries. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { JavaDriver, Versions } from '../../src/tools/audit/project/java-facts.js';
import { isWithin } from '../../src/tools/audit/project/versions.js';
import { needPrograms, run, SET_UP_TIMEOUT } from './programs.js';
import { maven, QUICK_JVM } from './spring-shop.js';

const SOURCE = fileURLToPath(new URL('drivers', import.meta.url));

/** Without Redisson it is one that only the program in drivers/old/ compiles with. */
export type Stack = Required<Pick<Versions, 'boot' | 'jedis'>> & Versions;

const folderOf = ({ redisson }: Stack) => (redisson ? SOURCE : join(SOURCE, 'old'));

export interface Build {
  /** The code for these versions, by file name. */
  sources: Record<string, string>;
  classPath: string[];
}

/** Blanks the lines that are for other versions, so that the others keep their numbers. */
export function sourcesFor(stack: Stack): Record<string, string> {
  const keep = (line: string, library: keyof Stack, sign: string, version: string) =>
    isWithin(stack[library], sign === '<' ? { before: version } : { since: version }) ? line : '';
  return Object.fromEntries(
    [join(SOURCE, 'Calls.java'), ...readdirSync(folderOf(stack)).map((name) => join(folderOf(stack), name))]
      .filter((path) => path.endsWith('.java'))
      .map((path) => [basename(path), readFileSync(path, 'utf8').replace(/^.* \/\/ (\w+) (<|>=) ([\d.]+)$/gm, keep)]),
  );
}

export async function build(stack: Stack, folder: string): Promise<Build> {
  needPrograms('java', 'javac', 'mvn');
  mkdirSync(folder, { recursive: true });
  const list = join(folder, 'classpath.txt');
  const properties = {
    'boot.version': stack.boot,
    'jedis.version': stack.jedis,
    'old-lettuce': stack.lettuce,
    'redisson.version': stack.redisson,
    'spring-data': stack.boot.split('.', 2).join(''),
    'mdep.outputFile': list,
  };
  const defined = Object.entries(properties).flatMap(([name, value]) => (value ? `-D${name}=${value}` : []));
  await maven(folderOf(stack), ['dependency:build-classpath', ...defined]);
  const libraries = readFileSync(list, 'utf8').split(delimiter);
  const sources = sourcesFor(stack);
  for (const [name, code] of Object.entries(sources)) writeFileSync(join(folder, name), code);
  const flags = [...QUICK_JVM.map((flag) => `-J${flag}`), '-proc:none', '-cp', libraries.join(delimiter)];
  await run('javac', [...flags, ...Object.keys(sources)], { cwd: folder, timeout: SET_UP_TIMEOUT });
  return { sources, classPath: [folder, ...libraries] };
}

export type Answer = { value: string; error?: undefined } | { error: string; message: string; value?: undefined };

/** Starts drivers/Main.java. It takes one call at a time. */
export function startProgram(classPath: string[], { host, port }: { host: string; port: number }) {
  const child = spawn('java', [...QUICK_JVM, '-cp', classPath.join(delimiter), 'Main', `${host}:${port}`]);
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  child.stdin.on('error', () => {});
  return {
    async call(driver: JavaDriver, kind: 'Calls' | 'Setups', method: string, argument: string): Promise<Answer> {
      child.stdin.write(`${driver} ${kind} ${method} ${argument}\n`);
      const { value: line = '' } = await lines.next();
      if (line.startsWith('= ')) return { value: line.slice(2) };
      const [, error, message] = /^! (\w+) (.*)/.exec(line) ?? [];
      if (!error) throw new Error(`No answer to ${method} of ${driver}:\n${line}${log}`);
      return { error, message };
    },
    async [Symbol.asyncDispose](): Promise<void> {
      child.kill('SIGKILL');
      await closed;
    },
  };
}

export type Program = ReturnType<typeof startProgram>;
