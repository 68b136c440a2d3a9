// When a dead letter whose event is sent again may be closed. After a failure in the middle of a batch, some tables are
// further on than the reader's position, and their rows do not come again.
import { sourceOf } from '../transform/routed-events.js';
import { nextFor, type Outcome } from './batch.js';

/**
 * Whether the reader is now done with an event's rows for a table. If today's config makes none for that table, it must
 * be done with all of the event.
 */
export function isSettled(
  outcome: Outcome,
  { share: { record, list, failed }, sent }: Outcome['shares'][number],
  source: number,
  table?: string,
): boolean {
  const offset = record.first + source;
  if (offset < outcome.position) return true;
  if (!sent.includes(source)) return false;
  const tables = [
    ...[...list.events.keys()].filter((row) => sourceOf(list, row) === source).map((row) => list.tables?.[row]),
    ...failed.filter((each) => each.source === source).map((each) => each.table),
  ];
  return (tables.includes(table) ? [table] : tables).every((own) => offset < nextFor(own, outcome)[0]);
}
