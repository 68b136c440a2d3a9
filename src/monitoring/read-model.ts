// Status and coverage for the HTTP API. However many scrapes and pages ask, Temporal is read at the same rate.
import type { Cluster } from '../control/cluster.js';
import { deviceOfTenant, parseSelector } from '../model/ids.js';
import { MINUTE, SECOND } from '../model/window.js';
import type { LogSize } from '../store/trim.js';
import { asWorkerSees, withReplaysFolded } from './connector-rows.js';
import { findCoverage, type ConnectorCoverage } from './coverage/coverage.js';
import { findingsIn, NO_FINDINGS, type Findings } from './findings.js';
import { findStatus, type Status } from './status.js';

const FRESH_MS = SECOND;
/** A reading that was slow is kept for longer, so that reading takes no more than a fifth of the time. */
const REST_FACTOR = 4;
const STARTING_MS = MINUTE;

export class ReadModel {
  readonly #startedAt = Date.now();
  readonly #status = new Shared(() => findStatus(this.cluster));
  readonly #coverage = new Shared(() => findCoverage(this.cluster));
  readonly #logSize = new Shared(() => this.cluster.store.trimmer.size());
  readonly #streams = new Shared(() => this.cluster.store.streams.list());
  readonly #findings = new Shared(async () => (this.#found = await findingsIn(this.cluster.store, this.#found)));
  #found = NO_FINDINGS;

  constructor(private readonly cluster: Cluster) {}

  get isStarting(): boolean {
    return Date.now() - this.#startedAt < STARTING_MS;
  }

  /** One row for each connector, with its replays. */
  async connectors(): Promise<Status[]> {
    const [rows, streams] = await Promise.all([this.#status.get(), this.#streams.get().catch(() => [])]);
    return withReplaysFolded(
      rows.map((row) => asWorkerSees(row, this.isStarting)),
      streams,
    );
  }

  /** None while the store fails, which the rows of the status then say. */
  findings(): Promise<Findings> {
    return this.#findings.get().catch(() => NO_FINDINGS);
  }

  async status(selector?: string): Promise<Status[]> {
    return selected(await this.#status.get(), selector) ?? findStatus(this.cluster, selector);
  }

  async coverage(selector?: string): Promise<ConnectorCoverage[]> {
    return selected(await this.#coverage.get(), selector) ?? findCoverage(this.cluster, selector);
  }

  /** Nothing while the store fails, which the rows of the status then say. */
  logSize(): Promise<LogSize | undefined> {
    return this.#logSize.get().catch(() => undefined);
  }

  /** After a change, so that whoever made it sees it. */
  forget(): void {
    for (const shared of [this.#status, this.#coverage, this.#streams, this.#findings]) shared.forget();
  }
}

/** Nothing if the selector finds no row: it may be new, or misspelled, and only Temporal can say which. */
function selected<Row extends { device: string; tenant: string | null; connector: string }>(
  rows: Row[],
  selector?: string,
): Row[] | undefined {
  if (selector === undefined) return rows;
  const { device, connector } = parseSelector(selector);
  // The rows of exactly that name may be only the parked past of a device that now has tenants.
  if (rows.some((row) => row.tenant !== null && deviceOfTenant(row.device, row.tenant) === device)) return undefined;
  const isNamed = (row: Row): boolean => row.connector === (connector ?? row.connector);
  // The trouble of a device is that of each of its connectors.
  const own = rows.filter((row) => row.device === device && (isNamed(row) || row.connector === '*'));
  return own.some(isNamed) ? own : undefined;
}

class Shared<Value> {
  #latest?: { value: Promise<Value>; staleAt: number };

  constructor(private readonly read: () => Promise<Value>) {}

  get(): Promise<Value> {
    if (this.#latest && Date.now() < this.#latest.staleAt) return this.#latest.value;
    const began = Date.now();
    const latest = { value: this.read(), staleAt: Infinity };
    const keep = (): void =>
      void (latest.staleAt = Date.now() + Math.max(FRESH_MS, REST_FACTOR * Math.min(Date.now() - began, 5 * SECOND)));
    latest.value.then(keep, () => (latest.staleAt = 0));
    return (this.#latest = latest).value;
  }

  forget(): void {
    this.#latest = undefined;
  }
}
