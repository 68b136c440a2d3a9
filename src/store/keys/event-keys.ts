// The dedupe key of an event: a hash of what its rule's paths find, or else of its content.
import { hash } from 'node:crypto';
import { bytesOf, type ByteText } from '../../json/byte-text.js';
import { scalarAt } from '../../json/field.js';
import { leavesOf } from '../../json/leaves.js';
import { Lines } from '../../json/lines.js';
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
  const setKey = (nth: number, id?: string): void =>
    keys.setHash(nth, hash('sha256', id ?? contentOf(events.at(nth)!, ignored), 'binary'));
  if (paths.length === 0) for (let nth = 0; nth < events.length; nth++) setKey(nth);
  else Lines.of(events).eachAsText(({ json }, start, end, nth) => setKey(nth, idOf(paths, json, start, end)));
  return keys;
}

/** Events of one page that have the same content and no id are as many events. Each after the first gets its count. */
export function numberIdentical(keys: KeyList, events: Events, paths: JsonPath[]): KeyList {
  const counts = new KeyIndex(keys.length);
  for (let nth = 0; nth < keys.length; nth++) {
    const earlier = counts.lastSeen(keys, nth);
    counts.add(keys, nth, earlier + 1);
    if (earlier > 0 && idOf(paths, events.at(nth)!.toString('latin1')) === undefined)
      keys.setHash(nth, hash('sha256', `${keys.hexOf(nth)} ${earlier}`, 'binary'));
  }
  return keys;
}

/** What the paths find in the event between `start` and `end`. Nothing if one of them finds nothing. */
function idOf(paths: JsonPath[], json: ByteText, start = 0, end = json.length): string | undefined {
  let id: string | undefined;
  for (const path of paths) {
    const part = (path.field && scalarAt(json, path.field, start, end)) ?? allAt(bytesOf(json.slice(start, end)), path);
    if (part === '' || part === 'null' || part === '""') return undefined;
    id = id === undefined ? part : `${id}\n${part}`;
  }
  return id;
}

function contentOf(event: Buffer, ignored?: string[]): string | Buffer {
  return ignored ? leavesWithout(leavesOf(event), ignored) : event;
}

/** The same whatever the order of the fields. */
export function leavesWithout(leaves: Map<string, string>, ignored: string[]): string {
  return JSON.stringify([...leaves].filter(([path]) => !ignored.includes(path)).sort(([a], [b]) => (a < b ? -1 : 1)));
}

function allAt(event: Buffer, path: JsonPath): string {
  return path
    .all(JsonNode.parse(event))
    .map(({ json }) => json)
    .join();
}
