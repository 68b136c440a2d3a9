import type { JsonNode } from '../json/node.js';
import { withTimeLimit } from '../json/time-limit.js';
import { isObject, printJson, type JsonObject } from '../json/value.js';
import type { TaskOf } from './schema.js';
import { unfit, type Outcome, type RecordContext } from './task.js';
import { Fields, parseTemplate } from './template.js';

/** Writes a part of the mapping as JSON, or nothing if it is a token for a field that the record lacks. */
type Render = (find: (token: string) => JsonNode | undefined) => string | undefined;

export async function transform(task: TaskOf<'transform'>, context: RecordContext): Promise<Outcome> {
  const { spool, input } = context;
  const mapping = task.mapping as JsonObject;
  const unmatched = new Set<string>();
  const render = compile(mapping, unmatched);
  const keyTokens = typeof mapping.key === 'string' ? parseTemplate(mapping.key).tokens : [];
  const writer = spool.writer();
  let first: Fields | undefined;

  const mapped = (record: JsonNode, index: number): Buffer => {
    const fields = new Fields(record);
    first ??= fields;
    // Such records would all get one key, and overwrite each other.
    const blank = keyTokens.find((token) => asText(fields.get(token)) === '');
    if (blank !== undefined) {
      const which = `Record ${writer.records + index + 1} of "${task.invariable}"`;
      throw unfit(`${which} has no value for #${blank}#, which its key needs. ${fields.hint}`);
    }
    const json = render((token) => {
      const value = fields.get(token);
      if (value) unmatched.delete(token);
      return value;
    });
    return Buffer.from(json!);
  };

  for await (const page of spool.pages(input.variables[task.invariable]!)) {
    await writer.add(withTimeLimit('The mapping of one page', () => page.map(mapped)));
    context.report({ records: writer.records });
  }
  const tokens = [...unmatched].map((token) => `#${token}#`).join(', ');
  return {
    counts: { records: writer.records },
    variables: { [task.outvariable]: await writer.flush() },
    note: first && tokens ? `No record has ${tokens}. Is the first one as expected? ${first.hint}` : undefined,
  };
}

/** Adds each token that it meets to `tokens`. */
function compile(mapping: unknown, tokens: Set<string>): Render {
  if (typeof mapping === 'string') return compileText(mapping, tokens);
  if (!isObject(mapping) && !Array.isArray(mapping)) {
    const json = printJson(mapping);
    return () => json;
  }
  const [open, close] = isObject(mapping) ? '{}' : '[]';
  const members = Object.entries(mapping).map(([key, value]) => ({
    label: isObject(mapping) ? `${JSON.stringify(key)}:` : '',
    render: compile(value, tokens),
  }));
  return (find) => {
    let json = '';
    for (const { label, render } of members) {
      const value = render(find);
      if (value !== undefined) json += `${json && ','}${label}${value}`;
    }
    return `${open}${json}${close}`;
  };
}

function compileText(text: string, all: Set<string>): Render {
  const { texts, tokens } = parseTemplate(text);
  for (const token of tokens) all.add(token);
  if (tokens.length === 1 && texts.join('') === '') return (find) => find(tokens[0]!)?.json;
  return (find) =>
    JSON.stringify(texts.reduce((filled, after, index) => filled + asText(find(tokens[index - 1]!)) + after));
}

function asText(value: JsonNode | undefined): string {
  return !value || value.type === 'null' ? '' : value.text;
}
