/** What a command is like, where the server's own metadata doesn't say. Names are in lower case. */

const SCRIPT_COMMANDS = new Set(['eval', 'eval_ro', 'evalsha', 'evalsha_ro', 'fcall', 'fcall_ro']);

export function runsScript(name: string): boolean {
  return SCRIPT_COMMANDS.has(name);
}

const TAKING = /^(b?[lrz]m?pop(min|max)?|spop|h?getdel|getset|xreadgroup)$/;

/** Whether its reply may be the only copy of something. */
export function takesData(name: string): boolean {
  return TAKING.test(name);
}
