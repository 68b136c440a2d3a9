// When a dead letter whose event is sent again may be closed. After a failure in the middle of a batch, some tables are
// further on than the reader's position, and their rows do not come again.
import { sourceOf } from '../transform/routed-events.js';
import type { Outcome } from './batch.js';

/**
 * Whether the reader is now done with an event's rows for a table. If today's config makes none for that table, it must
 * be done with all of the event.
 */
export function isSettled(
  { position, ahead = [] }: Outcome,
  { share: { record, list, failed }, sent }: Outcome['shares'][number],
  source: number,
  table = '',
): boolean {
  const offset = record.first + source;
  if (offset < position) return true;
  if (!sent.includes(source)) return false;
  const rows = [...list.events.keys()].flatMap((row) =>
    sourceOf(list, row) === source ? (list.tables?.[row] ?? '') : [],
  );
  const isDone = (own: string): boolean => ahead.some(([name, next]) => name === own && offset < next);
  // A failure of a pipeline becomes a letter only when the reader passes its event.
  return rows.includes(table) ? isDone(table) : rows.every(isDone) && failed.every((each) => each.source !== source);
}
