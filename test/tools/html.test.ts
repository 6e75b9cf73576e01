import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { slotOf } from '../../src/index.js';
import { checkPage } from '../../src/tools/check/page.js';
import { SHADES } from '../../src/tools/inspect/heat-map.js';
import { writePage } from '../../src/tools/shared/html/page.js';
import { runCli } from '../support/cli.js';
import { range } from '../support/client.js';
import { useServer } from '../support/cluster.js';

const executablePath =
  process.env.SLOTWISE_CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
    .find((path) => existsSync(path));

const HOSTILE = [
  '</script><script>ran=1</script>',
  '<img src=x onerror=ran=1>',
  '"><svg onload=ran=1>',
  "' onfocus='ran=1",
  '<!--',
  '&lt;$&`b`',
];
const TAG = '</style><i id=x>';

const server = useServer();

it('refuses a folder that does not exist before it walks any key', async () => {
  const run = await runCli(['inspect', server.url, '--html', join(tmpdir(), 'no such folder', 'report.html')]);
  expect(run).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining("can't be written") });
});

describe.skipIf(!executablePath)('the page (needs Chromium on PATH or in SLOTWISE_CHROMIUM)', () => {
  let browser: Browser;
  let folder: string;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'slotwise-page-'));
    const keys = [
      ...HOSTILE,
      'w'.repeat(5000),
      'a\u202eb\x1b',
      ...range(2000).map((i) => (i % 2 ? `user:${i}` : `{${TAG}}:${i}`)),
    ];
    await server.call('MSET', ...keys.flatMap((key) => [key, 'stored-value']));
    const args = ['--rename', '{old}:<id>=stock:{id}', '--no-monitor', '--html', join(folder, 'inspect.html')];
    [browser] = await Promise.all([chromium.launch({ executablePath }), runCli(['inspect', server.url, ...args])]);
  });

  afterAll(() => Promise.all([browser?.close(), rm(folder, { recursive: true })]));

  async function open(file: string, options: BrowserContextOptions = {}) {
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    const url = pathToFileURL(join(folder, file)).href;
    const trouble: string[] = [];
    page.on('console', (message) => trouble.push(message.text()));
    page.on('pageerror', (error) => trouble.push(error.message));
    page.on(
      'request',
      (request) => request.url() === url || request.url().startsWith('data:') || trouble.push(request.url()),
    );
    await page.goto(url);
    return { page, trouble };
  }

  it('shows hostile names as text, with its content policy switched off too', async () => {
    const { page, trouble } = await open('inspect.html', { bypassCSP: true, viewport: { width: 380, height: 700 } });
    const names = await page.locator('[data-rule=no-prefix] .keys code').allTextContents();
    expect(names).toEqual(expect.arrayContaining([...HOSTILE, 'a\\u202eb\\x1b']));
    expect(await page.locator('.by-bytes .marked code').allTextContents()).toEqual([`{${TAG}}`]);
    expect(await page.evaluate('[window.ran, document.scripts.length, window.x]')).toEqual([undefined, 1, undefined]);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(380);
    expect(await page.content()).not.toContain('stored-value');
    expect(trouble).toEqual([]);
  });

  it('draws each slot in its place, before and after the plan, and tells of the one under the pointer', async () => {
    const { page, trouble } = await open('inspect.html');
    const [x, y] = [slotOf(TAG) % 256, slotOf(TAG) >> 8];
    await page.locator('.switch').getByText('Keys').click();
    const maps = page.locator('.map img:visible');
    const colours = await maps.evaluateAll(
      (images: HTMLImageElement[], at) =>
        images.map((image) => {
          const context = new OffscreenCanvas(256, 64).getContext('2d');
          context?.drawImage(image, 0, 0);
          return [...(context?.getImageData(at.x, at.y, 1, 1).data.slice(0, 3) ?? [])];
        }),
      { x, y },
    );
    const [before, after] = colours.map((rgb) =>
      SHADES.findIndex(({ colour }) => colour === Buffer.from(rgb).toString('hex')),
    );
    expect(before).toBe(SHADES.length - 1);
    expect(after).toBeOneOf([0, 1, 2]);

    const { width = 0, height = 0 } = (await maps.first().boundingBox()) ?? {};
    await maps.first().hover({ position: { x: ((x + 0.5) * width) / 256, y: ((y + 0.5) * height) / 64 } });
    expect(await page.locator('output').first().textContent()).toMatch(`Slot ${slotOf(TAG)}: 1,00`);
    expect(trouble).toEqual([]);
  });

  it('is whole without its script', async () => {
    const { page } = await open('inspect.html', { javaScriptEnabled: false });
    expect(await page.locator('.banner h2').textContent()).toBe('No blockers, but 1 risk to weigh');
    expect(await page.locator('.map img:visible').count()).toBe(2);
    expect(await page.locator('.finding:visible').count()).toBe(2);
  });

  it('shows a checklist, and filters findings by severity, rule and text', async () => {
    const [hostile] = HOSTILE;
    const content = checkPage({
      subjects: HOSTILE,
      checklist: (['pass', 'fail', 'not checked'] as const).map((status) => ({
        title: hostile,
        status,
        evidence: HOSTILE,
      })),
      findings: [
        { rule: 'two', severity: 'note', message: 'third', fix: hostile, keys: ['Stock:1'] },
        { rule: HOSTILE[2], severity: 'error', message: 'first', fix: '', file: hostile, line: 3 },
        { rule: 'two', severity: 'warning', message: 'second', fix: '' },
      ],
    });
    const banner = { status: 'fail', headline: hostile, detail: hostile } as const;
    await writePage(join(folder, 'check.html'), { ...content, title: hostile, banner });
    const { page, trouble } = await open('check.html');
    const shown = () => page.locator('.finding:visible p:first-child').allTextContents();
    expect(await page.locator('.checklist .badge').allTextContents()).toEqual(['✓ pass', '✕ fail', '? not checked']);
    expect(await shown()).toEqual(['first', 'second', 'third']);
    await page.getByLabel('warnings').uncheck();
    expect(await shown()).toEqual(['first', 'third']);
    await page.getByLabel('Rule').selectOption(HOSTILE[2]);
    expect(await shown()).toEqual(['first']);
    await page.getByLabel('Rule').selectOption('');
    await page.getByRole('searchbox').fill('stock:1');
    expect(await shown()).toEqual(['third']);
    expect(await page.locator('#shown').textContent()).toBe('Showing 1 of 3');
    expect(trouble).toEqual([]);
  });
});
