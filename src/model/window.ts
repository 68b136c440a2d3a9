export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A span of time in epoch milliseconds: `from` is inside it, `to` is not. */
export interface Window {
  from: number;
  to: number;
}

/** The finest step that a time format can express: milliseconds, or a calendar unit. */
export type Resolution = number | 'month' | 'year';

/** The start of the unit that lies `units` steps from the one that holds `time`. */
export function startOfUnit(time: number, resolution: Resolution, units = 0): number {
  if (typeof resolution === 'number') return (Math.floor(time / resolution) + units) * resolution;
  const date = new Date(time);
  return resolution === 'month'
    ? Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + units)
    : Date.UTC(date.getUTCFullYear() + units, 0);
}

/** The window that starts at `from`: `length` long at most, but one unit at least, and never past `limit`. */
export function windowFrom(from: number, length: number, limit: number, resolution: Resolution): Window {
  const to = Math.max(startOfUnit(Math.min(from + length, limit), resolution), startOfUnit(from, resolution, 1));
  return { from, to: Math.min(to, limit) };
}

export function overlaps(a: Window, b: Window): boolean {
  return a.from < b.to && b.from < a.to;
}

export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

/** As people read it: `2026-03-05 07:00:00 → 07:05:00`. */
export function describeWindow({ from, to }: Window): string {
  const [start = '', end = ''] = [from, to].map((time) => isoTime(time).slice(0, 19).replace('T', ' '));
  return `${start} → ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end}`;
}
