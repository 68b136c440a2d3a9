// Reads the times that APIs write: ISO 8601, Unix times and .NET patterns. Each gives epoch milliseconds, or NaN.
import { DateTime } from 'luxon';
import { isoTime, MINUTE, startOfUnit } from '../model/window.js';
import { patternParts } from './dotnet-format.js';

/** Seconds that are really milliseconds land beyond this. */
const YEAR_10000 = Date.UTC(10_000, 0);
const USUAL_ISO = /^(\d{4})-(\d\d)-(\d\d)[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|[+-]\d\d(?::?\d\d)?)?$/i;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const OFFSET = String.raw`Z|[+-]\d\d?(?::?\d\d)?`;

export function parseUnix(text: string, unit: number): number {
  const time = text.trim() === '' ? NaN : Math.round(Number(text) * unit);
  return Math.abs(time) < YEAR_10000 ? time : NaN;
}

export function parseIso(text: string): number {
  // The usual spellings are read here, because the library takes ten times as long.
  const [, y, M, d, H, m, s, f, z] = USUAL_ISO.exec(text) ?? [];
  const time = y === undefined ? NaN : timeOf({ y, M, d, H, m, s, f, z });
  if (!Number.isNaN(time) || !/^\s*\d{4}(-|\d{4}T)/.test(text)) return time;
  return DateTime.fromISO(text.trim(), { zone: 'utc' }).toMillis();
}

const WRITTEN_OUT = new RegExp(
  String.raw`^(?:[a-z]{3,9},? )?(?<d>\d\d?)[ -](?<M>[a-z]{3,9})[ -](?<y>\d{4}|\d\d)(?: (?<H>\d\d?):(?<m>\d\d)(?::(?<s>\d\d))?)?(?: (?:GMT|UTC?))? ?(?<z>${OFFSET})?$`,
  'i',
);
const WITH_SLASHES = new RegExp(
  String.raw`^(?<y>\d{4})/(?<M>\d\d?)/(?<d>\d\d?)(?:[T ](?<H>\d\d?):(?<m>\d\d)(?::(?<s>\d\d)(?:\.(?<f>\d+))?)?)? ?(?<z>${OFFSET})?$`,
  'i',
);

/** ISO 8601, and those other forms of .NET's `DateTime.Parse` in which day and month cannot be confused. */
export function parseDateTime(text: string): number {
  const time = parseIso(text);
  const fields = Number.isNaN(time) && (WRITTEN_OUT.exec(text.trim()) ?? WITH_SLASHES.exec(text.trim()))?.groups;
  return fields ? timeOf(fields) : time;
}

let printed = { minute: NaN, text: '' };

/** Like `isoTime`, which would take a tenth of a whole read. Rows mostly share their minute with the one before. */
export function printIso(time: number): string {
  const minute = startOfUnit(time, MINUTE);
  if (minute !== printed.minute) printed = { minute, text: isoTime(minute).slice(0, -'00.000Z'.length) };
  const digits = String(time - minute).padStart(5, '0');
  return `${printed.text}${digits.slice(0, 2)}.${digits.slice(2)}Z`;
}

/** The text of each field, by the letter that it has in a pattern. */
type Fields = Partial<Record<'y' | 'M' | 'd' | 'H' | 'm' | 's' | 'f' | 't' | 'z', string>>;

function timeOf({ y = '', M = '1', d = '1', H = '0', m = '0', s = '0', f = '', t, z }: Fields): number {
  const year = y.length > 2 ? Number(y) : Number(y) + (Number(y) < 50 ? 2000 : 1900);
  const month = M.length > 2 ? MONTHS.indexOf(M.slice(0, 3).toLowerCase()) : Number(M) - 1;
  const hour = t === undefined ? Number(H) : (Number(H) % 12) + (/^p/i.test(t) ? 12 : 0);
  const time = Date.UTC(year, month, Number(d), hour, Number(m), Number(s), Number(f.slice(0, 3).padEnd(3, '0')));
  // Date.UTC carries an overflow into the next field, and would take the 30th of February.
  const isDay = month >= 0 && month < 12 && Number(d) > 0 && (Number(d) <= 28 || time < Date.UTC(year, month + 1));
  return isDay && hour < 24 && Number(m) < 60 && Number(s) < 60 ? time - offsetOf(z) : NaN;
}

function offsetOf(zone = ''): number {
  const [, sign, hours = '0', minutes = '0'] = (zone.length > 1 && /([+-])(\d\d?):?(\d\d)?/.exec(zone)) || [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE;
}

export function parserOf(pattern: string): (text: string) => number {
  const parts = patternParts(pattern).map((part) =>
    'field' in part ? expressionOf(part.field) : part.literal.replace(/[^\w\s]/g, '\\$&'),
  );
  // .NET leaves out the decimal point together with an empty fraction.
  const expression = new RegExp(`^${parts.join('').replace('\\.(?<f>\\d*)', '\\.?(?<f>\\d*)')}$`, 'i');
  return (text) => {
    const fields = expression.exec(text.trim())?.groups;
    return fields ? timeOf(fields) : NaN;
  };
}

function expressionOf(field: string): string {
  const { length } = field;
  const digits = length === 1 ? '\\d\\d?' : `\\d{${length}}`;
  switch (field[0]) {
    case 'M':
      return `(?<M>${length > 2 ? '[a-z]{3,9}' : digits})`;
    case 'd':
      return length > 2 ? '[a-z]{3,9}' : `(?<d>${digits})`;
    case 'h':
      return `(?<H>${digits})`;
    case 'f':
      return `(?<f>\\d{${length}})`;
    case 'F':
      return '(?<f>\\d*)';
    case 't':
      return '(?<t>[ap]m?)';
    case 'z':
    case 'K':
      return `(?<z>${OFFSET})?`;
    default:
      return `(?<${field[0]}>${digits})`;
  }
}
