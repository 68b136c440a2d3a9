// An ARM expression as tokens, with limits on its length and its nesting.

const MAX_LENGTH = 24_576;
const MAX_DEPTH = 64;

export class Tokens {
  readonly #tokens: string[];
  #index = 0;
  #depth = 0;

  /** `pattern` is global, and must match any character that is not space. */
  constructor(text: string, pattern: RegExp) {
    if (text.length > MAX_LENGTH) throw new SyntaxError(`it is longer than the limit of ${MAX_LENGTH} characters`);
    this.#tokens = text.match(pattern) ?? [];
  }

  /** The next token, or one further on; empty past the end. */
  peek(ahead = 0): string {
    return this.#tokens[this.#index + ahead] ?? '';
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
    if (this.peek() !== token) throw this.unexpected();
    this.#index++;
  }

  name(): string {
    if (!/^[A-Za-z_]/.test(this.peek())) throw this.unexpected();
    return this.next();
  }

  /** Items with commas between them. */
  list<Item>(item: () => Item): Item[] {
    const items = [item()];
    while (this.accept(',')) items.push(item());
    return items;
  }

  /** A list in parentheses, which may be empty. */
  arguments<Item>(item: () => Item): Item[] {
    this.expect('(');
    const items = this.peek() === ')' ? [] : this.list(item);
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
