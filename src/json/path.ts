import { Failure, messageOf } from '../model/failure.js';
import { fieldOf, type Field } from './field.js';
import { compileFilter } from './filter.js';
import type { JsonNode } from './node.js';
import { withTimeLimit } from './time-limit.js';

type Step =
  | { keys: string[] }
  | { indexes: number[] }
  | { slice: [start?: number, end?: number, step?: number] }
  | { filter: (node: JsonNode) => boolean }
  | 'children'
  | 'descendants';

const MAX_LENGTH = 2000;
/** Each step after a `..` may visit every value once more. */
const MOST_STEPS_WITH_DESCENDANTS = 16;
/** What a path may find beyond its document's own size, where its matches repeat or lie inside each other. */
const MOST_EXTRA = { values: 1_000_000, bytes: 32 * 1024 * 1024 };

const QUOTED = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;

/** Each spelling of a step. Published files leave out `$`, put a dot before a bracket, and use any character in a name. */
const SPELLINGS: [RegExp, (match: string[]) => Step][] = [
  [/^\.(?=\.)/, () => 'descendants'],
  [/^\.?(?:\*|\[\s*\*\s*\])/, () => 'children'],
  [/^\.?\[\s*(-?\d+(?:\s*,\s*-?\d+)*)\s*\]/, ([, list = '']) => ({ indexes: list.split(',').map(Number) })],
  [
    /^\.?\[\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*([1-9]\d*)?\s*)?\]/,
    ([, start, end, step]) => ({ slice: [bound(start), bound(end), bound(step)] }),
  ],
  [
    new RegExp(String.raw`^\.?\[\s*((?:${QUOTED})(?:\s*,\s*(?:${QUOTED}))*)\s*\]`),
    ([, list = '']) => ({ keys: unquoted(list) }),
  ],
  [
    new RegExp(String.raw`^\.?\[\s*\?\s*\(((?:${QUOTED}|[^'"])*?)\)\s*\]`),
    ([, filter = '']) => ({ filter: compileFilter(filter) }),
  ],
  [/^\.?\[([^[\]'"?():,]+)\]/, ([, key = '']) => ({ keys: [key.trim()] })],
  [/^\.([^.[\]]+)/, ([, key = '']) => ({ keys: [key] })],
];

/** A JSONPath that is followed over the bytes, so that what it finds is exactly what the API sent. */
export class JsonPath {
  readonly #steps: Step[] = [];
  /** Most paths name a plain field, which is found several times as fast without parsing the event. */
  readonly field?: Field;
  /** Its matches may repeat, or lie inside each other. */
  readonly #mayOverlap: boolean;
  /** Its time is in proportion to the document's size, so it needs no limit. */
  readonly isLinear: boolean;

  /** Throws a `SyntaxError` that names the part it cannot read. */
  constructor(readonly text: string) {
    if (text.length > MAX_LENGTH) throw new SyntaxError(`a JSONPath may have at most ${MAX_LENGTH} characters`);
    let rest = text.trim().replace(/^\$(?=$|[.[])/, '');
    if (/^[^.[]/.test(rest)) rest = `.${rest}`;
    while (rest !== '' && rest !== '.') {
      const spelling = SPELLINGS.find(([pattern]) => pattern.test(rest));
      const match = spelling?.[0].exec(rest);
      if (!spelling || !match) throw new SyntaxError(`"${text}" is not a JSONPath: it cannot be read from "${rest}"`);
      try {
        this.#steps.push(spelling[1](match));
      } catch (error) {
        throw new SyntaxError(`"${text}" is not a JSONPath: ${messageOf(error)}`);
      }
      rest = rest.slice(match[0].length);
    }
    this.field = this.location && fieldOf(this.location);
    const descents = this.#steps.filter((step) => step === 'descendants').length;
    const hasUnion = this.#steps.some((step) => choicesOf(step).length > 1);
    const hasFilter = this.#steps.some((step) => typeof step === 'object' && 'filter' in step);
    this.#mayOverlap = descents > 0 || hasUnion;
    this.isLinear = !hasUnion && !hasFilter && descents <= (this.#steps.length > MOST_STEPS_WITH_DESCENDANTS ? 0 : 1);
  }

  /** The keys and indexes that lead to the one place that this path names, if it names exactly one. */
  get location(): (string | number)[] | undefined {
    const choices = this.#steps.map(choicesOf);
    return choices.every((choice) => choice.length === 1) ? choices.flat() : undefined;
  }

  /** Everything that the path finds in a value, or in each value of a JSON-lines text. */
  all(from: JsonNode | JsonNode[]): JsonNode[] {
    return this.#follow(this.#steps, Array.isArray(from) ? from : [from]);
  }

  #follow(steps: Step[], from: JsonNode[]): JsonNode[] {
    const walk = (): JsonNode[] => (this.#mayOverlap ? this.#walkCounting(steps, from) : walkApart(steps, from));
    return this.isLinear ? walk() : withTimeLimit(`The JSONPath "${this.text}"`, walk);
  }

  /** Such matches could fill the memory well within the time limit. */
  #walkCounting(steps: Step[], nodes: JsonNode[]): JsonNode[] {
    const size = sizeOf(nodes);
    for (const step of steps) {
      const found: JsonNode[] = [];
      for (const node of nodes) {
        for (const match of follow(step, node)) found.push(match);
        if (found.length > size + MOST_EXTRA.values) throw this.#findsTooMuch();
      }
      nodes = found;
    }
    if (sizeOf(nodes) > 2 * size + MOST_EXTRA.bytes) throw this.#findsTooMuch();
    return nodes;
  }

  #findsTooMuch(): Failure {
    const message = `The JSONPath "${this.text}" finds the same values too many times over. Write a path with fewer ".." and lists of keys.`;
    return new Failure(message, { kind: 'config', summary: 'a JSONPath finds too much' });
  }

  /** Like `all`. Where the path ends in `[*]`, as many do, the matches come some at a time. */
  *inRuns(from: JsonNode[]): Generator<JsonNode[]> {
    if (this.#steps.at(-1) !== 'children') yield this.all(from);
    else for (const node of this.#follow(this.#steps.slice(0, -1), from)) yield* node.childrenInRuns();
  }

  /** The last match that is not null: of several cursors, the newest. */
  last(from: JsonNode | JsonNode[]): JsonNode | undefined {
    return this.all(from).findLast((node) => node.type !== 'null');
  }

  toJSON(): string {
    return this.text;
  }
}

function choicesOf(step: Step): (string | number)[] {
  if (typeof step === 'string') return [];
  return 'keys' in step ? step.keys : 'indexes' in step ? step.indexes : [];
}

function sizeOf(nodes: JsonNode[]): number {
  return nodes.reduce((sum, { size }) => sum + size, 0);
}

function walkApart(steps: Step[], nodes: JsonNode[]): JsonNode[] {
  for (const step of steps) {
    nodes = nodes.length === 1 ? follow(step, nodes[0]!) : nodes.flatMap((node) => follow(step, node));
  }
  return nodes;
}

/** The node and all that is inside it, in the order of the text. It does not recurse, as a text may nest deeply. */
function descendantsOf(node: JsonNode): JsonNode[] {
  const all: JsonNode[] = [];
  for (let waiting = [node], next; (next = waiting.pop());) {
    all.push(next);
    for (const child of next.children().reverse()) waiting.push(child);
  }
  return all;
}

function follow(step: Step, node: JsonNode): JsonNode[] {
  if (step === 'children') return node.children();
  if (step === 'descendants') return descendantsOf(node);
  if ('filter' in step) return node.children().filter(step.filter);
  if ('keys' in step) return step.keys.map((key) => member(node, key)).filter((found) => found !== undefined);
  const elements = node.type === 'array' ? node.children() : [];
  if ('indexes' in step) return step.indexes.flatMap((index) => elements.at(index) ?? []);
  const [start, end, stride = 1] = step.slice;
  return elements.slice(start, end).filter((_, index) => index % stride === 0);
}

function member(node: JsonNode, key: string): JsonNode | undefined {
  return node.type === 'array' && /^\d+$/.test(key) ? node.children()[Number(key)] : node.get(key);
}

function bound(digits: string | undefined): number | undefined {
  return digits === undefined ? undefined : Number(digits);
}

function unquoted(list: string): string[] {
  return [...list.matchAll(new RegExp(QUOTED, 'g'))].map(([key]) => key.slice(1, -1).replace(/\\(.)/g, '$1'));
}
