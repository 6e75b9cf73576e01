import { ConnectionError } from '../../base/errors.js';
import { runIdOf } from '../../cluster/identity.js';
import type { Node } from '../../cluster/node.js';
import type { Wire } from '../../protocol/resp/encoder.js';

/** A cursor means something only to the process that gave it. After a lost connection, this checks that it is the same. */
export class ServerProcess {
  private lane: object | undefined;
  private id: Promise<string | undefined> | undefined;

  constructor(
    private readonly node: Node,
    private readonly ask: (argv: Wire[]) => Promise<unknown>,
  ) {}

  async run<T>(step: () => Promise<T>, tries = 3): Promise<T> {
    const lane = this.node.lane('main');
    const id = lane === this.lane ? undefined : runIdOf(this.ask);
    const first = this.lane === undefined;
    if (first) [this.lane, this.id] = [lane, id];
    let result: T;
    try {
      result = await step();
    } catch (error) {
      if (first || tries === 1 || !(error instanceof ConnectionError)) throw error;
      return this.run(step, tries - 1);
    }
    if (lane !== this.lane && ((await id) === undefined || (await id) !== (await this.id))) {
      throw new ConnectionError(`${this.node.address} may have restarted during the scan.`, 'CONNECTION_LOST');
    }
    this.lane = lane;
    return result;
  }
}
