/** A client that shows a reply's very bytes. It shares no code with the proxy. */
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { onTestFinished } from 'vitest';

/** Strings hold bytes as latin1. */
export type Words = readonly (string | number)[];

export const encode = (words: Words) =>
  `*${words.length}\r\n${words.map((word) => `$${`${word}`.length}\r\n${word}\r\n`).join('')}`;

/** The value at `at` and the position after it, or undefined if it is not all there. An error is `-` and its text. */
export function decode(text: string, at = 0): [value: unknown, next: number] | undefined {
  const end = text.indexOf('\r\n', at);
  if (end < 0) return undefined;
  const [type, line] = [text[at], text.slice(at + 1, end)];
  const count = Number(line);
  if (type === '_' || ('$*'.includes(type) && count < 0)) return [null, end + 2];
  if ('$='.includes(type)) {
    const next = end + count + 4;
    return next > text.length ? undefined : [text.slice(end + (type === '=' ? 6 : 2), next - 2), next];
  }
  if (!'*~>%'.includes(type)) return [type === ':' ? count : type === '-' ? `-${line}` : line, end + 2];
  const items = [];
  let next = end + 2;
  while (items.length < (type === '%' ? 2 * count : count)) {
    const item = decode(text, next);
    if (item === undefined) return undefined;
    items.push(item[0]);
    next = item[1];
  }
  return [items, next];
}

export class Wire {
  text = '';
  closed = false;
  private wake = () => {};

  constructor(readonly socket: net.Socket) {
    socket.setNoDelay(true).setEncoding('latin1');
    socket.on('data', (text) => {
      this.text += text;
      this.wake();
    });
    socket.on('error', () => {});
    socket.on('close', () => {
      this.closed = true;
      this.wake();
    });
  }

  write(text: string) {
    this.socket.write(text, 'latin1');
    return this;
  }

  send(...commands: Words[]) {
    return this.write(commands.map(encode).join(''));
  }

  /** The bytes of the next reply or message. */
  async raw(): Promise<string> {
    for (;;) {
      const [, next] = decode(this.text) ?? [];
      if (next !== undefined) {
        const reply = this.text.slice(0, next);
        this.text = this.text.slice(next);
        return reply;
      }
      if (this.closed) throw new Error('The connection is closed.');
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
  }

  async read() {
    return decode(await this.raw())?.[0] as never;
  }

  call(...words: Words) {
    return this.send(words).read();
  }

  /** Sends them in one write. Each is an array, or words with spaces between them. */
  async all(...commands: (Words | string)[]) {
    this.send(...commands.map((command) => (typeof command === 'string' ? command.split(' ') : command)));
    const replies = [];
    for (const _ of commands) replies.push(await this.read());
    return replies as never[];
  }

  async scan(options: Words = [], between = async (_page: number) => {}) {
    const keys: string[] = [];
    for (let cursor = '0', page = 0; page === 0 || cursor !== '0'; page++) {
      const reply = await this.call('SCAN', cursor, ...options);
      if (!Array.isArray(reply) || !Number.isSafeInteger(Number(reply[0]))) throw new Error(`${reply}`);
      cursor = reply[0];
      keys.push(...(reply[1] as string[]));
      await between(page);
    }
    return keys;
  }
}

/** A connection that is closed after the test. */
export async function dial({ port, from }: { port: number; from?: number }, secure?: tls.ConnectionOptions) {
  const address = {
    host: '127.0.0.1',
    port,
    ...(from !== undefined && { localAddress: '127.0.0.1', localPort: from }),
  };
  const socket = secure ? tls.connect({ ...address, ...secure }) : net.connect(address);
  onTestFinished(() => void socket.destroy());
  await once(socket, secure ? 'secureConnect' : 'connect');
  return new Wire(socket);
}
