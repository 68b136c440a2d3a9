// Where an answer has its events, and which of their fields are the id and the times.
import { allEventsAt } from '../../../http/decoding/json.js';
import { holdsRecords, listsIn } from '../../../http/decoding/unread-records.js';
import type { JsonNode } from '../../../json/node.js';
import { JsonPath } from '../../../json/path.js';
import { pathTo, wordsIn } from './parameters.js';
import type { Answer } from './probe.js';
import { wholeTimeIn, type WrittenTime } from './written-time.js';

const EVENTS_KEY = /^(items|data|results?|events|logs|records|entries|values?|resources|hits|edges|nodes|rows)$/i;
const ID_KEYS = [/^(uuid|guid|event (uu)?id)$/, /^id$/, /^(log|record|entry|audit|document|sys|unique) id$/];
const UPDATE_KEY = /updated|modified|changed|edited/;
const TIME_KEY = /time|date|created|occurred|published|\b(at|ts|when)$/;
/** Such a time lies in the future, or comes later in a record's life. */
const OTHER_TIME_KEY = /due|expir|clos|end|delet|birth|last (login|seen)/;
/** Names that only wrap an event. The id of any other object in it is that of a user, a host or the like. */
const WRAPPER_KEY = /^(node|source|attributes|fields|event|data|metadata|meta|properties)$/;
const MOST_SAMPLES = 1000;

/** What the config's reader should know. A `doubt` is something that could not be found out. */
export interface Notes {
  found(text: string): void;
  doubt(text: string): void;
}

interface Column {
  path: JsonPath;
  key: string;
}

export interface TimeColumn extends Column {
  /** How the events write it, and the range that they span. */
  written: WrittenTime;
  oldest: number;
  newest: number;
}

/** What the events of an API look like. */
export class Listing {
  readonly path: JsonPath;
  readonly isLines: boolean;
  readonly id?: Column;
  /** When an event happened, and when its record was last changed. */
  readonly created?: TimeColumn;
  readonly updated?: TimeColumn;

  constructor(first: Answer, notes: Notes) {
    this.isLines = first.document.length > 1 || /nd-?json|jsonl/i.test(first.response.header('content-type') ?? '');
    this.path = new JsonPath(this.isLines ? '$' : eventsPathIn(first.document[0], notes));
    const events = this.eventsIn(first).slice(0, MOST_SAMPLES);
    const columns = events[0] ? columnsOf(events[0], []) : [];
    const valuesOf = ({ path }: Column): string[] =>
      events.flatMap((event) =>
        path.all(event).flatMap(({ type, text }) => (type === 'null' || text === '' ? [] : text)),
      );
    const ids = ID_KEYS.flatMap((pattern) => columns.filter(({ key }) => pattern.test(wordsIn(key))));
    this.id = ids.find((column) => new Set(valuesOf(column)).size === events.length);

    const times = columns.flatMap((column): TimeColumn[] => {
      const name = wordsIn(column.key);
      const written = valuesOf(column).flatMap((text) => wholeTimeIn(text) ?? []);
      const isNamed = TIME_KEY.test(name) || UPDATE_KEY.test(name);
      if (written.length < events.length || OTHER_TIME_KEY.test(name) || (written[0]!.isNumber && !isNamed)) return [];
      const all = written.map(({ time }) => time);
      return [{ ...column, written: written[0]!, oldest: Math.min(...all), newest: Math.max(...all) }];
    });
    const others = times.filter(({ key }) => !UPDATE_KEY.test(wordsIn(key)));
    this.updated = times.find((column) => !others.includes(column));
    this.created = others.find(({ key }) => TIME_KEY.test(wordsIn(key))) ?? others[0];
  }

  eventsIn({ document }: Answer): JsonNode[] {
    return allEventsAt([this.path], document);
  }

  /** Names for an answer's events, by which two answers are compared. */
  keysIn(answer: Answer): string[] {
    return this.eventsIn(answer).map((event) => (this.id?.path.last([event]) ?? event).json);
  }
}

function eventsPathIn(body: JsonNode | undefined, notes: Notes): string {
  const lists = (body ? [...listsIn(body)] : []).map((list) => ({
    path: pathTo(list.keys),
    length: holdsRecords(list) ? list.node.children().length : 0,
    isNamed: EVENTS_KEY.test(list.keys.at(-1) ?? 'items'),
  }));
  const [best, ...others] = lists.sort((a, b) => Number(b.isNamed) - Number(a.isNamed) || b.length - a.length);
  if (!best) {
    notes.doubt('The answer holds no list, so all of it is taken as one event. Check eventsJsonPaths.');
    return '$';
  }
  const rivals = others.filter(({ length }) => length > 0).map(({ path }) => path);
  if (best.length === 0)
    notes.doubt(`The list at ${best.path} is empty, so little could be tried. Import a request that finds events.`);
  else notes.found(`The events are at ${best.path}.`);
  if (rivals.length > 0)
    notes.doubt(
      `The answer also has records at ${rivals.slice(0, 5).join(', ')}. Add them to eventsJsonPaths if they are events.`,
    );
  return best.path;
}

/** The outer ones first. */
function columnsOf(node: JsonNode, keys: string[]): Column[] {
  const entries = node.entries().filter(([key]) => key.length < 100);
  const own = entries.filter(([, { type }]) => type === 'string' || type === 'number');
  const wrappers = keys.length < 2 ? entries.filter(([key]) => WRAPPER_KEY.test(wordsIn(key))) : [];
  return [
    ...own.map(([key]) => ({ key, path: new JsonPath(pathTo([...keys, key])) })),
    ...wrappers.flatMap(([key, inner]) => columnsOf(inner, [...keys, key])),
  ];
}
