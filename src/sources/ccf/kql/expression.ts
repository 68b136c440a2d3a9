// A KQL expression is parsed straight into a function of a row.
import { exactNumber } from '../../../json/value.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../../model/window.js';
import type { Tokens } from '../blocks/tokens.js';
import { FUNCTIONS, OPERATORS } from './functions.js';
import { member, number, text } from './values.js';

export type Row = Map<string, unknown>;
export type Formula = (row: Row) => unknown;

const CONSTANTS = new Map([
  ['true', true],
  ['false', false],
  ['null', null],
]);
const TIMESPANS: Record<string, number> = { d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 };

export function expression(tokens: Tokens, level = 0): Formula {
  const operators = OPERATORS[level];
  if (!operators) return tokens.nested(() => operand(tokens));
  const first = expression(tokens, level + 1);
  const rest: [(a: unknown, b: unknown) => unknown, Formula][] = [];
  while (Object.hasOwn(operators, tokens.peek())) {
    const name = tokens.next();
    rest.push([operators[name]!, /^!?in~?$/.test(name) ? options(tokens) : expression(tokens, level + 1)]);
  }
  return rest.length === 0
    ? first
    : (row) => rest.reduce((left, [apply, right]) => apply(left, right(row)), first(row));
}

function options(tokens: Tokens): Formula {
  const all = tokens.nested(() => tokens.arguments(() => expression(tokens)));
  return (row) => all.map((option) => option(row));
}

function operand(tokens: Tokens): Formula {
  const base = primary(tokens);
  const keys: Formula[] = [];
  for (;;) {
    if (tokens.accept('.') && tokens.peek() !== '[') {
      const name = tokens.name();
      keys.push(() => name);
    } else if (tokens.accept('[')) {
      keys.push(expression(tokens));
      tokens.expect(']');
    } else {
      return (row) => keys.reduce((value, key) => member(value, key(row)), base(row));
    }
  }
}

function primary(tokens: Tokens): Formula {
  if (tokens.accept('(')) {
    const inner = expression(tokens);
    tokens.expect(')');
    return inner;
  }
  if (tokens.accept('-')) {
    const inner = expression(tokens, OPERATORS.length);
    return (row) => -number(inner(row));
  }
  const value = literal(tokens.peek());
  if (value !== undefined) {
    tokens.next();
    return () => value;
  }
  const name = columnName(tokens);
  if (tokens.peek() !== '(') return (row) => row.get(name) ?? null;
  return call(
    name,
    tokens.arguments(() => expression(tokens)),
  );
}

function call(name: string, args: Formula[]): Formula {
  if (/^column_?ifexists$/.test(name)) return (row) => row.get(text(args[0]?.(row))) ?? args[1]?.(row);
  if (!Object.hasOwn(FUNCTIONS, name)) throw new SyntaxError(`the function ${name}() is not supported`);
  return (row) => FUNCTIONS[name]!(...args.map((arg) => arg(row)));
}

function literal(token: string): unknown {
  if (/^@['"]./s.test(token)) return token.slice(2, -1);
  if (/^['"]./s.test(token))
    return token.slice(1, -1).replace(/\\(.)/g, (_, char: string) => ({ n: '\n', t: '\t' })[char] ?? char);
  const [, digits, unit] = /^(\d+(?:\.\d+)?)(ms|[dhms])?$/.exec(token) ?? [];
  if (digits === undefined) return CONSTANTS.get(token);
  return unit ? Number(digits) * TIMESPANS[unit]! : exactNumber(digits.replace(/^0+(?=\d)/, ''));
}

/** `name`, or `['any name']`. */
export function columnName(tokens: Tokens): string {
  if (!tokens.accept('[')) return tokens.name();
  const name = text(literal(tokens.next()));
  tokens.expect(']');
  return name;
}
