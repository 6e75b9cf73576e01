import { describe, expect, it, onTestFinished } from 'vitest';
import { startServer } from '../../src/dev/index.js';
import { countUpTo, parseCount, parseDuration } from '../../src/tools/shared/cli/options.js';
import { connectTarget, openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { locate } from '../../src/tools/shared/deployment/locate.js';
import { formatBytes } from '../../src/tools/shared/units.js';
import { makeCertificates } from '../support/certificates.js';
import { runCli } from '../support/cli.js';
import { failureOf } from '../support/client.js';
import { useServer } from '../support/cluster.js';
import { startSentinel } from '../support/sentinel.js';

const PASSWORD = 's3cr@t/word';
const IN_URL = encodeURIComponent(PASSWORD);

describe('a URL', () => {
  it.each([
    ['db.internal', 'redis://db.internal:6379', 0],
    [' redis://app:p@ss@db:6380/3/ \r\n', 'redis://db:6380/3', 3],
    ['rediss://:pw@[::1]:7000,b:7001', 'rediss://[::1]:7000,b:7001', 0],
    ['redis+sentinel://:pw@a,b:26380/main/2', 'redis+sentinel://a:26379,b:26380/main/2', 2],
  ])('%j is shown as %s', (url, label, database) => {
    expect(locate(url)).toMatchObject({ label, database });
  });

  it.each([
    'redis://:hunter2/x@db',
    'redis://:hunter2#@db',
    'redis://db?password=hunter2',
    'redis://app:hunter2',
    'redis://:hunter2%@db',
    'redis://app:12/hunter2@db',
    'http://:hunter2@db',
    'db:6379,password=hunter2',
    'redis+sentinel://:hunter2@db',
  ])('%s is refused without being repeated', (url) => {
    expect(() => locate(url)).toThrow(/^The URL is not valid(?!.*hunter2)/s);
  });
});

describe('a server with a password', () => {
  const server = useServer({ password: PASSWORD });
  const inspect = (url: string, env = {}) => runCli(['inspect', url, '--no-monitor'], { env });

  it('is opened on the database in its URL', async () => {
    const source = await openDeployment(`redis://:${IN_URL}@${server.address}/2`);
    const node = await source.open(source.shards[0].primary);
    onTestFinished(() => node.close());
    expect(source).toMatchObject({ mode: 'standalone', label: `${server.url}/2` });
    expect(await node.call(['CLIENT', 'INFO'])).toContain(' db=2 ');
  });

  it("takes a source's password from the environment, and never a target's", async () => {
    const [own, other] = await Promise.all([
      inspect(server.url, { SLOTWISE_SOURCE_PASSWORD: PASSWORD, SLOTWISE_PASSWORD: 'wrong' }),
      inspect(server.url, { SLOTWISE_TARGET_PASSWORD: PASSWORD }),
    ]);
    expect(own.code).toBe(0);
    expect(other).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/NOAUTH.*SLOTWISE_PASSWORD/) });
  });

  it('is named by saga too, with where to give the password', async () => {
    expect((await runCli(['saga', 'list', server.url])).stderr).toMatch(/NOAUTH.*SLOTWISE_PASSWORD/);
  });

  it('prints no password, right or wrong', async () => {
    const runs = await Promise.all([IN_URL, 's3cr-wrong'].map((word) => inspect(`redis://:${word}@${server.address}`)));
    expect(runs.map(({ code }) => code)).toEqual([0, 2]);
    expect(JSON.stringify(runs)).not.toContain('s3cr');
  });

  it('is refused as a target on another database than 0', async () => {
    expect((await failureOf(connectTarget(`${server.url}/1`))).message).toContain('only database 0');
  });
});

it('finds a primary through its Sentinels', async () => {
  await using group = await startSentinel({ password: 'secret' });
  const hosts = group.sentinels.map(({ address }) => address).join(',');
  const source = await openDeployment(`redis+sentinel://${hosts}/main`, { password: 'secret' });
  expect(source).toMatchObject({ mode: 'sentinel', shards: [{ primary: { port: group.primary.port } }] });
  expect((await failureOf(openDeployment(group.sentinels[0].url))).message).toContain('redis+sentinel://');
});

it("names the variable for a Sentinel's own password", async () => {
  await using guarded = await startServer({ password: 'secret' });
  const { message } = await failureOf(openDeployment(`redis+sentinel://${guarded.address}/main`));
  expect(message).toMatch(/NOAUTH.*SLOTWISE_SENTINEL_PASSWORD/);
});

it('trusts the authority in --ca, and refuses a file that holds none', async () => {
  await using tls = await makeCertificates();
  await using server = await startServer({ tls });
  const [trusted, untrusted, wrongFile] = await Promise.all(
    [['--ca', tls.caFile], [], ['--ca', tls.keyFile]].map((args) => runCli(['inspect', server.url, ...args])),
  );
  expect(trusted.code).toBe(0);
  expect(untrusted).toMatchObject({ code: 2, stderr: expect.stringContaining('certificate') });
  expect(wrongFile).toMatchObject({ code: 2, stderr: expect.stringContaining('--ca needs a PEM file') });
});

it('reads durations and counts as people type them', () => {
  expect(['500ms', '60s', '60', '1.5m', '2h'].map(parseDuration)).toEqual([500, 60_000, 60_000, 90_000, 7_200_000]);
  expect(['7', '5,000', '50k', '1M'].map(parseCount)).toEqual([7, 5000, 50_000, 1_000_000]);
  for (const text of ['', '0', '-1s', '1d', '9999h']) expect(() => parseDuration(text)).toThrow('must be a time');
  for (const text of ['', '0', '1.5', '1,5', '11']) expect(() => countUpTo(10)(text)).toThrow('from 1 to 10');
});

it('writes sizes with three digits', () => {
  expect([0, 1023, 1024, 204_800, 1_310_720].map(formatBytes)).toEqual(['0 B', '1,023 B', '1 KB', '200 KB', '1.25 MB']);
});
