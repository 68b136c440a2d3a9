import type { ByteText } from '../../json/byte-text.js';
import { isoTime, type Window } from '../../model/window.js';
import { fromPlain, jsonOf, read, written, type Value } from './value.js';

/** Where a page of events came from. */
export interface Origin {
  device: string;
  tenant?: string;
  connector: string;
  window: Window;
  /** It serves as the present, so that the events come out the same however long they wait. */
  collectedAt: number;
}

/** A dotted path, taken apart. */
export type Field = string[];

const INGEST = '_ingest';

/** What a pipeline finds under `_ingest`. */
export function ingestOf(
  { device, tenant, connector, window, collectedAt }: Origin,
  labels: Record<string, string> = {},
  table?: string,
): Value {
  const times = { from: isoTime(window.from), to: isoTime(window.to) };
  return fromPlain({ device, tenant, labels, connector, table, window: times, timestamp: isoTime(collectedAt) });
}

/** An event on its way through pipelines. */
export class Draft {
  /** The targets that it was sent to by name, and as what. */
  readonly rerouted: { target: string; draft: Draft }[] = [];
  /** `final` ends the pipelines that are running; `dropped` ends the event. */
  fate?: 'final' | 'dropped';

  constructor(
    public body: Value,
    public ingest: Value,
  ) {}

  copy(): Draft {
    return new Draft(this.body, this.ingest);
  }

  get line(): ByteText {
    return jsonOf(this.body);
  }

  get(field: Field): Value | undefined {
    return field[0] === INGEST ? read(this.ingest, field, 1) : read(this.body, field);
  }

  require(field: Field): Value {
    const value = this.get(field);
    if (value === undefined) throw new Error(`the field "${field.join('.')}" is missing`);
    return value;
  }

  /** No value removes the field. */
  set(field: Field, value: Value | undefined): void {
    if (value === undefined && this.get(field) === undefined) return;
    if (field[0] === INGEST && field.length > 1) this.ingest = written(this.ingest, field, value, 1);
    else this.body = written(this.body, field, value);
  }
}
