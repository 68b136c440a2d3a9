// Turns a step's records into the calls of the steps after it.
import type { Content } from '../../../http/decoding/parts.js';
import { SIGNED_QUERY } from '../../../http/request.js';
import { fingerprint } from '../../../json/digest.js';
import { asObject, withMembers } from '../../../json/members.js';
import { printJson } from '../../../json/value.js';
import type { Bag } from '../../../kql/values/value.js';
import type { Events } from '../../../model/page.js';
import { isEnvelope } from '../blocks/response.js';
import { stepsFrom, type Step } from '../blocks/step.js';
import { placeholderText, type StepQuery } from '../blocks/step-query.js';
import { columnKey, columnNames, type Variables } from '../blocks/template.js';
import type { StepRun } from './step-run.js';

export interface Call extends Pick<StepRun, 'step' | 'columns' | 'parent'> {
  /** The same when the page that led to it is fetched again. */
  id: string;
}

/** As a call travels through the paging loop: the index of its step, its columns, and the record to join to. */
type Entry = [next: number, columns: Variables, parent: string | null];

const NOTHING = Buffer.from('{}');

/** A step's record as it is passed on: under its step's name and beside its parent's fields, if the step joins. */
export function joined({ step, parent }: StepRun, record: Buffer): Buffer {
  const isJoined = step.joinAs !== undefined && (parent !== undefined || step.next.length > 0);
  return isJoined ? withMembers(parent ?? NOTHING, [[step.joinAs!, record.toString()]]) : record;
}

export async function* callsIn(records: AsyncIterable<Content>, stepRun: StepRun): AsyncGenerator<Content> {
  const { next, response } = stepRun.step;
  const wanted = next.map(({ step }) => wantedBy(step));
  for await (const { document, events, badRecords = [] } of records) {
    const entries = [...events].flatMap((record) =>
      next.flatMap(({ query, step }, index) => {
        const parent = step.joinAs === undefined ? null : joined(stepRun, record).toString();
        const rows = query.run(asObject(record).toString());
        return rows.map((row): Entry => [index, columnsOf(row, query, wanted[index]!, stepRun.columns), parent]);
      }),
    );
    // An envelope is one record however many values it lists, and those are what the API's offset counts.
    const count =
      isEnvelope(response, document) && events.length > 0
        ? next[0]!.query.run(events.at(0)!.toString(), false).length
        : events.length + badRecords.length;
    yield { document, badRecords, events: entries.map((entry) => Buffer.from(JSON.stringify(entry))), count };
  }
}

/** Whether a call has a value for each of its placeholders, and at least one. */
export function isComplete(entry: Buffer): boolean {
  const values = Object.values((JSON.parse(entry.toString()) as Entry)[1]);
  return values.length > 0 && values.every(Boolean);
}

export function parseCalls(entries: Events, stepRun: StepRun): Call[] {
  const occurrences = new Map<string, number>();
  return entries.map((entry) => {
    const [next, columns, parent] = JSON.parse(entry.toString()) as Entry;
    // The signature of a download link is new in each answer.
    const name = fingerprint([next, Object.values(columns).map((value) => value?.replace(SIGNED_QUERY, ''))]).slice(
      0,
      12,
    );
    occurrences.set(name, (occurrences.get(name) ?? 0) + 1);
    const id = `${name}${occurrences.get(name)}`;
    return {
      id,
      step: stepRun.step.next[next]!.step,
      columns,
      parent: parent === null ? undefined : Buffer.from(parent),
    };
  });
}

function wantedBy(step: Step): Set<string> {
  const texts = stepsFrom(step).map(({ request, paging, attributes }) => [request, paging, attributes]);
  return new Set(columnNames(printJson(texts)).map(columnKey));
}

/** A field that is a column only because no `project` dropped it does not hide what an earlier step named. */
function columnsOf(row: Bag, query: StepQuery, wanted: Set<string>, inherited: Variables): Variables {
  const own = [...row].filter(
    ([name]) => wanted.has(columnKey(name)) && (query.columns.has(name) || !(columnKey(name) in inherited)),
  );
  return { ...inherited, ...Object.fromEntries(own.map(([name, value]) => [columnKey(name), placeholderText(value)])) };
}
