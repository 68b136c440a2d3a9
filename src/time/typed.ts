import { DateTime } from 'luxon';
import { DAY, HOUR, MINUTE, SECOND } from '../model/window.js';

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

/** A time as people type it: ISO 8601 with or without an offset, a date alone, `now`, or relative, as `-7d`. */
export function parseTime(written: string, zone = 'UTC', now = Date.now()): number {
  const text = written.trim();
  const [, amount, unit = ''] = /^(?:now)?\s*-\s*(\d+)\s*([smhdw])$/i.exec(text) ?? [];
  const ago = Number(amount) * UNITS[unit.toLowerCase()]!;
  if (ago <= now) return now - ago;
  if (/^now$/i.test(text)) return now;
  if (/^\d\d?[/.-]\d\d?[/.-]\d{2,4}\b/.test(text)) {
    throw new Error(`"${text}" is ambiguous: the day or the month may come first. Write it as YYYY-MM-DD`);
  }
  const iso = text
    .toUpperCase()
    .replace(/^(\d{4})[/.](\d\d)[/.]/, '$1-$2-')
    .replace(/ +/, 'T')
    .replace(/ *UTC$/, 'Z')
    .replace(/ /g, '');
  const time = /^\d{4}-\d\d-\d\d/.test(iso) ? DateTime.fromISO(iso, { zone }) : undefined;
  if (!time?.isValid) throw new Error(`"${text}" is not a time. Write it as 2026-03-05T07:00:00Z, 2026-03-05 or -7d`);
  return time.toMillis();
}
