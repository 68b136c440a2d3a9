// The part of a data collection rule that shapes one stream's events into the rows of tables.
import type { ByteText } from '../json/byte-text.js';
import type { JsonView } from '../json/view.js';
import type { Column, Query, RunOptions } from '../kql/query.js';
import { compileTransform } from '../kql/transform.js';
import { counted } from '../model/wording.js';

/** Plain data, so that any thread can compile it. */
export interface Rule {
  /** The connectors whose events are the stream. */
  connectors: string[];
  columns?: Column[];
  /** The fields that the connectors add to every event. */
  added?: string[];
  flows: { table: string; query: string }[];
  geoFile?: string;
}

/** How many values became null because they did not convert, by their column and its type. */
export type Unconverted = Partial<Record<string, number>>;

/** All the flows that fill one table. */
export interface TableFlows {
  table: string;
  /** Throws if a transform fails. */
  rowsOf(event: JsonView, options: RunOptions): ByteText[];
}

export function ruleFor(connector: string, rules: Rule[] = []): Rule | undefined {
  return rules.find(({ connectors }) => connectors.includes(connector));
}

/** Stands for the columns of an event that has none of them, as when a CSV file is split at the wrong delimiter. */
const ALL_COLUMNS: Column = { name: '*', type: 'dynamic' };

const compiled = new WeakMap<Rule, TableFlows[]>();

/** Its problems were reported when it was read. */
export function tablesOf(rule: Rule): TableFlows[] {
  const { columns, added = [], flows, geoFile } = rule;
  if (!compiled.has(rule)) {
    const own = (columns ?? []).filter(({ name }) => !added.includes(name));
    const queriesOf = (table: string): Query[] =>
      flows.filter((flow) => flow.table === table).map(({ query }) => compileTransform({ query, columns, geoFile }));
    const tables = [...new Set(flows.map(({ table }) => table))].map((table): TableFlows => {
      const queries = queriesOf(table);
      const rowsOf: TableFlows['rowsOf'] = (event, options) => {
        if (own.length > 0 && !own.some(({ name }) => event.get(name))) options.onUnconverted?.(ALL_COLUMNS);
        return queries.flatMap((query) => query.lines(event, options));
      };
      return { table, rowsOf };
    });
    compiled.set(rule, tables);
  }
  return compiled.get(rule)!;
}

/** Adds `more` to `total`. */
export function addUnconverted(total: Unconverted, more: Unconverted = {}): Unconverted {
  for (const [column, count = 0] of Object.entries(more)) total[column] = (total[column] ?? 0) + count;
  return total;
}

export function countUnconverted(unconverted: Unconverted = {}): number {
  return Object.values(unconverted).reduce((sum: number, count = 0) => sum + count, 0);
}

/** It names columns and no values, which may be secret. */
export function describeUnconverted(unconverted: Unconverted): string {
  const { [`${ALL_COLUMNS.name} (${ALL_COLUMNS.type})`]: strangers, ...byColumn } = unconverted;
  const columns = Object.entries(byColumn).map(([column, count]) => `${count} in ${column}`);
  const values = counted(countUnconverted(byColumn), 'value');
  return [
    strangers &&
      `${counted(strangers, 'event')} had none of the columns that the data collection rule declares. Check the format, the delimiter and eventsJsonPaths.`,
    columns.length > 0 &&
      `The data collection rule made ${values} null, for not being of the declared type: ${columns.slice(0, 10).join(', ')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
