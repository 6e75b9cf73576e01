import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { useServer } from './support/cluster.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'slotwise-package-'));
const [source, app, bare] = ['source', 'app', 'bare'].map((name) => join(folder, name)) as [string, string, string];
const server = useServer();
let tarball = '';

/** Gives the output, and fails with all of it. npm's own variables would point an inner npm at this project. */
async function run(cwd: string, command: string, ...args: string[]) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name)),
  );
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}
const tool = (name: string) => join(ROOT, 'node_modules/.bin', name);

beforeAll(async () => {
  // Packing builds afresh, so it happens in a copy: other tests are using dist/.
  for (const name of ['src', 'scripts', 'package.json', 'tsconfig.json', 'README.md', 'CHANGELOG.md', 'LICENSE']) {
    cpSync(join(ROOT, name), join(source, name), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
  await run(source, 'npm', 'pack', '--pack-destination', folder);
  tarball = join(folder, readdirSync(folder).find((name) => name.endsWith('.tgz')) as string);
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball);
}, 240_000);
afterAll(() => rmSync(folder, { recursive: true }));

const program = () => `
  connect('${server.url}').then(async (redis) => {
    const reply = await redis.run(script("return redis.call('SET', KEYS[1], 1)"), ['a']);
    const error = await redis.rename('a', 'b').catch((error) => error);
    console.log(reply, error.name, error instanceof CrossSlotError);
    await redis.close();
  });`;
const NAMES = '{ connect, script, CrossSlotError }';
const EXPECTED = 'OK CrossSlotError true';

describe('the packed package', { timeout: 120_000 }, () => {
  it('installs without running any script', async () => {
    const query = ':attr(scripts, [install]), :attr(scripts, [preinstall]), :attr(scripts, [postinstall])';
    expect(JSON.parse(await run(app, 'npm', 'query', query))).toEqual([]);
  });

  it.each([
    ['import', 'main.mjs', `import ${NAMES} from 'slotwise'; import 'slotwise/dev'; import 'slotwise/adapters';`],
    [
      'require',
      'main.cjs',
      `const ${NAMES} = require('slotwise'); require('slotwise/dev'); require('slotwise/adapters');`,
    ],
  ])('loads with %s', async (_, file, head) => {
    writeFileSync(join(app, file), head + program());
    expect(await run(app, process.execPath, file)).toBe(EXPECTED);
  });

  it.each(['esm', 'cjs'] as const)('runs as a minified %s bundle, without node_modules', async (format) => {
    const outfile = join(bare, format === 'esm' ? 'main.mjs' : 'main.cjs');
    const stdin = { contents: `import ${NAMES} from 'slotwise';${program()}`, resolveDir: app };
    await build({ stdin, outfile, format, bundle: true, minify: true, platform: 'node' });
    expect(await run(bare, process.execPath, outfile)).toBe(EXPECTED);
  });

  it.each([
    ['nodenext', 'nodenext', ['types.mts', 'types.cts']],
    ['bundler', 'preserve', ['types.ts']],
  ])('has types under %s resolution', async (resolution, module, files) => {
    const code = `
      import { connect, defineKey, json } from 'slotwise';
      export { startCluster } from 'slotwise/dev';
      export { KeyvStore } from 'slotwise/adapters';
      const order = defineKey('order:{id}', 'string', json<{ total: number }>());
      export async function main(): Promise<number | undefined> {
        const redis = await connect('redis://127.0.0.1');
        // @ts-expect-error
        await redis.hgetall(order({ id: 1 }));
        const [found] = await redis.pipeline((p) => [p.get(order({ id: 1 }))]);
        return found?.total;
      }`;
    for (const file of files) writeFileSync(join(app, file), code);
    const types = ['--typeRoots', join(ROOT, 'node_modules/@types'), '--types', 'node', '--target', 'es2022'];
    const flags = ['--noEmit', '--strict', '--module', module, '--moduleResolution', resolution, ...types];
    expect(await run(app, tool('tsc'), ...flags, ...files)).toBe('');
  });

  it('has a command line with its grammars', async () => {
    const slotwise = join(app, 'node_modules/.bin/slotwise');
    expect(await run(app, slotwise, '--help')).toContain('rehearse');
    expect(await run(app, slotwise, 'slot', 'foo')).toContain('12182');
    for (const example of ['spring-shop', 'ioredis-shop']) {
      await expect(run(app, slotwise, 'audit', join(ROOT, 'examples', example), '--format', 'json')).rejects.toThrow(
        '"severity": "error"',
      );
    }
  });

  it('satisfies publint and arethetypeswrong', async () => {
    expect(await run(folder, tool('publint'), '--strict', tarball)).toContain('All good');
    // require() of an ES module works from Node 20.19 on, which the tool doesn't know.
    await expect(run(folder, tool('attw'), tarball, '--profile', 'esm-only')).resolves.toContain('slotwise/dev');
  });
});
