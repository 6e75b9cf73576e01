import { Call } from '../cluster/call.js';
import type { View } from '../cluster/settings.js';
import type { SlotOrder } from '../cluster/slot-order.js';
import type { Shape } from '../commands/group.js';
import type { CommandInfo } from '../metadata/command-info.js';
import type { Encoder, Wire } from '../resp/encoder.js';
import type { Request } from '../transport/request.js';
import type { Script } from './script.js';

/** A call of a script or function that sends the code along whenever a "no such script" could do harm. */
export class ScriptCall extends Call {
  private missing = false;
  /** The code went out in the same write, before or with this call. */
  private vouches = false;

  constructor(
    argv: Wire[],
    info: CommandInfo,
    view: View,
    shape: Shape | undefined,
    private readonly script: Script,
    private readonly order: SlotOrder,
  ) {
    super(argv, info, 0, view, shape);
    this.reads = script.readOnly;
  }

  override keys(): Wire[] {
    return this.argv.slice(3, 3 + Number(this.argv[2]));
  }

  /** Commands that work on a server which has never seen the code. The last is the call. */
  withCode(): Wire[][] {
    const { body, functionName, command } = this.script;
    if (functionName !== undefined) return [['FUNCTION', 'LOAD', 'REPLACE', body], this.argv];
    return [[command.replace('SHA', ''), body, ...this.argv.slice(2)]];
  }

  override supplyCode(): boolean {
    // A library that was loaded a moment ago and still lacks the function will never have it.
    const hopeless = this.missing && this.vouches && this.script.functionName !== undefined;
    this.missing = true;
    return !hopeless;
  }

  protected override encodeCommands(encoder: Encoder, previous: Request | undefined): void {
    const commands = this.needsCode(previous) ? this.withCode() : undefined;
    if (commands?.length === 2) this.encodeLeading(encoder, commands[0] as Wire[]);
    this.encodeAsking(encoder);
    encoder.command(commands?.at(-1) ?? this.argv);
    this.vouches = commands !== undefined || (previous instanceof ScriptCall && previous.vouchesFor(this));
  }

  private vouchesFor(next: ScriptCall): boolean {
    return this.vouches && this.script.body === next.script.body;
  }

  /**
   * If the server lacked the code while a later call on the key was behind this one, that call would overtake it.
   * So the handle alone is enough only right after the code, or while the slot's later calls are kept back.
   */
  private needsCode(previous: Request | undefined): boolean {
    if (previous instanceof ScriptCall && previous.vouchesFor(this)) return false;
    const { loadedOn } = this.script;
    const connection = this.carrier as object;
    if (loadedOn === undefined)
      return this.missing || this.pinned || (this.lane !== 'replica' && !this.order.isolate(this.slot));
    // A library is loaded once per connection, even if the server has one of that name: it may be another version.
    if (loadedOn.has(connection) && !this.missing) {
      if (!this.pinned && this.lane !== 'replica') this.order.isolate(this.slot);
      return false;
    }
    loadedOn.add(connection);
    return true;
  }
}
