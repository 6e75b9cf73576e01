/** A Lua text, parted at the end of a first line such as `#!lua name=carts flags=no-writes`. */
export interface ScriptParts {
  /** That line, ending in `\n`; or empty. */
  readonly shebang: string;
  /** The rest. It has no BOM, which the server would not compile. */
  readonly code: string;
  readonly library: string | undefined;
  readonly flags: readonly string[];
}

export function splitShebang(source: string): ScriptParts {
  const [start = '', line = ''] = /^\ufeff?(?:(#![^\r\n]*)(?:\r\n?|\n\r?)?)?/.exec(source) ?? [];
  return {
    shebang: line && `${line}\n`,
    code: source.slice(start.length),
    library: /\sname=(\S+)/i.exec(line)?.[1],
    flags: /\sflags=(\S+)/.exec(line)?.[1]?.split(',') ?? [],
  };
}
