// A YAML file becomes plain values, and a scope that finds their lines.
import { isAbsolute, join } from 'node:path';
import {
  CST,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  parseDocument,
  stringify,
  visit,
  type Document,
  type Node,
} from 'yaml';
import { exactNumber, type Key } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import { Scope, type Location } from '../schema/scope.js';
import { folded } from '../schema/spelling.js';
import { readText } from '../schema/text-file.js';
import { EXACT_NUMBERS } from '../schema/yaml-numbers.js';

/** The parser takes about a kilobyte of memory for each. */
const MAX_VALUES = 250_000;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i;

/** A path as a file in `folder` writes it. */
export function pathFrom(folder: string, path: string): string {
  return isAbsolute(path) ? path : join(folder, path);
}

/** `value` is absent when the file is not YAML; the scope then holds the problems. */
export function readYaml(file: string): { value?: unknown; scope: Scope } {
  return parseYaml(readText(file), file);
}

/** `file` names the text in its problems. */
export function parseYaml(written: string, file: string): { value?: unknown; scope: Scope } {
  const lineCounter = new LineCounter();
  const text = written.replaceAll(/\r\n?/g, '\n');
  const refused = (line: number, message: string): { scope: Scope } => {
    const scope = Scope.root(() => ({ file, line }));
    scope.error(message);
    return { scope };
  };
  if (hasTooManyValues(text)) {
    const limit = `the limit of ${MAX_VALUES.toLocaleString('en-US')} keys and values`;
    return refused(1, `This file has more than ${limit}. Write a long list as one text, with commas.`);
  }
  // The library's own check for repeated keys compares each with all the others.
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false });
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const scope = Scope.root((path): Location => {
    const { node, offset } = find(document, path);
    return { file, line: lineAt(offset), isBlock: isScalar(node) && node.type === 'BLOCK_LITERAL' };
  });
  // The errors after the first mostly follow from it.
  const [broken] = document.errors;
  if (broken) return refused(lineAt(broken.pos[0]), `This is not valid YAML: ${broken.message.replace(/\.$/, '')}.`);
  const flaw = flawIn(document);
  if (flaw) return refused(lineAt(flaw.node.range?.[0]), flaw.message);
  keepDigits(document);
  try {
    return { value: document.toJS({ maxAliasCount: 10_000 }) ?? {}, scope };
  } catch (error) {
    return { value: scope.error(`This is not valid YAML: ${messageOf(error)}.`), scope };
  }
}

function hasTooManyValues(text: string): boolean {
  if (text.length < MAX_VALUES) return false;
  let count = 0;
  for (const token of new Lexer().lex(text)) {
    if ((token === CST.SCALAR || /^["'*[{]/.test(token) || token === '-') && ++count > MAX_VALUES) return true;
  }
  return false;
}

/** A key that is there twice, or an alias that holds itself. */
function flawIn(document: Document): { node: Node; message: string } | undefined {
  const anchored = new Map<string, unknown>();
  let found: { node: Node; message: string } | undefined;
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchored.set(node.anchor, node);
      const keys = new Set<unknown>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key)) continue;
        if (keys.has(key.value)) found ??= { node: key, message: 'This is not valid YAML: Map keys must be unique.' };
        keys.add(key.value);
      }
    },
    Alias(_, node, ancestors) {
      const message = `The alias *${node.source} stands inside what it names, so it would never end. Move it out of &${node.source}.`;
      if (ancestors.some((ancestor) => ancestor === anchored.get(node.source))) found ??= { node, message };
    },
  });
  return found;
}

/** An account id such as 007 or 9007199254740993 is sent as text, and must stay as it was typed. */
function keepDigits(document: Document): void {
  visit(document, {
    Scalar(key, node) {
      if (key === 'key' || typeof node.value !== 'number' || node.source === undefined) return;
      node.value = JSON_NUMBER.test(node.source) ? exactNumber(node.source) : node.source;
    },
  });
}

function find(document: Document, path: Key[]): { node: unknown; offset?: number } {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    // A bare list is the list of devices.
    if (isSeq(node) && node === document.contents && key === 'devices') continue;
    const pair = isMap(node) ? node.items.find((item) => folded(String(item.key)) === folded(String(key))) : undefined;
    const start: unknown = pair?.key ?? (isSeq(node) ? node.items[Number(key)] : undefined);
    if (!isNode(start)) return { node: undefined, offset };
    offset = (start as Node).range?.[0];
    node = pair ? pair.value : start;
  }
  return { node, offset };
}

export function printYaml(value: unknown): string {
  return stringify(value, { customTags: [EXACT_NUMBERS], lineWidth: 0 }).trimEnd();
}
