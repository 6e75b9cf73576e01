// Code that never runs gets a note in place of its error, and any doubt keeps the error.
import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { pom, project } from './project.js';

type Files = Record<string, string>;

async function severities(rule: string, files: Files) {
  const { findings } = await audit([project(files)]);
  return findings.filter((each) => each.rule === rule).map(({ severity }) => severity);
}

const SPRING = 'package app; import org.springframework.data.redis.core.*;';
const BOOT = { ...pom('3.2.0'), 'App.java': 'package app; @SpringBootApplication class App {}' };

describe('a Java class', () => {
  const build = (more = '') => ({
    'pom.xml': `<project><artifactId>app</artifactId><properties><mainClass>app.Main</mainClass></properties>${more}</project>`,
  });
  const files = (head = 'class Probe', main = '', members = '') => ({
    ...build(),
    'Main.java': `package app; class Main { public static void main(String[] args) { ${main} } }`,
    'Check.java': 'package app; interface Check { void run(); }',
    'Probe.java': `package app; import redis.clients.jedis.*; ${head} { public void run() { new Jedis("kv").get("a"); } ${members} }`,
  });

  it.each([
    ['nothing names it', files()],
    ['only a comment does', files('@Slf4j class Probe', '/* new Probe(); */')],
    ['only its interface is used', files('class Probe implements Check', 'Check check = null; check.run();')],
  ])('is unused if %s', async (_, all) => expect(await severities('standalone-client', all)).toEqual(['note']));

  it.each<[string, Files]>([
    ['is made', files('class Probe', 'new Probe().run();')],
    ['is named in a string', files('class Probe', 'start("app.Probe");')],
    [
      'is listed as a service',
      { ...files('class Probe implements Check'), 'META-INF/services/app.Check': 'app.Probe' },
    ],
    ['is named in XML', { ...files(), 'beans.xml': '<bean class="app.Probe"/>' }],
    ['may be found by a scan', files('class Probe implements Check', 'new Reflections("app");')],
    ['has an annotation', files('@Component class Probe')],
    ["has a library's base class", files('class Probe implements Runnable')],
    ['is a program', files('class Probe', '', 'public static void main(String[] args) { new Probe().run(); }')],
    ['is published', { ...files(), ...build('<distributionManagement/>') }],
  ])('keeps its error if it %s', async (_, all) =>
    expect(await severities('standalone-client', all)).toEqual(['error']),
  );
});

describe('one of two beans for an interface', () => {
  const files = (field: string, rival = '', members = '') => ({
    ...BOOT,
    'Pages.java': 'package app; interface Pages { void publish(); }',
    'Local.java': `package app; ${rival} @Service("local") class Local implements Pages { public void publish() {} }`,
    'Shared.java': `${SPRING} @Service("remote") class Shared implements Pages { StringRedisTemplate redis;
      public void publish() { redis.rename("draft", "final"); } ${members} }`,
    'Web.java': `package app; class Web { ${field}; @GetMapping void get() { pages.publish(); } }`,
  });
  const OTHER = '@Qualifier("local") private Pages pages';

  it.each<[string, Files]>([
    ['a qualifier', files(OTHER)],
    ['a name', files('@Resource(name = "local") Pages pages')],
    ['@Primary', files('Pages pages', '@Primary')],
    ['a qualifier, beside a statement of the same name', { ...files(OTHER), 'a.xml': '<update id="publish"/>' }],
  ])('is passed over by %s', async (_, all) => expect(await severities('lossy-emulation', all)).toEqual(['note']));

  it.each<[string, Files]>([
    ['nothing chooses', files('Pages pages')],
    ['it is chosen', files('@Qualifier("remote") Pages pages', '@Primary')],
    ['a field has its name', files('Pages pages; Pages remote', '@Primary')],
    ['a second field has no qualifier', files(`${OTHER}; Pages more`)],
    ['all beans are asked for', files(`${OTHER}; List<Pages> all`)],
    ['the primary one has a condition', files('Pages pages', '@Primary @Profile("dev")')],
    ['settings name it', { ...files(OTHER), 'application.yml': 'pages: remote' }],
    ['it calls itself', files(OTHER, '', '@Scheduled void nightly() { publish(); }')],
  ])('keeps its error if %s', async (_, all) => expect(await severities('lossy-emulation', all)).toEqual(['error']));
});

it.each([
  ['pages.read(); pages.write();', 'note'],
  ['pages.read();', 'error'],
])('takes a method of a service for unused only if most others are called: %s', async (calls, severity) => {
  const files = {
    ...BOOT,
    'Pages.java': `${SPRING} @Service class Pages { StringRedisTemplate redis; void read() {} void write() {}
      void publish() { redis.rename("draft", "final"); } }`,
    'Web.java': `package app; class Web { Pages pages; @GetMapping void get() { ${calls} } }`,
  };
  expect(await severities('lossy-emulation', files)).toEqual([severity]);
});

describe('a function of a Node application', () => {
  const CLIENT = "import { Cluster } from 'ioredis'; const kv = new Cluster([]);";
  const WIPE = "{ return kv.keys('a:*'); }";
  const app = (code: string, user: string, others: Files = {}) => ({
    'package.json': JSON.stringify({ scripts: { start: 'node b.js' }, dependencies: { ioredis: '5.4.1' } }),
    'pages.ts': `${CLIENT} ${code}`,
    'b.ts': user,
    ...others,
  });
  const FUNCTIONS = `export function read() {} export function wipe() ${WIPE}`;
  const READS = "import { read } from './pages'; read();";
  const OBJECT = `export const pages = { read() {}, wipe() ${WIPE} };`;
  const CLASS = `export class Pages { read() {} wipe() ${WIPE} }`;
  const MAKES = "import { Pages } from './pages'; const pages = new Pages(); pages.read();";
  const INDEX = { 'index.ts': "export * from './pages';" };

  it.each<[string, Files]>([
    ['listed in the default export', app(`${FUNCTIONS} export default { read, wipe };`, READS)],
    ['handed on by an index', app(FUNCTIONS, "import { read } from './index'; read();", INDEX)],
    ['only imported', app(FUNCTIONS, "import { read, wipe } from './pages'; read();")],
    ["an object's method", app(OBJECT, "import { pages } from './pages'; pages.read();")],
    ["a class's method", app(CLASS, MAKES)],
  ])('is unused though it is %s', async (_, all) =>
    expect(await severities('single-node-command', all)).toEqual(['note']),
  );

  it.each<[string, Files]>([
    ['is imported under another name', app(FUNCTIONS, "import { read, wipe as w } from './pages'; read(); w();")],
    ['is in an index that is passed on', app(FUNCTIONS, `${READS} import * as all from './index'; serve(all);`, INDEX)],
    [
      'is named by an index that is passed on',
      app(FUNCTIONS, `${READS} import * as all from './index'; serve(all);`, {
        'index.ts': "export { wipe } from './pages';",
      }),
    ],
    ['is called by a page', app(FUNCTIONS, READS, { 'A.vue': "<script>import { wipe } from './pages';</script>" })],
    ['is named in settings', app(FUNCTIONS, READS, { 'serverless.yml': 'handler: pages.wipe' })],
    ['is a callback with a name', app(`export function read() {} every(5, function wipe() ${WIPE});`, READS)],
    ['is among options', app(`export function read() {} new Job({ wipe() ${WIPE} });`, READS)],
    ['is exported under another name', app(`exports.read = () => {}; exports.all = function wipe() ${WIPE};`, READS)],
    ['is the default export', app(`export function read() {} export default function wipe() ${WIPE}`, READS)],
    ['is in an object that is passed on', app(OBJECT, "import { pages } from './pages'; pages.read(); serve(pages);")],
    [
      'is called on its object, which is named like a client',
      app(
        `export const redisPages = { read() { redisPages.wipe(); }, wipe() ${WIPE} };`,
        "import { redisPages } from './pages'; redisPages.read();",
      ),
    ],
    ['has a decorator', app(`export class Pages { read() {} @Cron('0 0 * * *') wipe() ${WIPE} }`, MAKES)],
    ['may override', app(CLASS.replace('Pages', 'Pages extends Base'), MAKES)],
    ['may be called by a computed name', app(CLASS, `${MAKES} pages[job.name]();`)],
  ])('keeps its error if it %s', async (_, all) =>
    expect(await severities('single-node-command', all)).toEqual(['error']),
  );

  it('is undecided if it is a wrapper in a package beside the application, and nothing names it', async () => {
    const shared = {
      'lib/package.json': '{ "exports": "./a.ts" }',
      'lib/a.ts': `${CLIENT} export const many = (keys) => kv.mget(keys);`,
    };
    expect(await severities('cross-slot-command', app('', '', shared))).toEqual(['note']);
    expect(await severities('cross-slot-command', shared)).toEqual(['warning']);
  });
});

it.each([
  ["import { kv } from './kv.js'; import { wipe } from './screen.js'; wipe();", 'note'],
  ["import { kv } from './kv.js'; for (const wipe of jobs) { wipe(`\u0024{wipe}`); }", 'note'],
  ["import { wipe } from './screen.js'; if (now) {\n // no wipe\n // later\n wipe(); }", 'note'],
  ["import { kv, wipe } from './kv.js'; wipe();", 'error'],
  ["import {\n kv, // (the client)\n wipe as clear } from './kv.js'; clear();", 'error'],
])('tells a function that calls itself from another of its name: %s', async (main, severity) => {
  const found = await severities('single-node-command', {
    'package.json': JSON.stringify({
      private: true,
      scripts: { start: 'node main.js' },
      dependencies: { ioredis: '5.6.0' },
    }),
    'kv.js': `import { Cluster } from 'ioredis'; export const kv = new Cluster([]);
      export function read() { return kv.get('a'); }
      export async function wipe() { try { await kv.flushall(); } catch { await wipe(); } }`,
    'screen.js': 'export function wipe() {}',
    'main.js': `import { read } from './kv.js'; read(); ${main}`,
  });
  expect(found).toEqual([severity]);
});

it.each([
  ['', 'note'],
  ['shelf.flushall();', 'error'],
])("takes a client's method for no call of the method around it: %s", async (call, severity) => {
  const found = await severities('single-node-command', {
    'package.json': JSON.stringify({ scripts: { start: 'node main.js' }, dependencies: { ioredis: '5.6.0' } }),
    'shelf.js': `import { Cluster } from 'ioredis'; export class Shelf { kv = new Cluster([]);
      read() { return this.kv.get('a'); }
      flushall() { return this.kv.flushall(); } }`,
    'main.js': `import { Shelf } from './shelf.js'; const shelf = new Shelf(); shelf.read(); ${call}`,
  });
  expect(found).toEqual([severity]);
});

it.each([
  ['tar -t archive', 'note'],
  ['invoke kv.t', 'error'],
])('tells whether a shell script names a function of one letter: %s', async (line, severity) => {
  const found = await severities('single-node-command', {
    'package.json': JSON.stringify({ scripts: { start: 'node main.js' }, dependencies: { ioredis: '5.6.0' } }),
    'kv.js': `import { Cluster } from 'ioredis'; const kv = new Cluster([]);
      export function read() { return kv.get('a'); }
      export function t() { return kv.flushall(); }`,
    'main.js': "import { read } from './kv.js'; read();",
    'run.sh': line,
  });
  expect(found).toEqual([severity]);
});
