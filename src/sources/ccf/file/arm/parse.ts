// ARM template expressions, as in `[[concat(parameters('host'), '/logs')]`.
import { Tokens } from '../../blocks/tokens.js';

export type Expression =
  { literal: string | number } | { call: string; args: Expression[] } | { of: Expression; select: Expression };

const OPENING = /^\s*\[\[?\s*(?=[A-Za-z]\w*\s*\()/;
const TOKEN = /'(?:[^']|'')*'|\{\{\s*[\w.-]+\s*\}\}|-?\d+|\w+|\S/g;

/** A JSON array begins with a bracket too, so an expression is known by the call that follows it. */
export function isExpression(text: string): boolean {
  return OPENING.test(text);
}

/** Throws a `SyntaxError`. Published files close an expression with one bracket, two or none. */
export function parseExpression(text: string): Expression {
  const body = text.replace(OPENING, '').replace(/'(parameters\('\w+'\))'/g, '$1');
  const tokens = new Tokens(body, TOKEN);
  const result = expression(tokens);
  while (tokens.accept(']') || tokens.accept(')'));
  tokens.expect('');
  return result;
}

function expression(tokens: Tokens): Expression {
  return tokens.nested(() => selections(primary(tokens), tokens));
}

function selections(of: Expression, tokens: Tokens): Expression {
  let select: Expression;
  if (tokens.accept('.')) {
    select = { literal: tokens.name() };
  } else if (tokens.accept('[')) {
    select = expression(tokens);
    tokens.expect(']');
  } else {
    return of;
  }
  return tokens.nested(() => selections({ of, select }, tokens));
}

function primary(tokens: Tokens): Expression {
  const token = tokens.peek();
  if (/^'.*'$/s.test(token)) return { literal: tokens.next().slice(1, -1).replaceAll("''", "'") };
  if (/^-?\d+$/.test(token)) return { literal: Number(tokens.next()) };
  if (token.startsWith('{{')) return { call: 'parameters', args: [{ literal: tokens.next().slice(2, -2).trim() }] };
  const call = tokens.name().toLowerCase();
  const isWord = ['true', 'false', 'null'].includes(call) && tokens.peek() !== '(';
  return { call, args: isWord ? [] : tokens.arguments(() => expression(tokens)) };
}

/** The inputs whose values can end up in the result; those that only decide an `if` are left out. */
export function inputsOf(node: Expression): string[] {
  if ('literal' in node) return [];
  if ('of' in node) return inputsOf(node.of);
  const [first] = node.args;
  if (isInput(node.call) && first && 'literal' in first) return [String(first.literal)];
  return node.args.slice(node.call === 'if' ? 1 : 0).flatMap(inputsOf);
}

export function isInput(call: string): boolean {
  return call === 'parameters' || call === 'variables';
}
