// One real poll of a connector, or some events in place of one. It keeps and delivers nothing, and tells all that happened.
import type { Device } from '../config/device.js';
import { previewDelivery } from '../delivery/preview.js';
import { addUnconverted, countUnconverted, describeUnconverted, type Unconverted } from '../transform/rule.js';
import type { Exchange, HttpContext } from '../http/context.js';
import { localServices } from '../http/local-services.js';
import { masked } from '../http/preview.js';
import type { HttpRequest } from '../http/request.js';
import { Failure } from '../model/failure.js';
import type { BadRecord } from '../model/page.js';
import type { Window } from '../model/window.js';
import type { Connector } from '../sources/source.js';
import type { Sample } from './sample-events.js';
import { withoutSpending } from './single-use.js';

export interface TrialLimits {
  pages: number;
  /** How many events to keep for each target. */
  events: number;
}

export interface Trial {
  requests: (HttpRequest & { status: number | null; contentType: string | null; durationMs: number })[];
  pages: number;
  /** Events that the API gave. */
  fetched: number;
  /** Those that a rule or a pipeline dropped, or no route took. */
  dropped: number;
  /** Where a data collection rule runs: the first events as the API sent them, each with its rows. */
  shaped: { event: string; rows: { table: string; row: string }[] }[];
  /** Values that the rule made null. */
  unconverted: number;
  /** The first events that each target would get, after their pipelines. */
  targets: Record<string, string[]>;
  deadLetters: { reason: string; event: string }[];
  /** Why paging stopped. */
  stopped: string | null;
  /** What the API said against that being the end. */
  doubt: string | null;
  warnings: string[];
  error: string | null;
}

const SINGLE_USE = 'Its credential is a single-use grant, and a test will not spend it. Use `pollard run --once`.';
const services = localServices(undefined, withoutSpending(SINGLE_USE));

export async function tryPoll(
  device: Device,
  connector: Connector,
  window: Window,
  limits: TrialLimits,
): Promise<Trial> {
  const { secrets } = device;
  const tally = new Tally(device, connector, limits);
  const { trial } = tally;
  const exchanges: Exchange[] = [];
  const observer = {
    exchanged: (exchange: Exchange) => void exchanges.push(exchange),
    warned: (text: string) => void (trial.warnings = [...new Set([...trial.warnings, text])]),
  };
  const context: HttpContext = { ...services, secrets, observer };

  try {
    for await (const { events, badRecords = [], midway, last, ending, doubt } of connector.source.read(
      { window, position: null, isAwaited: true, isRepeat: true },
      context,
    )) {
      tally.add({ events: [...events], window, collectedAt: Date.now() }, badRecords);
      if (!midway) trial.pages++;
      trial.stopped = ending?.text ?? null;
      trial.doubt ??= doubt?.text ?? null;
      if (last || trial.pages < Math.min(limits.pages, connector.schedule.maxPages ?? Infinity)) continue;
      trial.stopped = `the limit of ${trial.pages} pages was reached, and there are more`;
      break;
    }
  } catch (error) {
    trial.error = secrets.scrub(Failure.from(error).message);
  }
  tally.end();
  // Masked only now, when every token is known.
  trial.requests = exchanges.map(({ request, response, durationMs }) => ({
    ...masked(request, secrets),
    status: response?.status ?? null,
    contentType: response?.header('content-type') ?? null,
    durationMs: Math.round(durationMs),
  }));
  return trial;
}

export function trySamples(device: Device, connector: Connector, samples: Sample[], limits: TrialLimits): Trial {
  const tally = new Tally(device, connector, limits);
  for (const sample of samples) tally.add(sample);
  tally.end();
  return tally.trial;
}

/** Runs events through the device's rule, pipelines and routes, and notes what comes of them. */
class Tally {
  readonly trial: Trial = {
    requests: [],
    pages: 0,
    fetched: 0,
    dropped: 0,
    shaped: [],
    unconverted: 0,
    targets: {},
    deadLetters: [],
    stopped: null,
    doubt: null,
    warnings: [],
    error: null,
  };
  readonly #unconverted: Unconverted = {};

  constructor(
    private readonly device: Device,
    private readonly connector: Connector,
    private readonly limits: TrialLimits,
  ) {}

  add({ events, window, collectedAt }: Sample, badRecords: BadRecord[] = []): void {
    const { trial, device, connector, limits } = this;
    const { secrets } = device;
    const shown = (events: Buffer[]): string[] =>
      events.slice(0, limits.events).map((event) => secrets.scrub(event.toString()));

    const preview = previewDelivery(device.routing, events, {
      device: device.name,
      tenant: device.tenant,
      connector: connector.name,
      window,
      collectedAt,
    });
    for (const { name, events: load } of preview.targets) {
      trial.targets[name] = [...(trial.targets[name] ?? []), ...shown(load)].slice(0, limits.events);
    }
    for (const [index, event] of shown(events).entries()) {
      if (!preview.rowsOf || trial.shaped.length === limits.events) break;
      const rows = preview.rowsOf(index).slice(0, limits.events);
      trial.shaped.push({
        event,
        rows: rows.map(({ table, row }) => ({ table, row: secrets.scrub(row.toString()) })),
      });
    }
    addUnconverted(this.#unconverted, preview.unconverted);
    const letters = [...badRecords.map(({ json, reason }) => ({ event: json, reason })), ...preview.deadLetters];
    for (const { reason, event } of letters.slice(0, limits.events - trial.deadLetters.length)) {
      trial.deadLetters.push({ reason: secrets.scrub(reason), event: secrets.scrub(event.toString()) });
    }
    trial.fetched += events.length;
    trial.dropped += preview.dropped;
  }

  end(): void {
    const { trial } = this;
    trial.unconverted = countUnconverted(this.#unconverted);
    if (trial.unconverted > 0) trial.warnings.push(describeUnconverted(this.#unconverted));
  }
}
