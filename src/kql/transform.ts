// A query that shapes events: that of a data flow, or of the `kql` processor.
import { fingerprint } from '../json/digest.js';
import { JsonView } from '../json/view.js';
import { geoLocation } from './functions/geo.js';
import { Query, type Column } from './query.js';

/** A device's tenants all have the same queries, so each is compiled once for all. */
const MOST_KEPT = 500;

export interface Transform {
  query: string;
  /** Absent where each field of an event is a dynamic column. */
  columns?: Column[];
  /** The full path of the file that answers `geo_location()`. */
  geoFile?: string;
}

const kept = new Map<string, Query>();

/** Throws a `SyntaxError` whose message begins with the place in the query. */
export function compileTransform({ query, columns, geoFile }: Transform): Query {
  const key = fingerprint([query, columns, geoFile]);
  if (kept.size > MOST_KEPT) kept.clear();
  if (!kept.has(key)) kept.set(key, new Query(query, columns, { functions: { geo_location: geoLocation(geoFile) } }));
  return kept.get(key)!;
}

/** An event that is no object has the one column `value`. */
export function sourceRow(event: JsonView): JsonView {
  return event.type === 'object' ? event : JsonView.of(`{"value":${event.json}}`);
}
