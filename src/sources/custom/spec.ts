import { isoTime, type Window } from '../../model/window.js';
import type { ReadSpec } from './definition.js';
import type { Properties } from './properties.js';

type Selection = Pick<Properties, 'filter' | 'order' | 'limit' | 'settings' | 'time_field'>;

/** What the hooks are told to read. With a `time_field`, the filter names the window too. */
export function specOf({ filter, order, limit, settings, time_field: field }: Selection, window?: Window): ReadSpec {
  if (!window) return { filter, order, limit, settings };
  const [from, to] = [isoTime(window.from), isoTime(window.to)];
  const times = field && `${field} >= '${from}' && ${field} < '${to}'`;
  return { filter: allOf(filter, times), order, limit, settings, window: { from, to } };
}

/** The device's filter, and one that Pollard or a hook has made. */
export function allOf(own: string | undefined, made: string | undefined): string | undefined {
  return own && made ? `(${own}) && ${made}` : (made ?? own);
}
