import { QueryError } from './tree.js';

const MAX_LENGTH = 262_144;
const MAX_DEPTH = 64;

/** Tried in this order. A `typed` token is a literal such as `datetime(2026-01-01)`, whose inside follows no grammar. */
const KINDS = {
  space: /\s+|\/\/.*/y,
  string: /```[^]*?```|[hH]?(?:@"(?:[^"]|"")*"|@'(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/y,
  typed: /(?:datetime|date|timespan|time|guid|int|long|real|double|decimal|bool|boolean)\s*\([^()]*\)/y,
  number:
    /0x[\da-f]+\b|\d+(?:\.(?!\.)\d*)?(?:e[+-]?\d+)?(?:[dhms]|ms|(?:day|hour|hr|minute|tick)s?|min|(?:milli|micro)?sec(?:onds?)?|millis?|micros?)?(?!\w)/iy,
  symbol:
    /(?:project|mv|parse)-(?:away|rename|keep|reorder|expand|apply|where|kv)\b|!?in~|![a-z_]+|[=!<>]=|[=!]~|<>|\.\./y,
  name: /[\p{L}\d_$][\p{L}\p{N}_]*/uy,
  other: /[^]/uy,
};

const PATTERNS = Object.entries(KINDS);

export interface Token {
  kind: keyof typeof KINDS | 'end';
  text: string;
  at: number;
}

function tokenAt(query: string, at: number): Token {
  for (const [kind, pattern] of PATTERNS) {
    pattern.lastIndex = at;
    const text = pattern.exec(query)?.[0];
    if (text) return { kind: kind as Token['kind'], text, at };
  }
  return { kind: 'end', text: '', at };
}

export class Tokens {
  readonly #tokens: Token[] = [];
  #index = 0;
  #depth = 0;

  constructor(query: string) {
    if (query.length > MAX_LENGTH) throw new QueryError(`it is longer than the limit of ${MAX_LENGTH} characters`, 0);
    for (let at = 0; this.#tokens.at(-1)?.kind !== 'end';) {
      const token = tokenAt(query, at);
      if (token.text === '"' || token.text === "'") throw new QueryError('this quote is never closed', at);
      if (token.kind !== 'space') this.#tokens.push(token);
      at += token.text.length;
    }
  }

  peek(ahead = 0): Token {
    return this.#tokens[this.#index + ahead] ?? this.#tokens.at(-1)!;
  }

  is(text: string, ahead = 0): boolean {
    return this.peek(ahead).text === text;
  }

  next(kind?: Token['kind']): Token {
    const token = this.peek();
    if (token.kind === 'end' || token.kind !== (kind ?? token.kind)) throw this.unexpected(kind && `a ${kind}`);
    this.#index++;
    return token;
  }

  accept(text: string): boolean {
    if (!this.is(text)) return false;
    this.#index++;
    return true;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.unexpected(text ? `"${text}"` : undefined);
  }

  /** Items with commas between them. */
  list<Item>(item: () => Item): Item[] {
    const items = [item()];
    while (this.accept(',')) items.push(item());
    return items;
  }

  /** A list between brackets, which may be empty and may end in a comma. */
  enclosed<Item>([open, close]: '()' | '[]' | '{}', item: () => Item): Item[] {
    const items: Item[] = [];
    this.expect(open!);
    while (!this.is(close!)) {
      items.push(this.nested(item));
      if (!this.accept(',')) break;
    }
    this.expect(close!);
    return items;
  }

  /** Parses something that may hold more of its own kind. */
  nested<Result>(parse: () => Result): Result {
    if (++this.#depth > MAX_DEPTH)
      throw new QueryError(`it nests deeper than the limit of ${MAX_DEPTH} levels`, this.peek().at);
    const result = parse();
    this.#depth--;
    return result;
  }

  unexpected(wanted?: string): QueryError {
    const { kind, text, at } = this.peek();
    const found = kind === 'end' ? 'it ends early' : `${text.slice(0, 40)} is not expected there`;
    return new QueryError(wanted ? `${found}: ${wanted} should follow` : found, at);
  }
}
