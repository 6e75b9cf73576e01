import { Call } from '../cluster/call.js';
import type { View } from '../cluster/settings.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { writtenKeyPositions } from '../metadata/key-positions.js';
import { lookupCommand } from '../metadata/lookup.js';
import { wordOf } from '../metadata/word.js';
import type { Encoder, Wire } from '../resp/encoder.js';
import { ErrorReply, type ReplyForm } from '../resp/reply.js';
import { replyError } from '../transport/reply-error.js';
import { ScriptCall } from './script-call.js';

const EXEC = lookupCommand('EXEC') as CommandInfo;
const MULTI = ['MULTI'];

/** Writes that never create a key. Giving their key a lifetime could only undo a PERSIST. */
const NEVER_CREATES =
  /^(del|unlink|persist|get(del|ex)|h?p?expire|h(del|persist|getdel|getex)|b?[lrsz]m?pop(m|$)|[lszv]rem|[lx]trim|l(set|insert)|[lr]pushx|x(del|ack|claim|autoclaim|readgroup))/;
const SET_EXPIRY = ['ex', 'px', 'exat', 'pxat', 'keepttl'];

/** The commands that give a write's typed keys their family's lifetime, where they have none. A SET gets it as a flag. */
export function expiriesOf({ info, argv, lifetimes }: Call): Wire[][] {
  if (lifetimes === undefined || NEVER_CREATES.test(info.name)) return [];
  if (info.name === 'set') {
    const lifetime = lifetimes.get(argv[1] as string);
    const flag = argv
      .slice(3)
      .map(wordOf)
      .find((word) => SET_EXPIRY.includes(word));
    if (flag === undefined && lifetime !== undefined) argv.push('PX', `${lifetime}`);
    if (flag !== 'keepttl') return [];
  }
  return writtenKeyPositions(info, argv).flatMap((position) => {
    const key = argv[position] as Wire;
    const lifetime = typeof key === 'string' ? lifetimes.get(key) : undefined;
    return lifetime === undefined ? [] : [['PEXPIRE', key, `${lifetime}`, 'NX']];
  });
}

/** Calls between MULTI and EXEC, which are sent, and sent again, as one. Its reply is that of EXEC. */
export class Block extends Call {
  /** Where each member's reply is in that of EXEC. */
  private readonly positions: number[] = [];
  private readonly commands: Wire[][] = [];

  constructor(
    private readonly members: readonly Call[],
    slot: number,
    view: View,
  ) {
    super(['EXEC'], EXEC, slot, view, undefined);
    const forms: ReplyForm[] = [];
    for (const member of members) {
      // NOSCRIPT inside a transaction would let the rest commit without the script, so the code always goes along.
      if (member instanceof ScriptCall) this.commands.push(...member.withCode());
      else this.commands.push(member.argv);
      forms[this.commands.length - 1] = member.form as ReplyForm;
      this.positions.push(this.commands.length - 1);
      if (member.lifetimes !== undefined) for (const expiry of expiriesOf(member)) this.commands.push(expiry);
      if (member.lane === 'large') this.lane = 'large';
    }
    this.form = forms;
    this.reads = members.every((member) => member.reads);
  }

  override get name(): string {
    return this.members.length === 1 ? (this.members[0] as Call).name : 'MULTI';
  }

  override keys(): Wire[] {
    return this.members.flatMap((member) => member.keys());
  }

  protected override encodeCommands(encoder: Encoder): void {
    this.encodeAsking(encoder);
    this.encodeLeading(encoder, MULTI);
    for (const command of this.commands) this.encodeLeading(encoder, command);
    encoder.command(this.argv);
  }

  /** Settles each member with its element of EXEC's reply. */
  settleMembers(replies: readonly unknown[]): void {
    for (let i = 0; i < this.members.length; i++) {
      const member = this.members[i] as Call;
      const position = this.positions[i] as number;
      const reply = replies[position];
      if (!(reply instanceof ErrorReply)) {
        member.succeed(reply);
        continue;
      }
      const expiries = member.lifetimes === undefined ? [] : replies.slice(position + 1, this.positions[i + 1]);
      const tookEffect = expiries.includes(1) || (/^(eval|fcall)/.test(member.info.name) && !member.reads);
      member.fail(replyError(reply, tookEffect ? 'unknown' : 'not-run'));
    }
  }
}
