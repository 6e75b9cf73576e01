/**
 * Loaded into the command, or a proxy, with --import. It stops the process just before it sends the step that STOP_AT names,
 * makes the file STOP_FILE, and goes on once that is deleted. Unlike a link before a server, it also sees the
 * connections to addresses that Sentinels and clusters give.
 */
import { existsSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';

const { STOP_AT, STOP_FILE } = process.env;
const SIGNS = {
  prepare: /"ask":"prepare"/,
  standby: /"state":"standby"/,
  holding: /"state":"holding"/,
  hold: /"ask":"hold"/,
  fenced: /"state":"fenced"/,
  kill: /CLIENT\r\n\$4\r\nLIST/,
  arm: /"ask":"arm"/,
  moved: /"state":"moved"/,
  look: /"ask":"look"/,
  serving: /"state":"serving"/,
  report: /"ask":"report"/,
  // Of a proxy's emulated move.
  take: /PEXPIRETIME/,
  give: /local state/,
  clear: /'UNLINK', KEYS\[1\]/,
};
/** These signs also go by earlier. */
const AFTER = { kill: 'fenced', moved: 'arm', look: 'arm', serving: 'arm', report: 'arm' };

const awaited = [AFTER[STOP_AT] ?? [], STOP_AT].flat();
const { write } = Socket.prototype;
Socket.prototype.write = function (chunk, ...rest) {
  if (awaited.length > 0 && this.remotePort && SIGNS[awaited[0]].test(Buffer.from(chunk).toString('latin1'))) {
    awaited.shift();
    if (awaited.length === 0) {
      writeFileSync(STOP_FILE, '');
      while (existsSync(STOP_FILE)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
  return write.call(this, chunk, ...rest);
};
