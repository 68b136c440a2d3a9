// ARM template expressions, as in `[[concat(parameters('host'), '/logs')]`.

export type Expression =
  { literal: string | number } | { call: string; args: Expression[] } | { of: Expression; select: Expression };

const OPENING = /^\s*\[\[?\s*(?=[A-Za-z]\w*\s*\()/;
const TOKEN = /'(?:[^']|'')*'|\{\{\s*[\w.-]+\s*\}\}|-?\d+|\w+|\S/g;
const MAX_LENGTH = 24_576;
const MAX_DEPTH = 64;

/** A JSON array begins with a bracket too, so an expression is known by the call that follows it. */
export function isExpression(text: string): boolean {
  return OPENING.test(text);
}

/** Throws a `SyntaxError`. Published files close an expression with one bracket, two or none. */
export function parseExpression(text: string): Expression {
  const body = text.replace(OPENING, '').replace(/'(parameters\('\w+'\))'/g, '$1');
  const tokens = new Tokens(body);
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

/** An expression as tokens, with limits on its length and its nesting. */
class Tokens {
  readonly #tokens: string[];
  #index = 0;
  #depth = 0;

  constructor(text: string) {
    if (text.length > MAX_LENGTH) throw new SyntaxError(`it is longer than the limit of ${MAX_LENGTH} characters`);
    this.#tokens = text.match(TOKEN) ?? [];
  }

  /** The next token, which is empty past the end. */
  peek(): string {
    return this.#tokens[this.#index] ?? '';
  }

  next(): string {
    if (this.peek() === '') throw this.unexpected();
    return this.#tokens[this.#index++]!;
  }

  accept(token: string): boolean {
    if (this.peek() !== token) return false;
    this.#index++;
    return true;
  }

  expect(token: string): void {
    if (!this.accept(token)) throw this.unexpected();
  }

  name(): string {
    if (!/^[A-Za-z_]/.test(this.peek())) throw this.unexpected();
    return this.next();
  }

  /** A list in parentheses, which may be empty. */
  arguments<Item>(item: () => Item): Item[] {
    this.expect('(');
    const items = this.peek() === ')' ? [] : [item()];
    while (this.accept(',')) items.push(item());
    this.expect(')');
    return items;
  }

  /** Parses something that may hold more of its own kind. */
  nested<Result>(parse: () => Result): Result {
    if (++this.#depth > MAX_DEPTH) throw new SyntaxError(`it nests deeper than the limit of ${MAX_DEPTH} levels`);
    const result = parse();
    this.#depth--;
    return result;
  }

  unexpected(): SyntaxError {
    return new SyntaxError(this.peek() === '' ? 'it ends early' : `${this.peek().slice(0, 40)} is not expected there`);
  }
}
