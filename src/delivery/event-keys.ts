import { hash } from 'node:crypto';
import { JsonNode } from '../json/node.js';
import type { JsonPath } from '../json/path.js';

/** The dedupe key of each event. One in which a path finds nothing has no key. */
export function keysOf(events: Buffer[], paths: JsonPath[], prefix: string): (string | undefined)[] {
  return events.map((event) => {
    if (paths.length === 0) return prefix + hash('sha256', event).slice(0, 28);
    const node = JsonNode.parse(event);
    const parts = paths.map((path) =>
      path
        .all(node)
        .map(({ json }) => json)
        .join(),
    );
    if (parts.some((part) => part === '' || part === 'null' || part === '""')) return undefined;
    return prefix + hash('sha256', parts.join('\n')).slice(0, 28);
  });
}
