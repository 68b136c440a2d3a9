import { NOW, slotted, type Definition } from '../formula.js';
import { Datetime, scaled, TICKS, Timespan } from '../values/times.js';
import { chosen, define, naming, requireCount } from './define.js';

interface Period {
  /** How many have begun since the calendar did. */
  count(time: Datetime): bigint;
  add(time: Datetime, amount: bigint): Datetime | null;
  start(count: bigint): Datetime | null;
}

function ofTicks(size: bigint, lead = 0n): Period {
  return {
    count: ({ ticks }) => (ticks + lead) / size,
    add: (time, amount) => time.plus(amount * size),
    start: (count) => Datetime.of(count * size - lead),
  };
}

function ofMonths(size: bigint): Period {
  const months = ({ date }: Datetime): bigint => BigInt(date.getUTCFullYear() * 12 + date.getUTCMonth());
  const dayIn = (month: bigint, day: number): Datetime | null =>
    Datetime.ofDay(Number(month / 12n), Number(month % 12n) + 1, day) ?? (day > 28 ? dayIn(month, day - 1) : null);
  return {
    count: (time) => months(time) / size,
    add: (time, amount) =>
      dayIn(months(time) + amount * size, time.date.getUTCDate())?.plus(time.ticks % TICKS.day) ?? null,
    start: (count) => dayIn(count * size, 1),
  };
}

const PERIODS = {
  year: ofMonths(12n),
  quarter: ofMonths(3n),
  month: ofMonths(1n),
  // Weeks start on Sunday, and the calendar on a Monday.
  week: ofTicks(TICKS.week, TICKS.day),
  day: ofTicks(TICKS.day),
  hour: ofTicks(TICKS.hour),
  minute: ofTicks(TICKS.minute),
  second: ofTicks(TICKS.second),
  millisecond: ofTicks(TICKS.millisecond),
  microsecond: ofTicks(TICKS.microsecond),
  nanosecond: {
    count: ({ ticks }) => ticks * 100n,
    add: (time, amount) => time.plus(amount / 100n),
    start: (count) => Datetime.of(count / 100n),
  },
} satisfies Record<string, Period>;

function dayOfYear(time: Datetime): number {
  return Number((time.ticks - PERIODS.year.start(PERIODS.year.count(time))!.ticks) / TICKS.day) + 1;
}

/** In ISO 8601, a week belongs to the year of its Thursday. */
function weekOfYear(time: Datetime): number {
  const thursday = time.plus((3n - ((time.ticks / TICKS.day) % 7n)) * TICKS.day)!;
  return Math.ceil(dayOfYear(thursday) / 7);
}

const PARTS = {
  year: ({ date }) => date.getUTCFullYear(),
  quarter: ({ date }) => Math.floor(date.getUTCMonth() / 3) + 1,
  month: ({ date }) => date.getUTCMonth() + 1,
  week_of_year: weekOfYear,
  weekofyear: weekOfYear,
  day: ({ date }) => date.getUTCDate(),
  dayofyear: dayOfYear,
  hour: ({ date }) => date.getUTCHours(),
  minute: ({ date }) => date.getUTCMinutes(),
  second: ({ date }) => date.getUTCSeconds(),
  millisecond: ({ date }) => date.getUTCMilliseconds(),
  microsecond: ({ ticks }) => Number((ticks % TICKS.second) / TICKS.microsecond),
  nanosecond: ({ ticks }) => Number(ticks % TICKS.second) * 100,
} satisfies Record<string, (time: Datetime) => number>;

const part = (of: (time: Datetime) => number): Definition => define(['datetime'], 'int', (time) => BigInt(of(time)));

const startOf = ({ start, count }: Period): Definition =>
  define(['datetime', 'long?'], 'datetime', (time, offset = 0n) => start(count(time) + offset));

const endOf = ({ start, count }: Period): Definition =>
  define(['datetime', 'long?'], 'datetime', (time, offset = 0n) => start(count(time) + offset + 1n)?.plus(-1n));

/** Longs keep every digit, and reals their fraction. */
function fromUnix(unit: bigint, divisor = 1n): Definition {
  const whole = define(['long'], 'datetime', (amount) => Datetime.fromUnix(amount / divisor, unit));
  const real = define(['real'], 'datetime', (amount) => Datetime.fromUnix(amount, unit));
  return (args, site) => (unit > TICKS.microsecond ? real : whole)(args, site);
}

function fromNow(sign: bigint, least: number): Definition {
  const moved = define(['datetime', 'timespan?'], 'datetime', (now, span) => now.plus(sign * (span?.ticks ?? 0n)));
  return (args, site) => {
    requireCount(args, site, least, 1);
    return moved([slotted('datetime', NOW), ...args], site);
  };
}

function timeOfDay(hour: number, minute: number, second: number): bigint | null {
  const isValid = Math.min(hour, minute, second) >= 0 && hour < 24 && minute < 60 && second < 60;
  return isValid
    ? BigInt(Math.trunc(hour) * 60 + Math.trunc(minute)) * TICKS.minute + scaled(TICKS.second, second)!
    : null;
}

const fromParts = define(['real', 'real', 'real', 'real?', 'real?', 'real?'], 'datetime', (y, M, d, H, m, s) => {
  const clock = timeOfDay(H ?? 0, m ?? 0, s ?? 0);
  return clock === null ? null : Datetime.ofDay(y, M, d)?.plus(clock);
});

function format(time: Datetime, pattern: string): string {
  const hour = PARTS.hour(time);
  const fields = {
    M: PARTS.month,
    d: PARTS.day,
    H: PARTS.hour,
    h: () => hour % 12 || 12,
    m: PARTS.minute,
    s: PARTS.second,
  };
  return pattern.replace(/([yMdHhmsfF])\1*|tt/g, (field, letter: keyof typeof fields | 'y' | 'f' | 'F') => {
    if (field === 'tt') return hour < 12 ? 'AM' : 'PM';
    if (letter === 'f' || letter === 'F') {
      const digits = time.toString().slice(-8, -1).slice(0, field.length);
      return letter === 'f' ? digits : digits.replace(/0+$/, '');
    }
    const number = letter === 'y' ? PARTS.year(time) % (field.length > 2 ? 10_000 : 100) : fields[letter](time);
    return String(number).padStart(field.length, '0');
  });
}

export const TIME: Record<string, Definition> = {
  now: fromNow(1n, 0),
  ago: fromNow(-1n, 1),
  datetime_add: naming(
    PERIODS,
    0,
    define(['string', 'long', 'datetime'], 'datetime', (name, amount, time) => chosen(PERIODS, name).add(time, amount)),
  ),
  datetime_diff: naming(
    PERIODS,
    0,
    define(['string', 'datetime', 'datetime'], 'long', (name, later, earlier) => {
      const { count } = chosen(PERIODS, name);
      return count(later) - count(earlier);
    }),
  ),
  datetime_part: naming(
    PARTS,
    0,
    define(['string', 'datetime'], 'int', (name, time) => BigInt(chosen(PARTS, name)(time))),
  ),
  getyear: part(PARTS.year),
  getmonth: part(PARTS.month),
  monthofyear: part(PARTS.month),
  weekofyear: part(weekOfYear),
  week_of_year: part(weekOfYear),
  dayofyear: part(dayOfYear),
  dayofmonth: part(PARTS.day),
  hourofday: part(PARTS.hour),
  dayofweek: define(['datetime'], 'timespan', ({ date }) => Timespan.of(BigInt(date.getUTCDay()) * TICKS.day)),
  startofday: startOf(PERIODS.day),
  startofweek: startOf(PERIODS.week),
  startofmonth: startOf(PERIODS.month),
  startofyear: startOf(PERIODS.year),
  endofday: endOf(PERIODS.day),
  endofweek: endOf(PERIODS.week),
  endofmonth: endOf(PERIODS.month),
  endofyear: endOf(PERIODS.year),
  make_datetime: (args, site) =>
    (args.length === 1 ? define(['datetime'], 'datetime', (time) => time) : fromParts)(args, site),
  make_timespan: define(['real', 'real', 'real?', 'real?'], 'timespan', (a, b, c, d) => {
    const [days, clock] = d === undefined ? [0n, timeOfDay(a, b, c ?? 0)] : [scaled(TICKS.day, a), timeOfDay(b, c!, d)];
    return days === null || clock === null ? null : Timespan.of(days + clock);
  }),
  unixtime_seconds_todatetime: fromUnix(TICKS.second),
  unixtime_milliseconds_todatetime: fromUnix(TICKS.millisecond),
  unixtime_microseconds_todatetime: fromUnix(TICKS.microsecond),
  unixtime_nanoseconds_todatetime: fromUnix(1n, 100n),
  format_datetime: define(['datetime', 'string'], 'string', format),
};
