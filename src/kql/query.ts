// A KQL query that is compiled once, and then turns each event into rows.
import { quoted, type ByteText } from '../json/byte-text.js';
import { isTooSlow, withTimeLimit } from '../json/time-limit.js';
import type { JsonView } from '../json/view.js';
import { messageOf } from '../model/failure.js';
import { SECOND } from '../model/window.js';
import { Compiler, type Dialect } from './compiler.js';
import { readField } from './fields.js';
import { NOW, type Formula, type Frame } from './formula.js';
import { Plan } from './plan.js';
import { parseQuery } from './syntax/statements.js';
import { QueryError } from './syntax/tree.js';
import { Table } from './table.js';
import { Datetime } from './values/times.js';
import { emptyOf, fromView, toJsonBytes, type Bag, type Type, type Value } from './values/value.js';

const MAX_ROWS = 1_000_000;
/** Compiling works out constants and builds patterns, and a worker does it on its main thread. */
const COMPILE_LIMIT_MS = 3 * SECOND;

export interface Column {
  name: string;
  type: Type;
}

export interface RunOptions {
  /** The value of `now()`, in epoch milliseconds. */
  now?: number;
  /** False lets all rows pass each `where`. */
  isFiltered?: boolean;
  /** Told of each declared column that is read, and whose value does not convert. */
  onUnconverted?(column: Column): void;
}

export class TooManyRows extends RangeError {
  constructor() {
    super(`it makes more than the limit of ${MAX_ROWS} rows from one event`);
  }
}

interface Output {
  name: string;
  /** What comes before its value in a row. */
  lead: ByteText;
  formula: Formula;
}

export class Query {
  /** Each begins with its place in the query. */
  readonly warnings: string[];
  readonly #plan: Plan;
  readonly #slotCount: number;
  /** Only the fields that the query comes to need are converted. */
  readonly #inputs = new Map<string, Formula>();
  readonly #outputs: Output[];
  // Those of the event that is being read.
  #event?: JsonView;
  #options: RunOptions = {};
  #rowCounts: number[] = [];

  /**
   * Without `declared`, each field of an event is a dynamic column of `source`. Throws a `SyntaxError` whose message
   * begins with the place in the query.
   */
  constructor(text: string, declared?: Column[], dialect: Dialect = {}) {
    const compiler = new Compiler(dialect, declared !== undefined);
    const field = (name: string, type: Type = 'dynamic'): Formula => this.#input({ name, type }, compiler);
    const source = declared
      ? new Table(new Map(declared.map(({ name, type }) => [name, field(name, type)])))
      : new Table(new Map(), { field, isGone: () => false });
    try {
      const plan = (): Plan => new Plan(parseQuery(text), source, compiler);
      this.#plan = withTimeLimit('compiling it', plan, COMPILE_LIMIT_MS);
    } catch (error) {
      if (isTooSlow(error)) throw new SyntaxError(placed(new QueryError(messageOf(error), 0), text));
      throw error instanceof QueryError ? new SyntaxError(placed(error, text)) : error;
    }
    this.warnings = [...new Set(compiler.warnings.map((warning) => placed(warning, text)))];
    this.#slotCount = compiler.slotCount;
    this.#outputs = Array.from(this.#plan.result.columns, ([name, formula], index) => ({
      name,
      lead: `${index > 0 ? ',' : ''}${quoted(name)}:`,
      formula,
    }));
  }

  /** Those of its rows that it names. */
  get columns(): Column[] {
    return this.#outputs.map(({ name, formula: { type } }) => ({ name, type }));
  }

  /** Nothing has narrowed its rows, so the event's other fields are columns too. */
  get isOpen(): boolean {
    return this.#plan.result.open !== undefined;
  }

  /** It may make several rows from one event. */
  get isExpanding(): boolean {
    return this.#plan.stages.some((stage) => 'lists' in stage);
  }

  /** `event` is an object. Throws if a row fails. */
  rows(event: JsonView, options: RunOptions = {}): Bag[] {
    const passed = this.#passed(event).map(([name, view]): [string, Value] => [name, fromView(view)]);
    return this.#run(event, options, (frame) => {
      const row: Bag = new Map(passed);
      for (const { name, formula } of this.#outputs) row.set(name, formula.run(frame));
      return row;
    });
  }

  /** Like `rows`, each as a JSON object. A dynamic value that only passes through stays as it was written. */
  lines(event: JsonView, options: RunOptions = {}): ByteText[] {
    return this.#run(event, options, this.#line);
  }

  readonly #line = (frame: Frame): ByteText => {
    const order = this.#plan.result.open?.order;
    if (order) {
      const members = order<[string, ByteText]>([
        ...this.#passed(this.#event!).map(([name, view]): [string, ByteText] => [name, view.json]),
        ...this.#outputs.map(({ name, formula }): [string, ByteText] => [name, jsonOf(formula, frame)]),
      ]);
      return `{${members.map(([name, json]) => `${quoted(name)}:${json}`).join(',')}}`;
    }
    let line = '{';
    if (this.isOpen) {
      const passed = this.#passed(this.#event!).map(([name, view]) => `${quoted(name)}:${view.json}`);
      line += passed.join(',') + (passed.length > 0 && this.#outputs.length > 0 ? ',' : '');
    }
    for (const { lead, formula } of this.#outputs) line += lead + jsonOf(formula, frame);
    return `${line}}`;
  };

  #passed(event: JsonView): [string, JsonView][] {
    const { open, columns } = this.#plan.result;
    return open ? event.entries().filter(([name]) => !columns.has(name) && !open.isGone(name)) : [];
  }

  #input(column: Column, compiler: Compiler): Formula {
    const { name, type } = column;
    if (!this.#inputs.has(name)) {
      const slot = compiler.newSlot();
      const view = (): JsonView | undefined => this.#event!.get(name);
      const read = (): Value => {
        const value = readField(view(), type);
        if (value === undefined) this.#options.onUnconverted?.(column);
        return value ?? emptyOf(type);
      };
      this.#inputs.set(name, {
        type,
        isField: true,
        view: type === 'dynamic' ? view : undefined,
        run: (frame) => (frame[slot] === undefined ? (frame[slot] = read()) : frame[slot]),
      });
    }
    return this.#inputs.get(name)!;
  }

  #run<Row>(event: JsonView, options: RunOptions, rowOf: (frame: Frame) => Row): Row[] {
    const frame: Frame = Array<Value>(this.#slotCount);
    const rows: Row[] = [];
    frame[NOW] = Datetime.fromMs(options.now ?? Date.now());
    this.#event = event;
    this.#options = options;
    this.#rowCounts = [];
    try {
      this.#runFrom(0, frame, rowOf, rows);
    } finally {
      this.#event = undefined;
    }
    return rows;
  }

  /** Each slot is written by one stage, so the rows of an expansion can use the same frame in turn. */
  #runFrom<Row>(start: number, frame: Frame, rowOf: (frame: Frame) => Row, rows: Row[]): void {
    const { stages } = this.#plan;
    for (let index = start; index < stages.length; index++) {
      const stage = stages[index]!;
      if (typeof stage === 'function') stage(frame);
      else if ('filter' in stage) {
        if (this.#options.isFiltered !== false && stage.filter(frame) !== true) return;
      } else {
        const lists = stage.lists(frame);
        const length = lists.reduce((most, list) => Math.max(most, list.length), 0);
        if ((this.#rowCounts[index] = (this.#rowCounts[index] ?? 0) + length) > MAX_ROWS) throw new TooManyRows();
        for (let place = 0; place < length; place++) {
          for (const [column, slot] of stage.slots.entries()) frame[slot] = lists[column]![place] ?? null;
          this.#runFrom(index + 1, frame, rowOf, rows);
        }
        return;
      }
    }
    rows.push(rowOf(frame));
  }
}

function jsonOf(formula: Formula, frame: Frame): ByteText {
  return formula.view ? (formula.view(frame)?.json ?? 'null') : toJsonBytes(formula.run(frame));
}

function placed({ message, at }: QueryError, text: string): string {
  const lines = text.slice(0, at).split(/\r\n?|\n/);
  return `line ${lines.length}, column ${lines.at(-1)!.length + 1}: ${message}${/[.?]$/.test(message) ? '' : '.'}`;
}
