import { join } from 'node:path';
import { Encoder, type Wire } from '../../../protocol/resp/encoder.js';
import { appendPrivately, type DeletedKey } from './deleted-keys.js';

/** What one run has overwritten or deleted that may have had no other copy, as commands for `redis-cli --pipe`. */
export class UndoFile {
  /** Undefined while it is empty. */
  path: string | undefined;
  private encoder: Encoder | undefined;

  constructor(private readonly folder: string) {}

  addKey([name, expiresAt, payload]: DeletedKey, database: number): Promise<void> {
    return this.add(
      ['RESTORE', name, String(expiresAt === -1 ? 0 : expiresAt), payload, 'REPLACE', 'ABSTTL'],
      database,
    );
  }

  /** Resolves when the command is in the file. The callers of one tick share one write. */
  async add(command: readonly Wire[], database: number): Promise<void> {
    this.encoder ??= new Encoder();
    if (this.path === undefined && database !== 0) this.encoder.command(['SELECT', String(database)]);
    this.path ??= join(this.folder, `${new Date().toISOString().replaceAll(':', '')}.resp`);
    const { encoder, path } = this;
    encoder.command(command);
    await new Promise((resolve) => process.nextTick(resolve));
    if (encoder.size > 0)
      encoder.drainTo({ writableLength: 0, write: (piece) => appendPrivately(path, piece), cork() {}, uncork() {} });
  }
}
