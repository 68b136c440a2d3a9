// The four timestamp formats: how each writes the bounds of a request, and reads the times of an answer.
import { messageOf } from '../../../model/failure.js';
import { SECOND } from '../../../model/window.js';
import type { Scope } from '../../../schema/scope.js';
import {
  ISO_8601,
  patternParts,
  timeFormat,
  UNIX_MILLISECONDS,
  UNIX_SECONDS,
  type TimeFormat,
} from '../../../time/dotnet-format.js';
import { parseDateTime, parserOf, parseUnix } from '../../../time/timestamps.js';
import type { EndpointBlock } from './properties.js';

export interface Timestamps extends TimeFormat {
  /** For messages. */
  name: string;
  /** Epoch milliseconds, or NaN. A time without an offset is in UTC. */
  parse(text: string): number;
}

const NAMED = {
  Iso8601: { ...timeFormat(ISO_8601), parse: parseDateTime },
  UnixSeconds: { ...UNIX_SECONDS, parse: (text: string) => parseUnix(text, SECOND) },
  UnixMilliseconds: { ...UNIX_MILLISECONDS, parse: (text: string) => parseUnix(text, 1) },
};

export function compileTimestamps(
  {
    TimestampFormat: name,
    TimestampCustomFormat: pattern,
  }: Pick<EndpointBlock, 'TimestampFormat' | 'TimestampCustomFormat'>,
  scope: Scope,
): Timestamps | undefined {
  if (name !== 'Custom') return { name, ...NAMED[name] };
  const here = scope.at('TimestampCustomFormat');
  if (pattern === undefined) return here.error('is missing. The format Custom needs it, as in yyyy-MM-dd HH:mm:ss.');
  if (!patternParts(pattern).some((part) => 'field' in part && part.field.startsWith('y')))
    return here.error(`"${pattern}" has no year. Write a .NET pattern such as yyyy-MM-dd HH:mm:ss.`);
  try {
    return { name: pattern, ...timeFormat(pattern), parse: parserOf(pattern) };
  } catch (error) {
    return here.error(`${messageOf(error)}.`);
  }
}
