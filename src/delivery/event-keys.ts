import { hash } from 'node:crypto';
import { scalarAt } from '../json/field.js';
import { JsonNode } from '../json/node.js';
import type { JsonPath } from '../json/path.js';
import { HASH_DIGITS } from './store/keys.js';

/** The dedupe key of each event. One in which a path finds nothing has no key. */
export function keysOf(events: Buffer[], paths: JsonPath[], prefix: string): (string | undefined)[] {
  return events.map((event) => {
    let text: string | undefined;
    for (const path of paths) {
      const part = jsonAt(event, path);
      if (part === '' || part === 'null' || part === '""') return undefined;
      text = text === undefined ? part : `${text}\n${part}`;
    }
    return prefix + hash('sha256', text ?? event).slice(0, HASH_DIGITS);
  });
}

function jsonAt(event: Buffer, path: JsonPath): string {
  return (
    (path.field && scalarAt(event, path.field)) ??
    path
      .all(JsonNode.parse(event))
      .map(({ json }) => json)
      .join()
  );
}
