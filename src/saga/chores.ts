/**
 * What is left to do once a saga has its result. A caller doesn't wait for that while other sagas are under way. The
 * last one waits for all of it, so that a client which is closed after its sagas leaves nothing undone.
 */
export class PendingCleanup {
  private callers = 0;
  private readonly open = new Set<Promise<unknown>>();

  enter(): void {
    this.callers++;
  }

  /** Recovery does whatever a cleanup fails to do. */
  add(cleanup: Promise<void>): void {
    const forget = (): boolean => this.open.delete(ended);
    const ended = cleanup.then(forget, forget);
    this.open.add(ended);
  }

  leave(): Promise<unknown> | undefined {
    return --this.callers === 0 ? Promise.all(this.open) : undefined;
  }
}
