// The JSON of a request's body, within limits.
import { JsonNode } from '../../json/node.js';
import { JsonError } from '../../json/scan.js';
import { counted } from '../../model/wording.js';
import { Refusal } from './receiver.js';

const MOST_EVENTS = 100_000;
const LINE_FEED = 0x0a;

/** One value, or one on each line. */
export function valuesIn(body: Buffer): JsonNode[] {
  // Each line would become an object in memory before any is counted.
  if (hasMoreLines(body, 10 * MOST_EVENTS)) throw tooManyEvents();
  try {
    const values = JsonNode.parseLines(body);
    if (values.length > 0) return values;
  } catch (error) {
    throw error instanceof JsonError ? new Refusal(400, `The body is not valid JSON: ${error.message}.`) : error;
  }
  throw new Refusal(400, 'The body is empty.');
}

function hasMoreLines(body: Buffer, most: number): boolean {
  let lines = 0;
  for (let at = body.indexOf(LINE_FEED); at >= 0 && lines <= most; at = body.indexOf(LINE_FEED, at + 1)) lines++;
  return lines > most;
}

export function linesOf(runs: Iterable<JsonNode[]>): Buffer[] {
  const events: Buffer[] = [];
  for (const run of runs) for (const node of run) if (events.push(node.line) > MOST_EVENTS) throw tooManyEvents();
  return events;
}

function tooManyEvents(): Refusal {
  return new Refusal(413, `The body holds more than the limit of ${counted(MOST_EVENTS, 'event')}.`);
}
