// When an event happened, for the targets that file events by time.
import { JsonNode } from '../json/node.js';
import type { JsonPath } from '../json/path.js';
import { SECOND } from '../model/window.js';
import { parseIso, parseUnix } from '../time/timestamps.js';

const USUAL_FIELDS = ['TimeGenerated', '@timestamp'];
/** As seconds this is the year 5138, and as milliseconds 1973. Each finer unit begins a thousand times higher. */
const FIRST_MILLISECONDS = 1e11;

/** `sent` is the event as the API sent it, and `shaped` what a rule or a pipeline has made of it. */
export function eventTimeOf(sent: Buffer, shaped: Buffer, path: JsonPath | undefined): number | undefined {
  return (path && firstTime(path.all(JsonNode.parse(sent)))) ?? usualTime(shaped) ?? usualTime(sent);
}

function usualTime(event: Buffer): number | undefined {
  if (!USUAL_FIELDS.some((field) => event.includes(field))) return undefined;
  const node = JsonNode.parse(event);
  return firstTime(USUAL_FIELDS.flatMap((field) => node.get(field) ?? []));
}

/** APIs write 0 or the year 1 where they have no time, and no target takes one before 1970. */
function firstTime(nodes: JsonNode[]): number | undefined {
  return nodes.map(({ text }) => timeIn(text.trim())).find((time) => time > 0);
}

function timeIn(text: string): number {
  if (!/^\d+(\.\d+)?(e\+?\d+)?$/i.test(text)) return parseIso(text);
  const unit = [SECOND, 1, 1e-3].find((_, finer) => Number(text) < FIRST_MILLISECONDS * 1000 ** finer);
  return parseUnix(text, unit ?? 1e-6);
}
