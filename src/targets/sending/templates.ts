// `{{_ingest.…}}` in the properties of a target, and the parts that it cuts a batch into.
import { fingerprint } from '../../json/digest.js';
import { textAs } from '../../schema/fields.js';
import { lookUp, notKnown } from '../../schema/spelling.js';
import type { Batch } from '../target.js';

const FIELDS = ['device', 'tenant', 'connector', 'table'] as const;
/** Any other text in braces is no placeholder, and stays as it is. */
const PLACEHOLDER = /\{\{\s*_ingest\.([^{}]*?)\s*\}\}/i;
/** As pipelines may spell one. */
const IN_THREE_BRACES = /(?<!\$)\{(\{\{\s*_ingest\.[^{}]*\}\})\}/gi;

/** What placeholders stand for. One that is absent gives no text. */
export type Ingest = Partial<Record<(typeof FIELDS)[number], string>> & { labels?: Record<string, string> };

const LABEL = /^labels\.(.+)/;

export class Template {
  /** Text and the names of fields, in turn. */
  readonly #parts: string[];

  /** `escape` makes a value fit its place. The text around the placeholders is the operator's own, and is left alone. */
  constructor(
    readonly text: string,
    private readonly escape: (value: string) => string = (value) => value,
  ) {
    this.#parts = text
      .replace(IN_THREE_BRACES, '$1')
      .split(PLACEHOLDER)
      .map((part, index) => (index % 2 === 0 ? part : part.toLowerCase()));
    const unknown = this.fields.find((field) => !LABEL.test(field) && !(FIELDS as readonly string[]).includes(field));
    if (unknown !== undefined)
      throw new Error(`has a placeholder whose field ${notKnown(unknown, [...FIELDS, 'labels.NAME'])}`);
  }

  get fields(): string[] {
    return this.#parts.filter((_, index) => index % 2 === 1);
  }

  /** With a letter in place of each placeholder. */
  get sample(): string {
    return this.#parts.map((part, index) => (index % 2 === 0 ? part : 'x')).join('');
  }

  render(ingest: Ingest): string {
    const valueOf = (field: string): string | undefined => {
      const label = LABEL.exec(field)?.[1];
      return (label === undefined ? ingest[field as keyof Ingest] : lookUp(ingest.labels, label)) as string | undefined;
    };
    return this.#parts.map((part, index) => (index % 2 === 0 ? part : this.#escaped(valueOf(part)))).join('');
  }

  #escaped(value: string | undefined): string {
    return value ? this.escape(value) : '';
  }
}

/** A property that may hold placeholders: `z.string().min(1).pipe(template(escape))`. */
export function template(escape?: (value: string) => string): ReturnType<typeof textAs<Template>> {
  return textAs((text) => new Template(text, escape));
}

/** An escape for names with few legal characters. One that had to change gets a hash, so that two never become one. */
export function replacing(illegal: RegExp, longest = 60): (value: string) => string {
  return (value) => {
    const safe = value.replace(illegal, '_').slice(0, longest);
    return safe === value ? value : `${safe}-${fingerprint(value).slice(0, 8)}`;
  };
}

/**
 * Gives `write` one batch after another: one for each value that `render` makes of the events' `_ingest`. Values are
 * compared as JSON. The order of events is kept within each batch.
 */
export async function writeByValue<Value>(
  batch: Batch,
  { device, tenant, labels, connector }: Ingest,
  render: (ingest: Ingest) => Value,
  write: (part: Batch, value: Value) => Promise<void>,
): Promise<void> {
  const groups = new Map<string, Group<Value>>();
  const byTable = new Map<string | undefined, Group<Value>>();
  for (let index = 0; index < batch.count; index++) {
    const table = batch.tableOf(index);
    if (!byTable.has(table)) {
      const value = render({ device, tenant, labels, connector, table });
      const key = JSON.stringify([value]);
      if (!groups.has(key)) groups.set(key, { value, indexes: [] });
      byTable.set(table, groups.get(key)!);
    }
    byTable.get(table)!.indexes.push(index);
  }
  for (const { value, indexes } of groups.values()) await write(groups.size === 1 ? batch : batch.part(indexes), value);
}

interface Group<Value> {
  value: Value;
  indexes: number[];
}
