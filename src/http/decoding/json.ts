import { JsonNode } from '../../json/node.js';
import type { JsonPath } from '../../json/path.js';
import { JsonError } from '../../json/scan.js';
import { Failure } from '../../model/failure.js';
import type { Secrets } from '../../model/secrets.js';
import { describeRequest } from '../request.js';
import type { HttpResponse } from '../response.js';

/** The values of a body: one, or one on each line. A 204 has none, and any other empty body is a failure. */
export async function decodeJson(response: HttpResponse, secrets: Secrets): Promise<JsonNode[]> {
  return parseBody(await response.utf8(), response, secrets);
}

export function parseBody(bytes: Buffer, response: HttpResponse, secrets: Secrets, mayTouch = false): JsonNode[] {
  try {
    const values = JsonNode.parseLines(bytes, mayTouch);
    if (values.length > 0 || response.status === 204) return values;
  } catch (error) {
    throw error instanceof JsonError ? notJson(error, bytes, response, secrets) : error;
  }
  throw unreadable(response, 'JSON', 'it is empty.');
}

export function notJson(error: JsonError, bytes: Buffer, response: HttpResponse, secrets: Secrets): Failure {
  // What begins like JSON is a page of events, and those stay out of messages.
  const head = secrets.excerpt(bytes.toString('utf8', 0, 20_000)).trim();
  return unreadable(response, 'JSON', `${error.message}.${/^[^[{]/.test(head) ? ` It begins: ${head}` : ''}`);
}

export function unreadable(response: HttpResponse, format: string, why: string): Failure {
  const message = `The response to ${describeRequest(response.request)} is not valid ${format}: ${why}`;
  return new Failure(message, { kind: 'response', summary: `response is not valid ${format}` });
}

export function isUnreadable(error: unknown): boolean {
  return error instanceof Failure && error.traits.summary.startsWith('response is not valid ');
}

/** What the paths find, some at a time: each element of an array, and any other value as one event. */
export function* eventsAt(paths: JsonPath[], document: JsonNode[]): Generator<JsonNode[]> {
  // Line by line, or the order of a stream's events would depend on how its bytes arrive.
  for (const values of paths.length > 1 ? document.map((value) => [value]) : [document]) {
    for (const path of paths) for (const found of path.inRuns(values)) yield* eventsAmong(found);
  }
}

function* eventsAmong(found: JsonNode[]): Generator<JsonNode[]> {
  const isEvent = ({ type }: JsonNode): boolean => type !== 'array' && type !== 'null';
  if (found.every(isEvent)) yield found;
  else for (const node of found) yield* isEvent(node) ? [[node]] : node.childrenInRuns();
}

export function allEventsAt(paths: JsonPath[], document: JsonNode[]): JsonNode[] {
  return [...eventsAt(paths, document)].flat();
}
