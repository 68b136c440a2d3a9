// Gives the fields of a connector their values. Each value is escaped for the place where it lands.
import { isObject, textOf, type Key } from '../../../json/value.js';
import { messageOf } from '../../../model/failure.js';
import { Scope } from '../../../schema/scope.js';
import { escapeInTemplate, escapeInUrl, normalizeTemplate } from '../blocks/template.js';
import { Evaluation } from './arm/evaluate.js';
import type { ArmFunction } from './arm/functions.js';
import { isExpression, parseExpression } from './arm/parse.js';
import type { Escape, Placeholders } from './placeholders.js';

const TEMPLATE_KEY = /template\s*$/i;
const URL_KEY = /(endpoint|ur[li])\s*$/i;
/** Spellings of a placeholder that published files slip into. */
const MISSPELLED_PLACEHOLDER = /\[\[?parameters\('([\w.-]+)'\)\]\]?|^\{\{([\w.-]+)\}\}\[0\]$/g;
const MAX_VARIABLE_DEPTH = 8;
/** Parsing a character takes about as long as copying this many. */
const PARSE_COST = 10;

export function resolve(value: unknown, placeholders: Placeholders, scope: Scope, key: Key = ''): unknown {
  if (Array.isArray(value)) {
    return value.flatMap((item: unknown, index) => {
      const list = typeof item === 'string' ? placeholders.list(item, scope.at(index)) : undefined;
      return list ?? [resolve(item, placeholders, scope.at(index))];
    });
  }
  if (isObject(value)) {
    const isFreeMap = /parameters\s*$|template\s*$|attributes\s*$/i.test(String(key));
    const entries = Object.entries(value).flatMap(([name, item]) => {
      const resolved = resolve(
        item,
        placeholders,
        scope.at(name),
        isFreeMap && typeof item === 'string' ? '' : isFreeMap ? key : name,
      );
      // An expression that gives null leaves its field out.
      return resolved === null && item !== null ? [] : [[resolveText(name, placeholders, scope, ''), resolved]];
    });
    return Object.fromEntries(entries);
  }
  return typeof value === 'string' ? resolveText(value, placeholders, scope, String(key)) : value;
}

/** As text, for a field that may not matter, so that a placeholder without a value is no error. */
export function quietly(value: unknown, placeholders: Placeholders): string {
  return textOf(resolve(value ?? '', placeholders, Scope.root()) ?? '').trim();
}

function resolveText(written: string, placeholders: Placeholders, scope: Scope, key: string): unknown {
  const isTemplate = TEMPLATE_KEY.test(key);
  const escape = isTemplate ? escapeInTemplate : URL_KEY.test(key) ? escapeInUrl : undefined;
  const prepare = isTemplate ? normalizeTemplate : undefined;
  if (isExpression(written)) return evaluate(written, placeholders, scope, { escape, prepare });

  const text = written.replace(MISSPELLED_PLACEHOLDER, '{{$1$2}}');
  const list = placeholders.list(text, scope);
  if (!list) return placeholders.fill(prepare?.(text) ?? text, scope, escape);
  if (list.length > 1)
    scope.error(`holds ${text} outside an array, where its ${list.length} values do not form valid JSON.`);
  return list[0] ?? '';
}

interface EvaluateOptions {
  escape?: Escape;
  /** Changes a text result before the inputs are put in. */
  prepare?: (text: string) => string;
  functions?: Record<string, ArmFunction>;
  depth?: number;
}

/** The value of an ARM expression. One that cannot be had is reported, and gives an empty text. */
export function evaluate(
  expression: string,
  placeholders: Placeholders,
  scope: Scope,
  options: EvaluateOptions = {},
): unknown {
  const { escape, prepare, functions, depth = 0 } = options;
  const wanted: string[] = [];
  const valueOf = (name: string): unknown => {
    wanted.push(name);
    const value = placeholders.valueOf(name) ?? '';
    if (!placeholders.isDefault(name) || typeof value !== 'string' || !isExpression(value)) return value;
    placeholders.spend(0);
    if (depth === MAX_VARIABLE_DEPTH) throw new Error(`the variable "${name}" refers to itself`);
    return evaluate(value, placeholders, scope, { functions, depth: depth + 1 });
  };
  const evaluation = new Evaluation(
    {
      valueOf,
      isList: (name) => placeholders.isList(name),
      spend: (characters) => placeholders.spend(characters),
      fill: (text, mark) => placeholders.fill(text, scope, mark),
    },
    functions,
  );
  try {
    placeholders.spend(PARSE_COST * expression.length);
    const value = evaluation.of(parseExpression(expression));
    placeholders.require(wanted, scope);
    return evaluation.revealed(prepare && typeof value === 'string' ? prepare(value) : value, escape);
  } catch (error) {
    placeholders.require(wanted, scope);
    scope.error(`is an ARM expression that cannot be evaluated: ${messageOf(error)}.`);
    scope.mute();
    return '';
  }
}
