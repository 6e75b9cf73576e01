// A user's test file. package.test.ts runs it in real Jest, against the packed package.
afterEach(() => {
  jest.useRealTimers();
  jest.resetModules();
});

async function withClient(use) {
  const redis = await require('slotwise').connect(SERVER_URL);
  await use(redis).finally(() => redis.close());
}

async function sendsAndTimesOut(redis) {
  expect(await redis.set('jest', 'sent')).toBe('OK');
  const hung = redis.with({ timeout: 100 }).watch('jest', () => new Promise(() => {}));
  await expect(hung).rejects.toBeInstanceOf(require('slotwise').TimeoutError);
}

jest.setTimeout(30_000);

it('loads every entry, with one copy of each class', async () => {
  const { CrossSlotError, SlotwiseError } = require('slotwise');
  expect(require('slotwise/otel').instrument()()).toBeUndefined();
  await expect(require('slotwise/dev').findServer('./none')).rejects.toBeInstanceOf(SlotwiseError);
  await withClient(async (redis) => {
    await expect(redis.rename('a', 'b')).rejects.toBeInstanceOf(CrossSlotError);
    const store = new (require('slotwise/adapters').KeyvStore)(redis);
    await store.set('keyv', 'kept');
    expect(await store.get('keyv')).toBe('kept');
  });
});

it("takes and gives the values of Jest's realm", () =>
  withClient(async (redis) => {
    const { defineKey, json, script } = require('slotwise');
    const order = defineKey('order:{id}', 'string', json())({ id: 1 });
    await redis.set(order, { items: [1] });
    expect(await redis.get(order)).toStrictEqual({ items: [1] });
    await redis.hset('bytes', { buffer: Buffer.from([255]), array: new Uint8Array([254]) });
    const values = await redis.with({ binary: true }).hmget('bytes', ['buffer', 'array']);
    expect(values).toStrictEqual([Buffer.from([255]), Buffer.from([254])]);
    expect(await redis.run(script("return redis.call('HLEN', KEYS[1])"), ['bytes'])).toBe(2);
  }));

describe.each([
  ['fake timers', {}],
  ['legacy fake timers', { legacyFakeTimers: true }],
])('under %s', (_, options) => {
  it('sends calls and keeps deadlines, and does so afterwards', () =>
    withClient(async (redis) => {
      jest.useFakeTimers(options);
      await sendsAndTimesOut(redis);
      jest.useRealTimers();
      await sendsAndTimesOut(redis);
    }));

  it('does the same if they were enabled before the require', () => {
    jest.useFakeTimers(options);
    return withClient(sendsAndTimesOut);
  });
});

it('starts a server of its own under fake timers', async () => {
  jest.useFakeTimers();
  const server = await require('slotwise/dev').startServer();
  await expect(server.call('PING').finally(() => server[Symbol.asyncDispose]())).resolves.toBe('PONG');
});
