// Datetimes and timespans. Both count ticks of 100 ns, which are too many for a double.
import { DAY } from '../../model/window.js';
import { parseIso, printIso } from '../../time/timestamps.js';

export const TICKS = {
  microsecond: 10n,
  millisecond: 10_000n,
  second: 10_000_000n,
  minute: 600_000_000n,
  hour: 36_000_000_000n,
  day: 864_000_000_000n,
  week: 6_048_000_000_000n,
} as const;

const UNIX_EPOCH = 719_162n * TICKS.day;
const YEAR_10000 = 3_652_059n * TICKS.day;
const FIRST_MS = -719_162 * DAY;
const END_MS = (3_652_059 - 719_162) * DAY;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const ZONES: Record<string, number> = { est: -5, edt: -4, cst: -6, cdt: -5, mst: -7, mdt: -6, pst: -8, pdt: -7 };
const LONGEST_TEXT = 80;

const USUAL = /^[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?Z$/;
const CLOCK = String.raw`(?<H>\d\d?):(?<m>\d\d?)(?::(?<s>\d\d?)(?:[.,](?<f>\d+))?)? ?(?<half>[ap]m)?`;
const ZONE = String.raw` ?(?:z|utc?|gmt|(?<zone>[ecmp][sd]t))? ?(?:(?<sign>[+-])(?<zH>\d\d?):?(?<zm>\d\d)?)?(?: utc)?`;
const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?';
const SPELLINGS = [
  String.raw`(?<y>\d{4})[-/](?<M>\d\d?)(?:[-/](?<d>\d\d?))?`,
  String.raw`${WEEKDAY}(?<d>\d\d?)[ -](?<M>[a-z]{3,9})[ -](?<y>\d{4}|\d\d)`,
  String.raw`${WEEKDAY}(?<M>[a-z]{3,9}) (?<d>\d\d?),? (?<y>\d{4})`,
  String.raw`(?<M>\d\d?)[-/](?<d>\d\d?)[-/](?<y>\d{4}|\d\d)`,
].map((day) => new RegExp(`^${day}(?:(?:t|,? +)${CLOCK})?${ZONE}$`, 'i'));

export class Datetime {
  /** Most times are only read and printed, which is several times quicker without a `bigint`. */
  private constructor(
    private readonly unixMs: number,
    private readonly moreTicks: number,
  ) {}

  static of(ticks: bigint): Datetime | null {
    if (ticks < 0n || ticks >= YEAR_10000) return null;
    return new Datetime(Number(ticks / TICKS.millisecond) + FIRST_MS, Number(ticks % TICKS.millisecond));
  }

  static fromMs(unixMs: number): Datetime | null {
    return unixMs >= FIRST_MS && unixMs < END_MS ? new Datetime(unixMs, 0) : null;
  }

  static fromUnix(amount: bigint | number, unit: bigint): Datetime | null {
    const ticks = scaled(unit, amount);
    return ticks === null ? null : Datetime.of(UNIX_EPOCH + ticks);
  }

  /** The start of a day, if there is such a day. */
  static ofDay(year: number, month: number, day: number): Datetime | null {
    const date = new Date(0);
    date.setUTCFullYear(year, month - 1, day);
    return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? Datetime.fromMs(date.getTime()) : null;
  }

  /** ISO 8601, RFC 822, RFC 850 and American dates. */
  static parse(written: string): Datetime | null {
    if (USUAL.test(written)) return Datetime.#parseUsual(written);
    const text = written.trim();
    if (text.length > LONGEST_TEXT) return null;
    for (const spelling of SPELLINGS) {
      const fields = spelling.exec(text)?.groups;
      if (fields) return datetimeOf(fields);
    }
    return Datetime.fromMs(parseIso(text));
  }

  static #parseUsual(text: string): Datetime | null {
    const [year, month, day] = [digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2)];
    const midnight = Date.UTC(year, month - 1, day);
    if (day > 28 && midnight >= Date.UTC(year, month)) return null;
    const seconds = (digitsAt(text, 11, 2) * 60 + digitsAt(text, 14, 2)) * 60 + digitsAt(text, 17, 2);
    return new Datetime(midnight + seconds * 1000 + digitsAt(text, 20, 3), digitsAt(text, 23, 4));
  }

  /** Since the start of the year 1, in UTC. */
  get ticks(): bigint {
    return BigInt(this.unixMs - FIRST_MS) * TICKS.millisecond + BigInt(this.moreTicks);
  }

  /** To the millisecond. */
  get date(): Date {
    return new Date(this.unixMs);
  }

  plus(ticks: bigint): Datetime | null {
    return Datetime.of(this.ticks + ticks);
  }

  /** With seven decimals, as `tostring` gives it. */
  toString(): string {
    return `${printIso(this.unixMs).slice(0, -1)}${padded(this.moreTicks, 4)}Z`;
  }

  /** With three decimals, unless it has more. */
  toIso(): string {
    return this.moreTicks === 0 ? printIso(this.unixMs) : this.toString();
  }
}

/** What lies at or past the last character counts as zeros. */
function digitsAt(text: string, start: number, count: number): number {
  let number = 0;
  for (let at = start; at < start + count; at++)
    number = number * 10 + (at < text.length - 1 ? text.charCodeAt(at) - 0x30 : 0);
  return number;
}

function datetimeOf(fields: Partial<Record<string, string>>): Datetime | null {
  const {
    y = '',
    M = '',
    d = '1',
    H = '0',
    m = '0',
    s = '0',
    f = '',
    half,
    zone = '',
    sign,
    zH = '0',
    zm = '0',
  } = fields;
  const year = y.length > 2 ? Number(y) : Number(y) + (Number(y) < 50 ? 2000 : 1900);
  const month = M.length > 2 ? MONTHS.indexOf(M.slice(0, 3).toLowerCase()) + 1 : Number(M);
  const hour = half ? (Number(H) % 12) + (/^p/i.test(half) ? 12 : 0) : Number(H);
  if (Number(H) > 23 || Number(m) > 59 || Number(s) > 59) return null;
  const offset = (ZONES[zone.toLowerCase()] ?? 0) * 60 + (sign === '-' ? -1 : 1) * (Number(zH) * 60 + Number(zm));
  const seconds = (hour * 60 + Number(m) - offset) * 60 + Number(s);
  return Datetime.ofDay(year, month, Number(d))?.plus(BigInt(seconds) * TICKS.second + ticksOfFraction(f)) ?? null;
}

const UNITS: [RegExp, bigint][] = [
  [/^(d|days?|)$/, TICKS.day],
  [/^(h|hrs?|hours?)$/, TICKS.hour],
  [/^(m|min|minutes?)$/, TICKS.minute],
  [/^(s|sec|seconds?)$/, TICKS.second],
  [/^(ms|milli(s|sec|seconds?)?)$/, TICKS.millisecond],
  [/^micro(s|sec|seconds?)?$/, TICKS.microsecond],
  [/^ticks?$/, 1n],
];

export class Timespan {
  private constructor(readonly ticks: bigint) {}

  static of(ticks: bigint | null): Timespan | null {
    return ticks !== null && BigInt.asIntN(64, ticks) === ticks ? new Timespan(ticks) : null;
  }

  /** `1.5h`, `15 seconds`, `1.02:03:04.5`, or a number of days. */
  static parse(written: string): Timespan | null {
    const text = written.trim();
    if (text.length > LONGEST_TEXT) return null;
    const [, amount, name = ''] = /^(-?\d+(?:\.\d+)?) *([a-z]*)$/.exec(text) ?? [];
    if (amount !== undefined) {
      const unit = UNITS.find(([pattern]) => pattern.test(name))?.[1];
      return unit ? Timespan.of(scaled(unit, amount.includes('.') ? Number(amount) : BigInt(amount))) : null;
    }
    const clock = /^(-)?(?:(\d+)\.)?(\d+):([0-5]?\d)(?::([0-5]?\d)(?:\.(\d+))?)?$/.exec(text);
    if (!clock) return null;
    const [, minus, d = '0', h = '0', m = '0', s = '0', f = ''] = clock;
    const ticks =
      (((BigInt(d) * 24n + BigInt(h)) * 60n + BigInt(m)) * 60n + BigInt(s)) * TICKS.second + ticksOfFraction(f);
    return Timespan.of(minus ? -ticks : ticks);
  }

  toString(): string {
    const size = this.ticks < 0n ? -this.ticks : this.ticks;
    const [days, fraction] = [size / TICKS.day, size % TICKS.second];
    const clock = [(size / TICKS.hour) % 24n, (size / TICKS.minute) % 60n, (size / TICKS.second) % 60n];
    const start = `${this.ticks < 0n ? '-' : ''}${days ? `${days}.` : ''}`;
    return `${start}${clock.map((part) => padded(part, 2)).join(':')}${fraction ? `.${padded(fraction, 7)}` : ''}`;
  }
}

/** The whole part is multiplied exactly, since epoch milliseconds often come as a real. */
export function scaled(ticks: bigint, factor: bigint | number): bigint | null {
  if (typeof factor === 'bigint') return ticks * factor;
  if (!Number.isFinite(factor)) return null;
  return ticks * BigInt(Math.trunc(factor)) + BigInt(Math.round(Number(ticks) * (factor % 1)));
}

function ticksOfFraction(digits: string): bigint {
  return BigInt(digits.slice(0, 7).padEnd(7, '0'));
}

function padded(number: bigint | number, width: number): string {
  return String(number).padStart(width, '0');
}
