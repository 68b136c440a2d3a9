// When an event happened, for the targets that file events by time.
import type { ByteText } from '../json/byte-text.js';
import { fieldOf, mayHold, scalarAt, type Field } from '../json/field.js';
import { JsonNode } from '../json/node.js';
import type { JsonPath } from '../json/path.js';
import { SECOND } from '../model/window.js';
import { parseIso, parseUnix } from '../time/timestamps.js';

const USUAL_FIELDS = ['TimeGenerated', '@timestamp'].map((key) => fieldOf([key]));
/** As seconds this is the year 5138, and as milliseconds 1973. Each finer unit begins a thousand times higher. */
const FIRST_MILLISECONDS = 1e11;

/** `sent` is the event as the API sent it, and `shaped` what a rule or a pipeline has made of it. */
export function eventTimeOf(sent: Buffer, shaped: Buffer, path: JsonPath | undefined): number | undefined {
  return (path && timeAt(sent, path)) ?? usualTime(shaped) ?? (sent === shaped ? undefined : usualTime(sent));
}

function timeAt(event: Buffer, path: JsonPath): number | undefined {
  return (
    (path.field && timeOfField(event.toString('latin1'), path.field)) ??
    path
      .all(JsonNode.parse(event))
      .map(({ text }) => timeIn(text))
      .find(Boolean)
  );
}

function timeOfField(event: ByteText, field: Field): number | undefined {
  const json = scalarAt(event, field);
  return timeIn(json?.startsWith('"') ? (JSON.parse(json) as string) : json);
}

function usualTime(event: Buffer): number | undefined {
  const json = event.toString('latin1');
  for (const field of USUAL_FIELDS) {
    const time = mayHold(json, field) ? timeOfField(json, field) : undefined;
    if (time) return time;
  }
  return undefined;
}

/** APIs write 0 or the year 1 where they have no time, and no target takes one before 1970. */
function timeIn(written = ''): number | undefined {
  const text = written.trim();
  const time = /^\d+(\.\d+)?(e\+?\d+)?$/i.test(text) ? parseUnix(text, unitOf(Number(text))) : parseIso(text);
  return time > 0 ? time : undefined;
}

function unitOf(count: number): number {
  return [SECOND, 1, 1e-3].find((_, finer) => count < FIRST_MILLISECONDS * 1000 ** finer) ?? 1e-6;
}
