// Times are shown in UTC, as in the log and in the commands.
import { describeWindow, isoTime, SECOND, type Window } from '../src/model/window.js';
import { describeDuration } from '../src/model/wording.js';

export interface IsoRange {
  from: string;
  to: string;
}

export const NOTHING = '–';

export function nameOf({ device, connector }: { device: string; connector: string }): string {
  return `${device}/${connector}`;
}

export function number(value: number): string {
  return value.toLocaleString('en-US');
}

export function duration(seconds: number | null): string {
  if (seconds === null) return NOTHING;
  return seconds < 2 ? `${Math.max(Math.round(seconds), 0)} s` : describeDuration(seconds * SECOND);
}

export function ago(time: string | null): string {
  return time === null ? NOTHING : `${duration((Date.now() - Date.parse(time)) / SECOND)} ago`;
}

export function moment(time: string | number): string {
  return new Date(time).toISOString().slice(0, 19).replace('T', ' ');
}

export function windowOf({ from, to }: IsoRange): Window {
  return { from: Date.parse(from), to: Date.parse(to) };
}

export function isoRangeOf({ from, to }: Window): IsoRange {
  return { from: isoTime(Math.round(from)), to: isoTime(Math.round(to)) };
}

export function span(range: IsoRange): string {
  return describeWindow(windowOf(range));
}

export function lengthOf({ from, to }: IsoRange): string {
  return duration((Date.parse(to) - Date.parse(from)) / SECOND);
}
