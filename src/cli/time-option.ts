import { InvalidArgumentError, type Command } from 'commander';
import { messageOf } from '../model/failure.js';
import type { Window } from '../model/window.js';
import { timezone } from '../schema/cron.js';
import { parseTime } from '../time/typed.js';

export function anyTime(text: string): number {
  try {
    return parseTime(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

export function pastTime(text: string): number {
  const time = anyTime(text);
  if (time > Date.now()) throw new InvalidArgumentError('That is in the future.');
  return time;
}

export interface RangeFlags {
  from?: string;
  to?: string;
  timezone: string;
}

export function withRangeFlags(command: Command): Command {
  return command
    .option('--from <time>', 'the start of the range: ISO 8601, a date, or relative, as -7d')
    .option('--to <time>', 'its end, exclusive; by default, now')
    .option('--timezone <zone>', 'the zone of a time without an offset', 'UTC');
}

/** Ends the command as wrong usage if the flags make no range. */
export function rangeOf(flags: RangeFlags, command: Command): Window | undefined {
  const refuse = (flag: string, why: string): never => command.error(`error: --${flag} ${why}`);
  if (flags.from === undefined) return flags.to === undefined ? undefined : refuse('to', 'needs --from.');
  const zone = timezone.safeParse(flags.timezone);
  if (!zone.success) return refuse('timezone', zone.error.issues[0]!.message);
  const timeOf = (flag: 'from' | 'to'): number => {
    try {
      return parseTime(flags[flag] ?? 'now', zone.data);
    } catch (error) {
      return refuse(flag, `${messageOf(error)}.`);
    }
  };
  const range = { from: timeOf('from'), to: timeOf('to') };
  return range.from < range.to ? range : refuse('to', 'must be later than --from.');
}
