// Bundles src/ to dist/. With --types it starts from an empty dist/ and adds the declarations, as a package needs.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const { resolve } = createRequire(import.meta.url);
const withTypes = process.argv.includes('--types');

if (withTypes) rmSync('dist', { recursive: true, force: true });

// Few files load much faster than many, and so does luaparse when Node doesn't have to search it for its exports.
const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
// The command line is bundled apart, or what its commands share with the library would cut that into many pieces.
for (const entries of [
  ['index', 'dev/index', 'adapters/index', 'otel/index'],
  ['cli/main', 'audit/audit'],
]) {
  await build({
    entryPoints: entries.map((name) => `src/${name}.ts`),
    outbase: 'src',
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    external: Object.keys({ ...dependencies, ...peerDependencies }),
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'warning',
  });
}
chmodSync('dist/cli/main.js', 0o755);

// The grammars ship inside the package, so that installing it compiles nothing.
mkdirSync('dist/grammars', { recursive: true });
for (const language of ['java', 'typescript', 'tsx']) {
  const file = `tree-sitter-${language}.wasm`;
  copyFileSync(resolve(`@vscode/tree-sitter-wasm/wasm/${file}`), `dist/grammars/${file}`);
}

mkdirSync('dist/licenses', { recursive: true });
copyFileSync(resolve('luaparse/LICENSE'), 'dist/licenses/luaparse');
copyFileSync(resolve('@vscode/tree-sitter-wasm/LICENSE'), 'dist/licenses/grammars');

if (withTypes) {
  execFileSync(process.execPath, [resolve('typescript/bin/tsc'), '--emitDeclarationOnly'], { stdio: 'inherit' });
}
