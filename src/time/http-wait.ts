import { DAY, SECOND } from '../model/window.js';

/** A header that says when: seconds from now, a Unix time in seconds or milliseconds, or a date. */
export function waitUntil(header: string | undefined, now: number): number | undefined {
  if (!header?.trim()) return undefined;
  const number = Number(header);
  const time = Number.isNaN(number)
    ? parseHttpDate(header)
    : number > 1e12
      ? number
      : number * SECOND + (number > 1e9 ? 0 : now);
  // A clock or a header that is far off must not park a connector for good.
  return Number.isNaN(time) ? undefined : Math.min(Math.max(time - now, 0), DAY);
}

/** An HTTP date is in UTC, also in the asctime form, which does not say so. */
function parseHttpDate(text: string): number {
  return Date.parse(/\d\d:\d\d:\d\d \d{4}\s*$/.test(text) ? `${text} GMT` : text);
}
