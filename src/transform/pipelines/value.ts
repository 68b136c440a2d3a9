// An event as a pipeline sees it. A change is only noted beside the bytes that the API sent, and all else is copied
// from them at the end. A change makes a new value, so routes share an event without copying it.
import { fromByteText, quoted, type ByteText } from '../../json/byte-text.js';
import { printJson } from '../../json/value.js';
import { JsonView } from '../../json/view.js';

/** Each is compared with every member, so beyond this a map is quicker. */
const MOST_EDITS = 16;

const EMPTY_OBJECT = JsonView.parse('{}');

export type Value = JsonView | Edited | string | Value[] | Map<string, Value>;

/** An object as it was written, with the members that have been set or removed since. */
class Edited {
  constructor(
    readonly original: JsonView,
    readonly edits: { key: string; value: Value | undefined }[],
  ) {}
}

export function fromPlain(plain: unknown): Value {
  return typeof plain === 'string' ? plain : JsonView.of(Buffer.from(printJson(plain)));
}

export function jsonOf(value: Value): ByteText {
  if (typeof value === 'string') return quoted(value);
  if (value instanceof JsonView) return value.json;
  if (value instanceof Edited)
    return value.original.changed(
      value.edits.map(({ key, value: member }) => ({ key, json: member === undefined ? member : jsonOf(member) })),
    );
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  return `{${Array.from(value, ([key, member]) => `${quoted(key)}:${jsonOf(member)}`).join(',')}}`;
}

export function print(value: Value): string {
  return fromByteText(jsonOf(value));
}

export function viewOf(value: Value): JsonView {
  return value instanceof JsonView ? value : JsonView.of(jsonOf(value));
}

export function stringIn(value: Value): string | undefined {
  if (value instanceof JsonView) return value.type === 'string' ? value.text : undefined;
  return typeof value === 'string' ? value : undefined;
}

/** A string as it is, and anything else as JSON. */
export function textIn(value: Value): string {
  return stringIn(value) ?? print(value);
}

export function isNull(value: Value): boolean {
  return value instanceof JsonView && value.type === 'null';
}

/** A copy that may be changed. */
export function membersOf(value: Value): Map<string, Value> | undefined {
  if (value instanceof JsonView) return value.type === 'object' ? new Map(value.entries()) : undefined;
  if (!(value instanceof Edited)) return value instanceof Map ? new Map(value) : undefined;
  return value.edits.reduce((members, edit) => put(members, edit.key, edit.value), membersOf(value.original)!);
}

function put(members: Map<string, Value>, key: string, value: Value | undefined): Map<string, Value> {
  if (value === undefined) members.delete(key);
  else members.set(key, value);
  return members;
}

export function elementsOf(value: Value): Value[] | undefined {
  if (value instanceof JsonView) return value.type === 'array' ? value.children() : undefined;
  return Array.isArray(value) ? value : undefined;
}

function child(value: Value, key: string): Value | undefined {
  if (value instanceof Edited) {
    for (const edit of value.edits) if (edit.key === key) return edit.value;
    return value.original.get(key);
  }
  if (value instanceof JsonView && value.type === 'object') return value.get(key);
  if (value instanceof Map) return value.get(key);
  return /^\d+$/.test(key) ? elementsOf(value)?.[Number(key)] : undefined;
}

/** Where the key that begins at `from` in a path ends. A key may itself hold dots, as `@odata.type` does. */
function dottedEnd(value: Value, path: string[], from: number): number | undefined {
  for (let end = from + 1, key = path[from]!; end < path.length;) {
    if (child(value, (key += `.${path[end++]}`)) !== undefined) return end;
  }
  return undefined;
}

/** What lies at `path`, from its step `from` on. */
export function read(value: Value, path: string[], from = 0): Value | undefined {
  if (from === path.length) return value;
  const found = child(value, path[from]!);
  if (found !== undefined) return read(found, path, from + 1);
  const end = dottedEnd(value, path, from);
  return end === undefined ? undefined : read(child(value, path.slice(from, end).join('.'))!, path, end);
}

/** `value` with `change` at `path`, or without that field if there is no `change`. Missing objects are made. */
export function written(value: Value, path: string[], change: Value | undefined, from = 0): Value {
  const key = path[from]!;
  if (from === path.length - 1) return withChild(value, key, change);
  const found = child(value, key);
  const end = found === undefined ? dottedEnd(value, path, from) : undefined;
  if (end !== undefined) return written(value, [path.slice(from, end).join('.'), ...path.slice(end)], change);
  const holder = found === undefined || isNull(found) ? EMPTY_OBJECT : found;
  return withChild(value, key, written(holder, path, change, from + 1));
}

function withChild(holder: Value, key: string, value: Value | undefined): Value {
  if (holder instanceof JsonView && holder.type === 'object') return new Edited(holder, [{ key, value }]);
  if (holder instanceof Edited && holder.edits.length < MOST_EDITS) {
    const edits = holder.edits.slice();
    let place = 0;
    while (place < edits.length && edits[place]!.key !== key) place++;
    // One that was removed comes back at the end, which only a map can say.
    if (place === edits.length || (edits[place]!.value !== undefined && value !== undefined)) {
      edits[place] = { key, value };
      return new Edited(holder.original, edits);
    }
  }
  const members = membersOf(holder);
  if (members) return put(members, key, value);
  if (child(holder, key) === undefined)
    throw new Error(`"${key}" cannot be set, as what should hold it is not an object`);
  return elementsOf(holder)!.toSpliced(Number(key), 1, ...(value === undefined ? [] : [value]));
}
