import { nat, sample } from 'fast-check';

export const KEYS = ['key:1', 'key:2', 'key:3', 'key:4'];

/**
 * Writes a script that moves entries of KEYS and other strings through variables, tables and functions, and then
 * uses a few of them as keys. It needs four keys and four arguments, and always ends.
 */
export function randomScript(seed: number): string {
  const dice = sample(nat(), { seed, numRuns: 400, unbiased: true });
  let rolls = 0;
  const roll = (sides: number) => dice[rolls++ % dice.length] % sides;
  const pick = (...choices: (string | (() => string))[]): string => {
    const choice = choices[roll(choices.length)];
    return typeof choice === 'string' ? choice : choice();
  };
  let names = ['a', 'b', 'c'];
  let functions: string[] = [];
  let varargs = false;

  const name = () => pick(...names);
  const key = () => `KEYS[${1 + roll(4)}]`;
  const stranger = () => pick("'other'", `ARGV[${1 + roll(4)}]`, () => `${key()} .. ':x'`, 'nil', 'false');
  const table = () => pick('t', 't', 'u', 'u', 'box.list', 'KEYS');
  const position = () =>
    pick(
      '1',
      '2',
      '3',
      'n',
      'n + 1',
      '2 * n',
      '2 * n - 1',
      () => `#${table()}`,
      () => `#${table()} + 1`,
    );
  const leaf = () => pick(key, key, name, name, name, stranger);
  const call = () => (functions.length > 0 ? `${pick(...functions)}(${leaf()}, ${values()})` : leaf());
  const condition = (): string =>
    pick(
      `ARGV[${1 + roll(4)}] == 'yes'`,
      'n % 2 == 0',
      name,
      () => `not ${name()}`,
      () => `${name()} ${pick('==', '~=')} ${pick('nil', "'other'", name)}`,
      () => `#${table()} > 2`,
      () => `(${condition()} ${pick('and', 'or')} ${condition()})`,
    );
  const value = (): string =>
    pick(
      leaf,
      leaf,
      leaf,
      () => `${table()}[${position()}]`,
      () => `box${pick('.x', '.y', '[ARGV[1]]', '.yes')}`,
      () => `(${condition()} and ${leaf()} or ${leaf()})`,
      () => `(${value()} or ${leaf()})`,
      () => `table.remove(${table()}${pick('', ', 1', ', n')})`,
      () => `(select(${pick('1', '2', 'n', '-1')}, ${leaf()}, ${leaf()}, ${leaf()}))`,
      call,
    );
  const unpacked = () => `unpack(${table()}${pick('', '', '', ', 2', ', 1, 2', ', n', ', 1, n')})`;
  const values = (): string =>
    pick(
      value,
      () => `${value()}, ${leaf()}`,
      unpacked,
      () => `${leaf()}, ${unpacked()}`,
      () => `(${unpacked()})`,
      varargs ? '...' : leaf,
    );
  const command = () =>
    pick(
      () => `redis.pcall('GET', ${value()})`,
      () => `redis.pcall('DEL', ${values()})`,
      () => `redis.pcall('MSET', ${unpacked()})`,
      () => `redis.pcall('SET', ${values()})`,
      () => `pcall(redis.call, 'ZUNION', ${pick('1', '2', 'n')}, ${values()})`,
      () => `redis.pcall(${condition()} and 'ECHO' or 'TYPE', ${name()})`,
      () => `redis.pcall('SORT', ${key()}, ${pick("'STORE'", "'ALPHA'", 'ARGV[2]')}, ${values()})`,
    );
  const scoped = (added: string[], write: () => string) => {
    const outer = names;
    names = [...names, ...added];
    const text = write();
    names = outer;
    return text;
  };
  const block = (depth: number) => Array.from({ length: 1 + roll(3) }, () => statement(depth + 1)).join('; ');
  const turn = (depth: number) => `fuel = fuel - 1; if fuel < 0 then break end; ${block(depth)}`;
  const simple = () =>
    pick(
      () => `${name()} = ${value()}`,
      () => `${name()}, ${name()} = ${values()}`,
      () => `${table()}[${position()}] = ${value()}`,
      () => pick('t', 'u').replace(/./, (list) => `${list}[#${list} + 1] = ${value()}`),
      () => `table.insert(${table()}, ${pick('', '', '1, ', 'n, ')}${leaf()})`,
      () => `table.insert(t, ${key()}); table.insert(t, ${leaf()})`,
      () => `${pick('t', 'u', 'box.list')} = ${pick(table, () => `{ ${values()} }`)}`,
      () => `box${pick('.x', '.y', '[ARGV[1]]')} = ${value()}`,
      () => `n = ${pick('n + 1', '1', '2', '#t')}`,
      () => pick(`table.sort(${table()})`, 'reply.list = t', 'if reply.list then reply.list[1] = ARGV[1] end'),
      () => `local _ = ${call()}`,
    );
  const statement = (depth: number): string =>
    depth > 1 || roll(2) === 0
      ? pick(simple, simple, simple, simple, simple, simple, simple, command)
      : pick(
          () => `if ${condition()} then ${block(depth)} end`,
          () => `if ${condition()} then ${block(depth)} else ${block(depth)} end`,
          () => `for n = ${pick('1, 3', '1, #KEYS, 2', '3, 1, -1')} do ${turn(depth)} end`,
          () => `for _, v in ${pick('ipairs', 'pairs')}(${table()}) do ${scoped(['v'], () => turn(depth))} end`,
          () => `while ${condition()} do ${turn(depth)} end`,
          () => `repeat ${turn(depth)} until ${condition()}`,
          () => `do local ${name()} = ${value()}; ${block(depth)} end`,
          () => `if ${condition()} then t, u = u, t end; ${pick('t', 'u')}[${pick('1', '2')}] = ${leaf()}`,
          () => `pcall(function(...) ${block(depth)}; assert(${condition()}); ${block(depth)} end)`,
        );
  const declaration = (id: string) =>
    scoped(['p', 'q'], () => {
      varargs = true;
      if (roll(3) === 0) functions = [...functions, id];
      const body = `fuel = fuel - 1; if fuel < 0 or ${condition()} then return ${leaf()} end; ${block(1)}; return ${values()}`;
      functions = [...new Set([...functions, id])];
      varargs = false;
      return `local function ${id}(p, q, ...) ${body} end`;
    });

  return [
    `local a, b, c, n, fuel = ${key()}, ${key()}, ${pick(key, stranger)}, 1, 12`,
    `local t, u = { ${pick('', key, () => `${key()}, ARGV[1]`)} }, { ${key()}, ${leaf()} }`,
    `local box, reply = { x = ${key()}, list = ${pick('t', '{}')} }, cjson.decode('{}')`,
    ...['f', 'g'].slice(0, roll(3)).map(declaration),
    ...Array.from({ length: 1 + roll(5) }, () => statement(0)),
    command(),
  ].join(';\n');
}
