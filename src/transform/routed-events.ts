// What a record's events become on their way to the targets.
import type { Lines } from '../json/lines.js';
import type { Events } from '../model/page.js';
import type { Unconverted } from './rule.js';

/** Events, and for each the index in its record of the event that it was made from. */
export interface EventList<Kind extends Events = Events> {
  events: Kind;
  /** Absent where they are the record's own. */
  sources?: number[];
  /** The table of each, where a data collection rule has made them. */
  tables?: (string | undefined)[];
}

/** A rule, a pipeline or a route has failed on an event. The target gets none of that event's rows for the table. */
export interface FailedEvent {
  source: number;
  target: string;
  table?: string;
  reason: string;
  /** Of one failure for each event and table: all the targets that have a row or a dead letter of it. */
  reached?: string[];
}

export interface Routed {
  lists: Map<string, EventList<Lines>>;
  failed: FailedEvent[];
  /** The events that a rule or a processor dropped, and those that no route took. */
  filtered: number;
  unrouted: number;
  /** The indexes in the record of those events. */
  unsent: Record<'filtered' | 'unrouted', number[]>;
  unconverted: Unconverted;
}

export function sourceOf({ sources }: EventList, index: number): number {
  return sources ? sources[index]! : index;
}
