// The columns that a query has at one point, as its compiler knows them.
import type { Formula } from './formula.js';

export class Table {
  constructor(
    /** Each reads a slot, or is constant. */
    readonly columns: ReadonlyMap<string, Formula>,
    /** Present while the event's undeclared fields are columns too: those that are gone, and how to read another. */
    readonly open?: { isGone(name: string): boolean; field(name: string): Formula },
  ) {}

  get(name: string): Formula | undefined {
    return this.columns.get(name) ?? (this.open?.isGone(name) === false ? this.open.field(name) : undefined);
  }

  /** A column that is replaced keeps its place. */
  with(columns: Iterable<[string, Formula]>): Table {
    return new Table(new Map([...this.columns, ...columns]), this.open);
  }

  without(isUnwanted: (name: string) => boolean): Table {
    const { open } = this;
    return new Table(
      new Map([...this.columns].filter(([name]) => !isUnwanted(name))),
      open && { field: open.field, isGone: (name) => isUnwanted(name) || open.isGone(name) },
    );
  }
}
