// Conditions are CEL. Each field that one names is first replaced by a variable, so that a missing field is null
// rather than an error, and so that the other customary spellings (`service.a`, `a?.b`, `nil`) mean the same.
import type { Environment } from '@marcbachmann/cel-js';
import { library } from '../../kql/library.js';
import { messageOf } from '../../model/failure.js';
import { textAs } from '../../schema/fields.js';
import type { Draft, Field } from './draft.js';
import { compilePattern } from './pattern.js';
import { elementsOf, membersOf, print, stringIn, type Value } from './value.js';

export type Condition = (draft: Draft) => boolean;

const STRING = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;
const NAME = String.raw`[\p{L}_@][\p{L}\p{N}_]*(?![\p{L}\p{N}_]|\s*\()`;
const PATH = String.raw`${NAME}(?:\??\.${NAME}|(?:\?\.)?\[(?:\d+|${STRING})\])*`;
const TOKEN = new RegExp(
  String.raw`[rb]?(?:${STRING})|\?\.(?!\d)|\bhas\(\s*(${PATH})\s*\)|(?<![\p{L}\p{N}_.])(?:(and|or|not)\b|(${PATH}))`,
  'gu',
);
const STEP = new RegExp(`${STRING}|[^.?[\\]]+`, 'g');
const MACRO_VARIABLE = /\.(?:all|exists|exists_one|filter|map)\(\s*(\w+)\s*,/g;

const WORDS = new Map(
  Object.entries({ nil: 'null', null: 'null', true: 'true', false: 'false', in: 'in', and: '&&', or: '||', not: '!' }),
);

export const condition = textAs(compileCondition).describe('A CEL expression over the fields of the event.');

function compileCondition(text: string): Condition {
  const fields: Field[] = [];
  const source = withLinearMatches(withVariables(text, fields));
  const { valid, type, error } = environment().check(source);
  if (!valid) throw new Error(`is not a valid condition: ${firstLine(error)}`);
  if (type !== 'bool' && type !== 'dyn') throw new Error(`must be true or false, but gives a value of type ${type}`);
  const evaluate = environment().parse(source);
  return (draft) => {
    const values = fields.map((field) => toCel(lookUp(draft, field)));
    try {
      const result: unknown = evaluate(Object.fromEntries(values.map((value, index) => [`_${index}`, value])));
      if (result === null || typeof result === 'boolean') return result === true;
      throw new Error('it gave neither true nor false');
    } catch (failure) {
      if (values.includes(null)) return false;
      throw new Error(`the condition \`${text}\` failed: ${firstLine(failure)}`);
    }
  };
}

function withVariables(text: string, fields: Field[]): string {
  const bound = Array.from(text.matchAll(MACRO_VARIABLE), ([, name]) => name);
  return text.replace(TOKEN, (token: string, tested?: string, operator?: string, path?: string) => {
    const word = WORDS.get(operator ?? path ?? '');
    if (word) return word;
    const steps = (tested ?? path)?.match(STEP);
    if (!steps) return token === '?.' ? '.' : token;
    if (bound.includes(steps[0])) return token.replaceAll('?.', '.');
    const variable = `_${fields.push(steps.map(unquoted)) - 1}`;
    return tested ? `(${variable} != null)` : variable;
  });
}

/** The library's own `matches` would backtrack. */
function withLinearMatches(source: string): string {
  return source.replace(new RegExp(String.raw`${STRING}|(?<=\.)matches(?=\s*\()`, 'g'), (token) =>
    token === 'matches' ? 'matchesPattern' : token,
  );
}

const patterns = new Map<string, RegExp>();

function matches(text: string, pattern: string): boolean {
  // A pattern may come from the event.
  if (patterns.size > 1000) patterns.clear();
  if (!patterns.has(pattern)) patterns.set(pattern, compilePattern(pattern));
  return text.search(patterns.get(pattern)!) >= 0;
}

function unquoted(step: string): string {
  return /^['"]/.test(step) ? step.slice(1, -1).replace(/\\(.)/g, '$1') : step;
}

/** `service` stands for the event, which may also have a field of that name. */
function lookUp(draft: Draft, field: Field): Value | undefined {
  if (field[0] !== 'service') return draft.get(field);
  return field.length === 1 ? (draft.get(field) ?? draft.body) : (draft.get(field.slice(1)) ?? draft.get(field));
}

function toCel(value: Value | undefined): unknown {
  if (value === undefined) return null;
  const members = membersOf(value);
  if (members) return new Map(Array.from(members, ([key, member]) => [key, toCel(member)]));
  const whole = stringIn(value) ?? elementsOf(value)?.map(toCel);
  if (whole !== undefined) return whole;
  const json = print(value);
  return /^-?\d+$/.test(json) ? BigInt(json) : JSON.parse(json);
}

function firstLine(error: unknown): string {
  return messageOf(error).split('\n')[0]!;
}

let loaded: Environment | undefined;

/** Loaded by the first condition, so that a config without one starts quickly. */
function environment(): Environment {
  if (loaded) return loaded;
  const cel = library('@marcbachmann/cel-js');
  loaded = new cel.Environment({ unlistedVariablesAreDyn: true, homogeneousAggregateLiterals: false })
    .registerFunction('lower(string): string', (text: string) => text.toLowerCase())
    .registerFunction('upper(string): string', (text: string) => text.toUpperCase())
    .registerFunction('string.toLowerCase(): string', (text: string) => text.toLowerCase())
    .registerFunction('string.toUpperCase(): string', (text: string) => text.toUpperCase())
    .registerFunction('string.matchesPattern(string): bool', matches)
    .registerFunction('list.contains(dyn): bool', (list: unknown[], item: unknown) => list.includes(item))
    .registerFunction('map.containsKey(string): bool', (map: Map<string, unknown>, key: string) => map.has(key));
  // What is missing contains nothing and is in no order, so that `!` turns the answer round.
  for (const name of ['contains', 'containsKey', 'startsWith', 'endsWith', 'matchesPattern'])
    loaded.registerFunction(`null.${name}(dyn): bool`, () => false);
  for (const name of ['lower(null)', 'upper(null)', 'null.toLowerCase()', 'null.toUpperCase()'])
    loaded.registerFunction(`${name}: dyn`, () => null);
  for (const operator of ['<', '<=', '>', '>='])
    for (const type of ['int', 'double', 'string']) loaded.registerOperator(`null ${operator} ${type}`, () => false);
  return loaded;
}
