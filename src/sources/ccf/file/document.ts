// A connector file as text becomes a tree of values that remembers its lines.
import { parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import { exactNumber, type Key } from '../../../json/value.js';
import type { Scope } from '../../../schema/scope.js';
import { folded } from '../../../schema/spelling.js';
import type { Placeholders } from './placeholders.js';

const MAX_LENGTH = 5_000_000;
const MAX_DEPTH = 100;

export interface Document {
  value: unknown;
  scope: Scope;
}

/** Placeholders inside strings are left for later, when it is known which fields matter. */
export function readDocument(written: string, placeholders: Placeholders, scope: Scope): Document | undefined {
  if (written.length > MAX_LENGTH) return scope.error(`is longer than the limit of ${MAX_LENGTH} characters.`);
  const text = placeholders.fillBare(written.replace(/^\uFEFF/, ''));
  const lineAt = (offset: number): number => text.slice(0, offset).split('\n').length;
  if (depthOf(text) > MAX_DEPTH) return scope.error(`nests deeper than the limit of ${MAX_DEPTH} levels.`);

  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true });
  // A tab inside a string is not JSON, but its meaning is plain.
  const error = errors.find(({ error: code }) => printParseErrorCode(code) !== 'InvalidCharacter');
  if (error || !root) {
    const line = lineAt(error?.offset ?? 0);
    const what = error
      ? printParseErrorCode(error.error)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase()
      : 'it is empty';
    return scope.embedded(() => line).error(`is not valid JSON: ${what} in its line ${line}.`);
  }
  return { value: valueOf(root, text), scope: scope.embedded((path) => lineAt(nodeAt(root, path).offset)) };
}

function depthOf(text: string): number {
  let depth = 0;
  let deepest = 0;
  for (const [token] of text.matchAll(/"(?:[^"\\\n]|\\.)*"|[[\]{}]/g)) {
    if (token === '[' || token === '{') deepest = Math.max(deepest, ++depth);
    else if (token.length === 1) depth--;
  }
  return deepest;
}

function valueOf(node: Node, text: string): unknown {
  const children = node.children ?? [];
  if (node.type === 'array') return children.map((child) => valueOf(child, text));
  if (node.type === 'object')
    return Object.fromEntries(children.map((property) => property.children!.map((part) => valueOf(part, text))));
  return node.type === 'number' ? exactNumber(text.slice(node.offset, node.offset + node.length)) : node.value;
}

function nodeAt(node: Node, [key, ...rest]: Key[]): Node {
  if (key === undefined) return node;
  const named = (property: Node): boolean => folded(String(property.children?.[0]?.value)) === folded(String(key));
  const child = node.type === 'array' ? node.children?.[Number(key)] : node.children?.findLast(named)?.children?.[1];
  return child ? nodeAt(child, rest) : node;
}
