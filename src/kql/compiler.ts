// Gives each expression its type, and turns it into a closure.
import { messageOf } from '../model/failure.js';
import { nearest } from '../schema/spelling.js';
import { constant, converted, derived, NOW, slotted, viewed } from './formula.js';
import type { Definition, Formula, Frame, Site } from './formula.js';
import { FUNCTIONS, OPERATORS } from './functions/index.js';
import { QueryError, type Expression, type Let } from './syntax/tree.js';
import { Table } from './table.js';
import { CASTS, type Casts } from './values/casts.js';
import { memberOf, toText, viewOfMember } from './values/value.js';

/** Counted after each declared function has been written out where it is called. */
const MAX_NODES = 200_000;
const MAX_DEPTH = 600;

/** How a kind of query departs from Kusto. */
export interface Dialect {
  casts?: Partial<Casts>;
  functions?: Record<string, Definition>;
  /** Types are not checked, a name that is not known is null, and a condition is never null. */
  isLenient?: boolean;
}

/** The names that `let` and a function's parameters have bound, the latest first. */
export interface Binding {
  name: string;
  meaning: Formula | Let;
  outer?: Binding;
}

export interface Names {
  table: Table;
  bindings?: Binding;
}

type Call = Extract<Expression, { kind: 'call' }>;

export const NO_COLUMNS = new Table(new Map());

export function boundTo(name: string, bindings?: Binding): Binding | undefined {
  while (bindings && bindings.name !== name) bindings = bindings.outer;
  return bindings;
}

export function suggestion(name: string, known: Iterable<string>): string {
  const meant = nearest(name, [...known]);
  return meant === undefined ? '' : `. Did you mean "${meant}"?`;
}

export class Compiler {
  readonly warnings: QueryError[] = [];
  readonly casts: Casts;
  readonly isLenient: boolean;
  readonly #functions: Record<string, Definition>;
  #slots = NOW + 1;
  #nodes = 0;
  #depth = 0;

  constructor(
    { casts, functions, isLenient = false }: Dialect,
    private readonly isTyped: boolean,
  ) {
    this.casts = { ...CASTS, ...casts };
    this.isLenient = isLenient;
    this.#functions = { ...FUNCTIONS, ...functions };
  }

  get slotCount(): number {
    return this.#slots;
  }

  newSlot(): number {
    return this.#slots++;
  }

  /** Reads what a step, added to `steps`, has worked out once. */
  stored(formula: Formula, steps: ((frame: Frame) => void)[]): Formula {
    if (formula.isConstant || formula.view) return formula;
    const [slot, { run }] = [this.newSlot(), formula];
    steps.push((frame) => (frame[slot] = run(frame)));
    return slotted(formula.type, slot);
  }

  bind(lets: Let[], { table, bindings }: Names, steps: ((frame: Frame) => void)[]): Binding | undefined {
    return lets.reduce<Binding | undefined>((outer, each) => {
      const meaning =
        each.kind === 'scalar' ? this.stored(this.compile(each.value, { table, bindings: outer }), steps) : each;
      return { name: each.name, meaning, outer };
    }, bindings);
  }

  /** Whatever `work` throws becomes an error at that place. */
  at<Result>(at: number, work: () => Result): Result {
    if (++this.#nodes > MAX_NODES) throw new QueryError(`it has more than the limit of ${MAX_NODES} operations`, at);
    if (++this.#depth > MAX_DEPTH) throw new QueryError(`it chains more than the limit of ${MAX_DEPTH} operations`, at);
    try {
      return work();
    } catch (error) {
      throw error instanceof QueryError ? error : new QueryError(messageOf(error), at);
    } finally {
      this.#depth--;
    }
  }

  compile(node: Expression, names: Names): Formula {
    return this.at(node.at, () => {
      switch (node.kind) {
        case 'literal':
          return constant(node.type, node.value);
        case 'name':
          return this.#named(node.name, names);
        case 'member':
          return this.#member(this.compile(node.of, names), this.compile(node.key, names));
        case 'call':
          return this.#call(node, names);
        default: {
          const operands = node.operands.map((operand) => this.compile(operand, names));
          return OPERATORS[node.operator]!(operands, this.#site(node.operator, node.at));
        }
      }
    });
  }

  #site(name: string, at: number): Site {
    const warn = (message: string): void => void this.warnings.push(new QueryError(message, at));
    return { name, casts: this.casts, isLenient: this.isLenient, isTyped: this.isTyped, warn };
  }

  #named(name: string, { table, bindings }: Names): Formula {
    const meaning = table.columns.get(name) ?? boundTo(name, bindings)?.meaning ?? table.get(name);
    if (meaning && 'run' in meaning) return meaning;
    if (meaning) throw new Error(`"${name}" is a ${meaning.kind === 'tabular' ? 'table' : 'function'}, not a value`);
    if (this.isLenient || name === 'null') return constant('dynamic', null);
    throw new Error(`the column "${name}" is not known here${suggestion(name, table.columns.keys())}`);
  }

  #member(of: Formula, key: Formula): Formula {
    if (of.type !== 'dynamic' && !this.isLenient)
      throw new Error(`a value of type ${of.type} has no members. Declare it as dynamic, or use parse_json()`);
    const { view } = of;
    if (view && key.isConstant) {
      const name = key.run([]);
      return viewed((frame) => viewOfMember(view(frame), name));
    }
    return derived('dynamic', [of, key], (frame) => memberOf(of.run(frame), key.run(frame)));
  }

  #call(call: Call, names: Names): Formula {
    const { name, at } = call;
    const args = call.args.map((arg) => this.compile(arg, names));
    const { meaning, outer } = boundTo(name, names.bindings) ?? {};
    if (meaning && 'body' in meaning) return this.#inlined(meaning, args, outer);
    if (/^column_?ifexists$/.test(name)) return columnIfExists(args, names.table);
    if (Object.hasOwn(this.#functions, name)) return this.#functions[name]!(args, this.#site(name, at));
    throw new Error(`the function ${name}() is not supported${suggestion(name, Object.keys(this.#functions))}`);
  }

  #inlined(declared: Extract<Let, { kind: 'function' }>, args: Formula[], bindings?: Binding): Formula {
    const { parameters, lets, body } = declared;
    const steps: ((frame: Frame) => void)[] = [];
    if (args.length > parameters.length) throw new Error(`${declared.name}() is given too many arguments`);
    for (const [index, { name, type, fallback }] of parameters.entries()) {
      const arg = args[index] ?? (fallback && this.compile(fallback, { table: NO_COLUMNS }));
      if (!arg) throw new Error(`${declared.name}() is given no value for ${name}`);
      bindings = { name, meaning: this.stored(converted(arg, type, this.casts), steps), outer: bindings };
    }
    const table = NO_COLUMNS;
    const result = this.compile(body, { table, bindings: this.bind(lets, { table, bindings }, steps) });
    if (result.isConstant) return result;
    const run: Formula['run'] = (frame) => {
      for (const step of steps) step(frame);
      return result.run(frame);
    };
    return { type: result.type, run };
  }
}

function columnIfExists([name, fallback, extra]: Formula[], table: Table): Formula {
  if (!name?.isConstant || !fallback || extra)
    throw new Error("columnifexists() takes a column's name in quotes, and the value for when there is none");
  const wanted = toText(name.run([]));
  const column = table.get(wanted);
  if (!column || (table.columns.has(wanted) && column.type !== 'dynamic') || !table.open) return column ?? fallback;
  return { type: 'dynamic', run: (frame) => column.run(frame) ?? fallback.run(frame) };
}
