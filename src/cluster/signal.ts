type Listener = { handleEvent(): void };

/** What calls need of an `AbortSignal`. */
export interface Signal {
  readonly aborted: boolean;
  readonly reason: unknown;
  addEventListener(type: 'abort', listener: Listener): void;
  removeEventListener(type: 'abort', listener: Listener): void;
}

/** Fires when either does. On Node 20, `AbortSignal.any` would leave something in a lasting signal for each view. */
export class EitherSignal implements Signal {
  constructor(
    private readonly first: Signal,
    private readonly second: Signal,
  ) {}

  get aborted(): boolean {
    return this.first.aborted || this.second.aborted;
  }

  get reason(): unknown {
    return (this.first.aborted ? this.first : this.second).reason;
  }

  addEventListener(type: 'abort', listener: Listener): void {
    this.first.addEventListener(type, listener);
    this.second.addEventListener(type, listener);
  }

  removeEventListener(type: 'abort', listener: Listener): void {
    this.first.removeEventListener(type, listener);
    this.second.removeEventListener(type, listener);
  }
}
