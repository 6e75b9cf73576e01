// Compiles src/ to dist/. With --types it starts from an empty dist/ and adds the declarations, as a package needs.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const { resolve } = createRequire(import.meta.url);
const withTypes = process.argv.includes('--types');

if (withTypes) rmSync('dist', { recursive: true, force: true });

await build({
  entryPoints: readdirSync('src', { recursive: true })
    .filter((file) => file.endsWith('.ts') && !file.endsWith('.d.ts'))
    .map((file) => `src/${file}`),
  outdir: 'dist',
  format: 'esm',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
});
chmodSync('dist/cli/main.js', 0o755);

// The grammars ship inside the package, so that installing it compiles nothing.
mkdirSync('dist/grammars', { recursive: true });
for (const language of ['java', 'typescript', 'tsx']) {
  const file = `tree-sitter-${language}.wasm`;
  copyFileSync(resolve(`@vscode/tree-sitter-wasm/wasm/${file}`), `dist/grammars/${file}`);
}

if (withTypes) {
  execFileSync(process.execPath, [resolve('typescript/bin/tsc'), '--emitDeclarationOnly'], { stdio: 'inherit' });
}
