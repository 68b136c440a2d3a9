// The dedupe key of an event: a hash of what its rule's paths find, or else of its content.
import { hash } from 'node:crypto';
import { scalarAt } from '../../json/field.js';
import { leavesOf } from '../../json/leaves.js';
import { JsonNode } from '../../json/node.js';
import type { JsonPath } from '../../json/path.js';
import type { Events } from '../../model/page.js';
import { KeyIndex } from './key-index.js';
import { KeyList } from './key-list.js';

export interface CompiledRule {
  paths: JsonPath[];
  ignored?: string[];
}

export function keysOf(events: Events, { paths, ignored }: CompiledRule, prefix: string): KeyList {
  const keys = KeyList.blank(prefix, events.length);
  for (let nth = 0; nth < events.length; nth++) {
    const event = events.at(nth)!;
    const identity = idOf(event, paths) ?? contentOf(event, ignored);
    keys.setHash(nth, hash('sha256', identity, 'binary'));
  }
  return keys;
}

/** Events of one page that have the same content and no id are as many events. Each after the first gets its count. */
export function numberIdentical(keys: KeyList, events: Events, paths: JsonPath[]): KeyList {
  const counts = new KeyIndex(keys.length);
  for (let nth = 0; nth < keys.length; nth++) {
    const earlier = counts.lastSeen(keys, nth);
    counts.add(keys, nth, earlier + 1);
    if (earlier > 0 && idOf(events.at(nth)!, paths) === undefined)
      keys.setHash(nth, hash('sha256', `${keys.hexOf(nth)} ${earlier}`, 'binary'));
  }
  return keys;
}

function idOf(event: Buffer, paths: JsonPath[]): string | undefined {
  let text: string | undefined;
  for (const path of paths) {
    const part = jsonAt(event, path);
    if (part === '' || part === 'null' || part === '""') return undefined;
    text = text === undefined ? part : `${text}\n${part}`;
  }
  return text;
}

function contentOf(event: Buffer, ignored?: string[]): string | Buffer {
  return ignored ? leavesWithout(leavesOf(event), ignored) : event;
}

/** The same whatever the order of the fields. */
export function leavesWithout(leaves: Map<string, string>, ignored: string[]): string {
  return JSON.stringify([...leaves].filter(([path]) => !ignored.includes(path)).sort(([a], [b]) => (a < b ? -1 : 1)));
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
