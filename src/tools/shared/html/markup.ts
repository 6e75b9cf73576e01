import { printable } from '../../../base/display.js';

/** Text that may go into a page as it is. Only `html` and `trusted` make it. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

type Part = Markup | string | number | false | undefined | readonly Part[];

function render(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (part === false || part === undefined) return '';
  if (typeof part === 'object') return part.map(render).join('');
  const visible = String(part).split('\n').map(printable).join('\n');
  return visible.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template whose every inserted string stays text, in an element or in a quoted attribute. */
export function html(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(strings.map((text, index) => text + render(parts[index])).join(''));
}

/** For the page's own style and script. */
export function trusted(text: string): Markup {
  return new Markup(text);
}

/** A message in which `this` is code. */
export function prose(text: string): Markup {
  return html`${text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? html`<code>${piece}</code>` : piece))}`;
}
