// What has become of an event at each target, by what the readers have recorded. Today's config plays no part in it.
import { overlaps } from '../../model/window.js';
import { windowOf } from '../../store/losses.js';
import { awaits, MARKS, marksOf, notesOf } from '../../store/marks.js';
import type { LogRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';

/** It is `unconfirmed` where the target has discarded some events of that time without saying which. */
export type EventState = 'delivered' | 'queued' | 'dead letter' | 'not routed' | 'unconfirmed';

/** Resolves with a way to ask for the states of the event at an index of the record. */
export async function statesIn(
  { readers, losses, database }: Store,
  record: LogRecord,
): Promise<(index: number) => Record<string, EventState>> {
  // Readers first: one that moves on meanwhile then still shows as queued, and never as having taken what it has not.
  const live = (await readers.list([record.stream])).sort((a, b) => (a.target < b.target ? -1 : 1));
  const notes = await notesOf(database, record);
  const doubts = (await losses.list([record.stream])).filter((loss) => overlaps(windowOf(loss), windowOf(record)));
  const known = live.map((reader) => {
    const isDoubted = doubts.some(({ target, cause }) => target === reader.target && cause === 'discarded');
    return { reader, marks: marksOf(reader, record, notes), isDoubted };
  });
  return (index) => {
    const offset = record.first + index;
    const states = known.flatMap(({ reader, marks, isDoubted }): [string, EventState][] => {
      if (marks[index] === MARKS.letter) return [[reader.target, 'dead letter']];
      if (awaits(reader, offset)) return [[reader.target, 'queued']];
      if (marks[index] === MARKS.taken) return [[reader.target, isDoubted ? 'unconfirmed' : 'delivered']];
      return reader.removedAt === null ? [[reader.target, 'not routed']] : [];
    });
    return Object.fromEntries(states);
  };
}
