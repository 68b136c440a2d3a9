import { DAY, HOUR, MINUTE, SECOND } from './window.js';

/** `1 event`, `12,000 events`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** A length of time in the largest unit that fits twice: `0.4 s`, `90 s`, `5 min`. */
export function describeDuration(ms: number): string {
  const units: [number, string][] = [
    [DAY, 'days'],
    [HOUR, 'h'],
    [MINUTE, 'min'],
    [SECOND, 's'],
  ];
  const [length, unit] = units.find(([size]) => ms >= 2 * size) ?? [];
  return length === undefined ? `${(Math.max(ms, 0) / SECOND).toFixed(1)} s` : `${Math.round(ms / length)} ${unit}`;
}

/** Text from outside, without the line breaks, controls and direction marks by which it could pass for other output. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' ');
}
