/** One line of CLIENT LIST, or the reply to CLIENT INFO. */
export class ServerClient {
  constructor(readonly line: string) {}

  get id(): string {
    return this.field('id');
  }

  get address(): string {
    return this.field('addr');
  }

  get host(): string {
    return this.address.replace(/:\d+$/, '');
  }

  get name(): string {
    return this.field('name');
  }

  get user(): string {
    return this.field('user');
  }

  get database(): number {
    return Number(this.field('db'));
  }

  /** Its last one, as in `client|list`. */
  get command(): string {
    return this.field('cmd');
  }

  /** In whole seconds. */
  get idle(): number {
    return Number(this.field('idle'));
  }

  get isBlocked(): boolean {
    return this.field('flags').includes('b');
  }

  /** Whether it is the link between a primary and a replica, from either end. */
  get replicates(): boolean {
    return /[MS]/.test(this.field('flags'));
  }

  /** How many channels, or patterns, it listens to. */
  subscriptions(kind: 'sub' | 'psub'): number {
    return Number(this.field(kind));
  }

  /** As a message names it, before it is made printable. */
  get label(): string {
    return this.name === '' ? this.address : `${this.address} (${this.name})`;
  }

  private field(name: string): string {
    return new RegExp(`(?:^| )${name}=(\\S*)`).exec(this.line)?.[1] ?? '';
  }
}

export function parseClientList(text: string): ServerClient[] {
  return (text.match(/.+/g) ?? []).map((line) => new ServerClient(line));
}
