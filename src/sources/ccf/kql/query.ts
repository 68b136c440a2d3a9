// The KQL that turns one record into the rows whose columns fill a nested step's `$name$` placeholders.
import { isObject, parseJson } from '../../../json/value.js';
import { Failure } from '../../../model/failure.js';
import { Tokens } from '../blocks/tokens.js';
import { columnName, expression, type Formula, type Row } from './expression.js';
import { isNull } from './values.js';

const MAX_ROWS = 1_000_000;
const TOKEN =
  /@"[^"]*"|@'[^']*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|mv-expand|project-\w+|!?in~|[=!<>]=|[=!]~|\d+\.\d+\w*|!?\w+|\S/g;

type Stage = (row: Row) => Row[];
type Column = [name: string, formula: Formula];

export class Query {
  /** The columns that it names. */
  readonly columns = new Set<string>();
  /** No `project` has narrowed the rows, so each field of the record is a column too. */
  isOpen = true;
  readonly #stages: Stage[] = [];
  readonly #filters = new Set<Stage>();

  /** Throws a `SyntaxError` that names what it cannot read. */
  constructor(text: string) {
    const tokens = new Tokens(text, TOKEN);
    tokens.accept('source');
    while (tokens.accept('|')) this.#stages.push(this.#stage(tokens));
    tokens.accept(';');
    tokens.expect('');
  }

  /** `record` is a JSON object. With `isFiltered` false, every `where` lets all rows pass. */
  run(record: string, isFiltered = true): Row[] {
    let rows: Row[] = [new Map(Object.entries(parseJson(record) as object)).set('data', record)];
    for (const stage of this.#stages.filter((each) => isFiltered || !this.#filters.has(each))) {
      let count = 0;
      rows = rows.flatMap((row) => {
        const made = stage(row);
        if ((count += made.length) <= MAX_ROWS) return made;
        const message = `A step's KQL makes more than the limit of ${MAX_ROWS} rows from one record.`;
        throw new Failure(message, { kind: 'response', summary: 'too many rows' });
      });
    }
    return rows;
  }

  #stage(tokens: Tokens): Stage {
    const operator = tokens.next();
    switch (operator) {
      case 'project': {
        this.columns.clear();
        this.isOpen = false;
        const columns = this.#columns(tokens);
        return (row) => [new Map(columns.map(([name, formula]) => [name, formula(row)]))];
      }
      case 'extend':
      case 'project-rename': {
        const columns = this.#columns(tokens);
        return (row) => [columns.reduce((wider, [name, formula]) => wider.set(name, formula(wider)), new Map(row))];
      }
      case 'project-away': {
        const names = tokens.list(() => columnName(tokens));
        for (const name of names) this.columns.delete(name);
        return (row) => [new Map([...row].filter(([name]) => !names.includes(name)))];
      }
      case 'where':
      case 'filter': {
        const holds = expression(tokens);
        const stage: Stage = (row) => (holds(row) === true ? [row] : []);
        this.#filters.add(stage);
        return stage;
      }
      case 'mv-expand':
      case 'mvexpand':
        return expanding(this.#columns(tokens));
      default:
        throw new SyntaxError(`the operator "${operator}" is not supported. Use project, extend, where or mv-expand`);
    }
  }

  #columns(tokens: Tokens): Column[] {
    return tokens.list(() => {
      const isNamed = tokens.peek(tokens.peek() === '[' ? 3 : 1) === '=';
      const name = isNamed ? columnName(tokens) : impliedName(tokens);
      if (isNamed) tokens.expect('=');
      const formula = expression(tokens);
      if (tokens.accept('to') && tokens.name()) tokens.arguments(() => tokens.name());
      this.columns.add(name);
      return [name, formula];
    });
  }
}

/** As Kusto names a column: `a.b` and `tostring(a.b)` are `a_b`. */
function impliedName(tokens: Tokens): string {
  const start = tokens.peek(1) === '(' ? 2 : 0;
  const parts = [tokens.peek(start)];
  for (let ahead = start + 1; tokens.peek(ahead) === '.'; ahead += 2) parts.push(tokens.peek(ahead + 1));
  return parts.join('_');
}

/** Several columns are expanded side by side. */
function expanding(columns: Column[]): Stage {
  return (row) => {
    const lists = columns.map(([, formula]) => elementsOf(formula(row)));
    return Array.from({ length: Math.max(...lists.map(({ length }) => length)) }, (_, index) =>
      columns.reduce((each, [name], column) => each.set(name, lists[column]![index] ?? null), new Map(row)),
    );
  };
}

function elementsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  if (isObject(value) && !(value instanceof Date))
    return Object.entries(value).map((entry) => Object.fromEntries([entry]));
  return isNull(value) ? [] : [value];
}
