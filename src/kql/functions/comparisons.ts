// The operators that give a bool.
import { asCondition, derived, type Definition, type Formula, type Site } from '../formula.js';
import { order } from '../values/order.js';
import { isNumeric, toText, type Value } from '../values/value.js';
import { define } from './define.js';

type TextTest = (text: string, sought: string) => boolean;

/** A dynamic null that meets a string is empty text. */
function facing(formula: Formula, other: Formula, site: Site): Formula['run'] {
  if (other.type !== 'string') return formula.run;
  if (isNumeric(formula.type) && !site.isLenient) site.warn(`${site.name} compares a number with a string`);
  return formula.type === 'dynamic' ? (frame) => formula.run(frame) ?? '' : formula.run;
}

function comparison(holds: (sign: number) => boolean, isEquality = false): Definition {
  return (args, site) => {
    const [left, right] = [facing(args[0]!, args[1]!, site), facing(args[1]!, args[0]!, site)];
    return derived('bool', args, (frame) => {
      const a = left(frame);
      const b = right(frame);
      if (isEquality && typeof a === 'string' && typeof b === 'string') return holds(a === b ? 0 : 1);
      if (a === null && b === null) return site.isLenient && isEquality ? holds(0) : null;
      return isEquality || site.isLenient || (a !== null && b !== null) ? holds(order(a, b, site.casts)) : null;
    });
  };
}

/** `decisive` is the value that settles it, whatever the other is. */
function logical(decisive: boolean): Definition {
  return (args, site) => {
    const [left, right] = [asCondition(args[0]!, site).run, asCondition(args[1]!, site).run];
    return derived('bool', args, (frame) => {
      const a = left(frame);
      const b = a === decisive ? a : right(frame);
      return b === decisive || (a === !decisive && b === a) ? b : site.isLenient ? false : null;
    });
  };
}

function negated(definition: Definition): Definition {
  return (args, site) => {
    const { run } = definition(args, site);
    return derived('bool', args, (frame) => {
      const holds = run(frame);
      return holds === null ? null : !holds;
    });
  };
}

/** An array in the list stands for its elements. */
function listed(quantifier: 'some' | 'every', test: (value: Value, option: Value) => boolean): Definition {
  return define(['any', 'any...'], 'bool', (value, options) =>
    options.flat()[quantifier]((option) => test(value, option)),
  );
}

const isInTerm = (char = ''): boolean => /[A-Za-z\d]/.test(char);

/** A term is a longest run of ASCII letters and digits. */
function term({ starts, ends }: { starts: boolean; ends: boolean }): TextTest {
  return (text, sought) => {
    if (sought === '') return true;
    const [mustStart, mustEnd] = [starts && isInTerm(sought[0]), ends && isInTerm(sought.at(-1))];
    for (let at = text.indexOf(sought); at >= 0; at = text.indexOf(sought, at + 1)) {
      if (!(mustStart && isInTerm(text[at - 1])) && !(mustEnd && isInTerm(text[at + sought.length]))) return true;
    }
    return false;
  };
}

const has = term({ starts: true, ends: true });
const TEXT_TESTS: Record<string, TextTest> = {
  contains: (text, sought) => text.includes(sought),
  startswith: (text, sought) => text.startsWith(sought),
  endswith: (text, sought) => text.endsWith(sought),
  has,
  hasprefix: term({ starts: true, ends: false }),
  hassuffix: term({ starts: false, ends: true }),
};

const lower = (value: Value): string => toText(value).toLowerCase();
const caseless = (test: TextTest): Definition => define(['any', 'any'], 'bool', (a, b) => test(lower(a), lower(b)));
const sameLetters = caseless((a, b) => a === b);
const unequal = comparison((sign) => sign !== 0, true);

const NEGATABLE: Record<string, Definition> = {
  in: listed('some', (value, option) => order(value ?? '', option) === 0),
  'in~': listed('some', (value, option) => lower(value) === lower(option)),
  between: define(['any', 'any', 'any'], 'bool', (value, low, high) =>
    [value, low, high].includes(null) ? null : order(value, low) >= 0 && order(value, high) <= 0,
  ),
  ...Object.fromEntries(
    Object.entries(TEXT_TESTS).flatMap(([name, test]) => [
      [name, caseless(test)],
      [`${name}_cs`, define(['string', 'string'], 'bool', test)],
    ]),
  ),
};

export const COMPARISONS: Record<string, Definition> = {
  or: logical(true),
  and: logical(false),
  '==': comparison((sign) => sign === 0, true),
  '!=': unequal,
  '<>': unequal,
  '<': comparison((sign) => sign < 0),
  '<=': comparison((sign) => sign <= 0),
  '>': comparison((sign) => sign > 0),
  '>=': comparison((sign) => sign >= 0),
  '=~': sameLetters,
  '!~': negated(sameLetters),
  matches: define(['string', 'pattern'], 'bool', (text, pattern) => pattern.test(text)),
  has_any: listed('some', (value, option) => has(lower(value), lower(option))),
  has_all: listed('every', (value, option) => has(lower(value), lower(option))),
  ...NEGATABLE,
  ...Object.fromEntries(Object.entries(NEGATABLE).map(([name, definition]) => [`!${name}`, negated(definition)])),
};
