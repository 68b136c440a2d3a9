// Times in the layouts of Go, which write out one reference time, and in the few formats that have names.
import { DateTime, type DateTimeOptions } from 'luxon';

/** The parts of Go's reference time, as Luxon writes them. Where one starts another, the longer comes first. */
const GO_TOKENS = new Map([
  ['January', 'MMMM'],
  ['Jan', 'MMM'],
  ['Monday', 'EEEE'],
  ['Mon', 'EEE'],
  ['MST', 'ZZZZ'],
  ['2006', 'yyyy'],
  ['Z07:00', 'ZZ'],
  ['-07:00', 'ZZ'],
  ['Z0700', 'ZZZ'],
  ['-0700', 'ZZZ'],
  ['002', 'ooo'],
  ['01', 'MM'],
  ['02', 'dd'],
  ['_2', 'd'],
  ['03', 'hh'],
  ['04', 'mm'],
  ['05', 'ss'],
  ['06', 'yy'],
  ['15', 'HH'],
  ['PM', 'a'],
  ['1', 'M'],
  ['2', 'd'],
  ['3', 'h'],
  ['4', 'm'],
  ['5', 's'],
]);
const GO_PART = new RegExp(`[.,](?:0+|9+)(?!\\d)|${[...GO_TOKENS.keys()].join('|')}|.`, 'gs');
const FRACTION = /^[.,][09]/;

const NAMED = ['ISO8601', 'RFC3339', 'UNIX', 'UNIX_MS'];

export function normalLayout(text: string): string {
  return NAMED.includes(text.toUpperCase()) ? text.toUpperCase() : text;
}

export function isLayout(text: string): boolean {
  return NAMED.includes(text) || (text.match(GO_PART) ?? []).some((part) => GO_TOKENS.has(part));
}

export function detectTime(text: string, where: DateTimeOptions): DateTime[] {
  if (/^\d{9,}(\.\d+)?$/.test(text)) {
    // Seconds, or thousandths of them as often as the length says.
    const thousands = Math.max(Math.ceil((text.split('.')[0]!.length - 11) / 3), 0);
    return [DateTime.fromMillis(Math.round(Number(text) * 1000 ** (1 - thousands)), where)];
  }
  const iso = text.replace(/^(\d{4})\/(\d\d)\//, '$1-$2-');
  if (!/^\d{4}-?\d\d-?\d\d/.test(iso)) return [DateTime.fromRFC2822(text, where)];
  const time = DateTime.fromISO(iso, where);
  return [time.isValid ? time : DateTime.fromSQL(iso, where)];
}

export function parseLayout(text: string, format: string, where: DateTimeOptions): DateTime {
  if (format === 'ISO8601' || format === 'RFC3339') return DateTime.fromISO(text, where);
  if (format === 'UNIX' || format === 'UNIX_MS') {
    const time = Math.round(Number(text) * (format === 'UNIX' ? 1000 : 1));
    return /^-?\d+(\.\d+)?$/.test(text) ? DateTime.fromMillis(time, where) : DateTime.invalid('not a number');
  }
  // As in Go, seconds may have a fraction whether or not the layout shows one.
  const seconds = /:\d\d[.,]\d/.test(text) ? "ss'.'u" : 'ss';
  const tokens = format
    .replace(/ +/g, ' ')
    .match(GO_PART)!
    .map((part) => {
      if (FRACTION.test(part)) return '';
      if (part === '05') return seconds;
      return part === 'MST' ? 'z' : (GO_TOKENS.get(part) ?? `'${part}'`);
    });
  const plain = text
    .replace(/ +/g, ' ')
    .replace(/(:\d\d),(?=\d)/, '$1.')
    .replace(/(?<=\d ?)Z$/, offsetOfUtc(format));
  return DateTime.fromFormat(plain, tokens.join('').replaceAll("''", ''), where);
}

function offsetOfUtc(format: string): string {
  return format.includes('Z07:00') ? '+00:00' : format.includes('Z0700') ? '+0000' : 'Z';
}

export function printLayout(time: DateTime, format: string): string | number {
  if (format === 'UNIX') return time.toUnixInteger();
  if (format === 'UNIX_MS') return time.toMillis();
  if (NAMED.includes(format)) return time.toISO()!;
  return format.replace(GO_PART, (part) => {
    if (FRACTION.test(part)) {
      const fraction = (part[0] + time.toFormat('SSS')).padEnd(part.length, '0').slice(0, part.length);
      return part[1] === '9' ? fraction.replace(/[.,]?0*$/, '') : fraction;
    }
    if (part.startsWith('Z0') && time.offset === 0) return 'Z';
    const token = GO_TOKENS.get(part);
    return token ? time.toFormat(token).padStart(part === '_2' ? 2 : 0) : part;
  });
}
