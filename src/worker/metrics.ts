// Prometheus metrics. Requests are counted by this worker; the rest is read from the workflows, so every worker agrees.
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { Status } from '../control/status.js';
import type { Observer } from '../http/context.js';
import { askedWait } from '../http/status.js';
import { SECOND } from '../model/window.js';

const labelNames = ['device', 'connector'] as const;

const seconds = (time: string | null): number | null => (time === null ? null : Date.parse(time) / SECOND);

const FROM_STATUS: [name: string, help: string, value: (row: Status) => number | null][] = [
  ['events_total', 'Events delivered.', (row) => row.events],
  ['bytes_total', 'Bytes of the events delivered.', (row) => row.bytes],
  ['duplicates_dropped_total', 'Events that dedupe dropped.', (row) => row.duplicates],
  ['dead_letters_total', 'Events written to the dead-letter file.', (row) => row.deadLetters],
  [
    'open_dead_letters',
    "Dead letters in this worker's data dir that are neither resent nor dropped.",
    (row) => row.openDeadLetters,
  ],
  [
    'lag_seconds',
    'How far the cursor of a connector that is not parked is behind the present.',
    (row) => (isParked(row) ? null : row.lagSeconds),
  ],
  ['last_success_timestamp_seconds', 'When a poll last succeeded.', (row) => seconds(row.lastSuccessAt)],
  ['last_event_timestamp_seconds', 'When an event last came.', (row) => seconds(row.lastEventAt)],
];

function isParked({ state }: Status): boolean {
  return state !== 'running' && state !== 'failing';
}

export class Metrics {
  readonly #own = new Registry();
  readonly #requests = new Counter({
    name: 'pollard_requests_total',
    help: 'Requests that this worker sent to the API, by status; "none" where no answer came.',
    labelNames: [...labelNames, 'status'],
    registers: [this.#own],
  });
  readonly #throttled = new Counter({
    name: 'pollard_throttled_seconds_total',
    help: 'Time that this worker waited for a rate limit, or was told to wait.',
    labelNames,
    registers: [this.#own],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#own });
  }

  readonly observe = (device: string, connector: string): Observer => {
    const throttled = (ms: number): void => this.#throttled.inc({ device, connector }, ms / SECOND);
    return {
      throttled,
      exchanged: ({ response }) => {
        this.#requests.inc({ device, connector, status: response?.status ?? 'none' });
        throttled((response && !response.ok && askedWait(response)) || 0);
      },
    };
  };

  render(rows: Status[]): Promise<string> {
    const registers = [new Registry()];
    for (const [name, help, valueOf] of FROM_STATUS) {
      const metric = new (name.endsWith('_total') ? Counter : Gauge)({
        name: `pollard_${name}`,
        help,
        labelNames,
        registers,
      });
      for (const row of rows.filter((each) => valueOf(each) !== null))
        metric.inc({ device: row.device, connector: row.connector }, valueOf(row)!);
    }
    const help = "1, with the connector's state and the cause of a stall in its labels.";
    const states = new Gauge({
      name: 'pollard_connector_state',
      help,
      labelNames: [...labelNames, 'state', 'cause'],
      registers,
    });
    for (const { device, connector, state, cause } of rows)
      states.set({ device, connector, state, cause: cause ?? '' }, 1);
    return Registry.merge([...registers, this.#own]).metrics();
  }
}
