// A KQL query that is compiled once, and then turns each event into rows.
import type { JsonNode } from '../json/node.js';
import { Compiler, type Dialect } from './compiler.js';
import { readField } from './fields.js';
import { NOW, type Formula, type Frame } from './formula.js';
import { Plan } from './plan.js';
import { parseQuery } from './syntax/statements.js';
import { QueryError } from './syntax/tree.js';
import { Table } from './table.js';
import { Datetime } from './values/times.js';
import { emptyOf, fromNode, toJson, type Bag, type Type, type Value } from './values/value.js';

export const MAX_ROWS = 1_000_000;

export interface Column {
  name: string;
  type: Type;
}

/** The event's fields, by name. */
export type Fields = ReadonlyMap<string, JsonNode>;

export interface RunOptions {
  /** The value of `now()`, in epoch milliseconds. */
  now?: number;
  /** False lets all rows pass each `where`. */
  isFiltered?: boolean;
  /** Told of each declared column whose value does not convert. */
  onUnconverted?(column: string): void;
}

export class TooManyRows extends RangeError {
  constructor() {
    super(`it makes more than the limit of ${MAX_ROWS} rows from one event`);
  }
}

export class Query {
  /** Each begins with its place in the query. */
  readonly warnings: string[];
  readonly #plan: Plan;
  readonly #slotCount: number;
  /** Only the fields that the query comes to need are converted. */
  readonly #inputs = new Map<string, Formula>();
  readonly #outputs: { name: string; key: string; run: Formula['run'] }[];
  #event: { fields: Fields; options: RunOptions } = { fields: new Map(), options: {} };

  /**
   * Without `declared`, each field of an event is a dynamic column of `source`. Throws a `SyntaxError` whose message
   * begins with the place in the query.
   */
  constructor(text: string, declared?: Column[], dialect: Dialect = {}) {
    const compiler = new Compiler(dialect);
    const field = (name: string, type: Type = 'dynamic'): Formula => this.#input({ name, type }, compiler);
    const source = declared
      ? new Table(new Map(declared.map(({ name, type }) => [name, field(name, type)])))
      : new Table(new Map(), { field, isGone: () => false });
    try {
      this.#plan = new Plan(parseQuery(text), source, compiler);
    } catch (error) {
      throw error instanceof QueryError ? new SyntaxError(placed(error, text)) : error;
    }
    this.warnings = [...new Set(compiler.warnings.map((warning) => placed(warning, text)))];
    this.#slotCount = compiler.slotCount;
    this.#outputs = Array.from(this.#plan.result.columns, ([name, { run }]) => ({
      name,
      key: JSON.stringify(name),
      run,
    }));
  }

  /** Those of its rows that it names. */
  get columns(): Column[] {
    return Array.from(this.#plan.result.columns, ([name, { type }]) => ({ name, type }));
  }

  /** Nothing has narrowed its rows, so the event's other fields are columns too. */
  get isOpen(): boolean {
    return this.#plan.result.open !== undefined;
  }

  /** Throws if a row fails. */
  rows(fields: Fields, options: RunOptions = {}): Bag[] {
    const passed = this.#passed(fields).map(([name, node]): [string, Value] => [name, fromNode(node)]);
    return this.#run(fields, options, (frame) => {
      const row: Bag = new Map(passed);
      for (const { name, run } of this.#outputs) row.set(name, run(frame));
      return row;
    });
  }

  /** Like `rows`, each as a JSON object. A field that only passes through stays as it was written. */
  lines(fields: Fields, options: RunOptions = {}): string[] {
    const passed = this.#passed(fields).map(([name, node]) => `${JSON.stringify(name)}:${node.line.toString()}`);
    return this.#run(fields, options, (frame) => {
      const members = this.#outputs.map(({ key, run }) => `${key}:${toJson(run(frame))}`);
      return `{${passed.concat(members).join(',')}}`;
    });
  }

  #passed(fields: Fields): [string, JsonNode][] {
    const { open, columns } = this.#plan.result;
    return open ? [...fields].filter(([name]) => !columns.has(name) && !open.isGone(name)) : [];
  }

  #input({ name, type }: Column, compiler: Compiler): Formula {
    if (!this.#inputs.has(name)) {
      const slot = compiler.newSlot();
      const read = (): Value => {
        const value = readField(this.#event.fields.get(name), type);
        if (value === undefined) this.#event.options.onUnconverted?.(name);
        return value ?? emptyOf(type);
      };
      this.#inputs.set(name, {
        type,
        run: (frame) => (frame[slot] === undefined ? (frame[slot] = read()) : frame[slot]),
      });
    }
    return this.#inputs.get(name)!;
  }

  /** Each slot is written by one stage, so the rows of an expansion can use the same frame in turn. */
  #run<Row>(fields: Fields, options: RunOptions, rowOf: (frame: Frame) => Row): Row[] {
    const { stages } = this.#plan;
    const frame: Frame = Array<Value>(this.#slotCount);
    const rows: Row[] = [];
    const counts: number[] = [];
    const runFrom = (start: number): void => {
      for (let index = start; index < stages.length; index++) {
        const stage = stages[index]!;
        if (typeof stage === 'function') stage(frame);
        else if ('filter' in stage) {
          if (options.isFiltered !== false && stage.filter(frame) !== true) return;
        } else {
          const lists = stage.lists(frame);
          const length = lists.reduce((most, list) => Math.max(most, list.length), 0);
          if ((counts[index] = (counts[index] ?? 0) + length) > MAX_ROWS) throw new TooManyRows();
          for (let place = 0; place < length; place++) {
            stage.slots.forEach((slot, column) => (frame[slot] = lists[column]![place] ?? null));
            runFrom(index + 1);
          }
          return;
        }
      }
      rows.push(rowOf(frame));
    };
    this.#event = { fields, options };
    frame[NOW] = Datetime.fromUnix(options.now ?? Date.now());
    runFrom(0);
    return rows;
  }
}

function placed({ message, at }: QueryError, text: string): string {
  const lines = text.slice(0, at).split('\n');
  return `line ${lines.length}, column ${lines.at(-1)!.length + 1}: ${message}${/[.?]$/.test(message) ? '' : '.'}`;
}
