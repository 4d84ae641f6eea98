import { CODE_IN_PROSE, visible } from '../wording.ts';

/** HTML that the report wrote itself. Any other value that reaches a template is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Content = Markup | string | number | false | undefined | Content[];

/** Not named `html`, because Prettier would reflow the templates, and with them `<pre>` and the hashed script. */
export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, index) => part + sourceOf(values[index])).join(''));
}

/** One of our own messages, in which backticks mark code. */
export function prose(text = ''): Content {
  return text.split(CODE_IN_PROSE).map((part, index) => (index % 2 ? markup`<code>${part}</code>` : part));
}

/** Serialises a value for a `<script>` element. It escapes `<`, the only character that could end the element. */
export function json(value: unknown): Markup {
  return new Markup(JSON.stringify(value).replaceAll('<', '\\u003c'));
}

function sourceOf(value: Content): string {
  if (value === undefined || value === false) return '';
  if (value instanceof Markup) return value.source;
  if (Array.isArray(value)) return value.map(sourceOf).join('');
  return visible(String(value)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
