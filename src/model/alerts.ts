// When an alert speaks: once for each change that has lasted, with the changes of one moment together.
import type { Encrypted } from './encrypted.js';
import { overlaps, SECOND, type Window } from './window.js';

export const ALERTS_ID = 'alerts';
/** Only workers that stay listen here, so a brief command never judges connectors that nothing is running. */
export const ALERTS_QUEUE = 'pollard/alerts';

/** What the alerts' workflow holds. */
export interface AlertsState {
  version: 1;
  config: Encrypted<unknown> | null;
  /** Changes with the config. */
  revision: string;
  /** Each alert's incidents, packed. */
  memory: string;
}

export interface Trouble {
  kind: 'failure' | 'gap' | 'dead letters';
  device: string;
  tenant: string | null;
  connector: string;
  cause: string;
  /** It is not remembered. */
  error?: string | null;
  /** Of a gap. */
  range?: Window;
}

export interface Incident extends Trouble {
  since: number;
  endedAt?: number;
  told?: 'yes';
  /** Names what the message that told of it has opened at the receiver. */
  ticket?: string;
}

export type AlertState = 'failing' | 'recovered';

/** Connectors poll in turn, so one outage reaches them over some seconds. */
const SHORTEST_MOMENT_MS = 2 * SECOND;
const LONGEST_MOMENT_MS = 15 * SECOND;

/**
 * The incidents after a look at the connectors. `isHidden` names those whose end cannot be judged now.
 */
export function incidentsAfter(
  before: Incident[] | undefined,
  troubles: Trouble[],
  isHidden: (incident: Incident) => boolean,
  now: number,
): Incident[] {
  const keyOf = ({ kind, device, connector }: Trouble): string => `${kind} ${device}/${connector}`;
  const known = new Map<string, Incident[]>();
  for (const incident of before ?? []) known.set(keyOf(incident), [...(known.get(keyOf(incident)) ?? []), incident]);
  const lasting = new Set<Incident>();
  // Under overload, connectors are late in turn, and none of them for long.
  const late = (before ?? []).filter(({ cause, told }) => cause === 'worker' && !told);
  const lateSince = late.reduce((earliest, { since }) => Math.min(earliest, since), now);
  const present = troubles.map((trouble): Incident => {
    // A gap that has grown, or has been filled in part, is still the same one.
    const earlier = known
      .get(keyOf(trouble))
      ?.find(({ range }) => !range || !trouble.range || overlaps(range, trouble.range));
    if (earlier) lasting.add(earlier);
    const told = earlier?.told === 'yes' ? 'yes' : undefined;
    const since = earlier?.since ?? (trouble.cause === 'worker' ? lateSince : now);
    return { ...trouble, since, told, ticket: earlier?.ticket };
  });
  const ended = (before ?? []).filter((incident) => !lasting.has(incident) && incident.told === 'yes');
  return [
    ...present,
    ...ended.map((each) => ({ ...each, endedAt: isHidden(each) ? undefined : (each.endedAt ?? now) })),
  ];
}

/** The incidents of the message that is due now, if one is. */
export function dueAs(state: AlertState, incidents: Incident[], afterMs: number, now: number): Incident[] {
  const changedAt = ({ since, endedAt, told }: Incident): number =>
    (state === 'recovered' ? endedAt : told ? undefined : since) ?? Infinity;
  const first = incidents.reduce((earliest, incident) => Math.min(earliest, changedAt(incident)), Infinity);
  const momentEnd = first + Math.min(Math.max(afterMs, SHORTEST_MOMENT_MS), LONGEST_MOMENT_MS);
  const isDue = (incident: Incident): boolean => now - changedAt(incident) >= afterMs;
  const isWhole = now >= momentEnd && incidents.every((each) => changedAt(each) > momentEnd || isDue(each));
  return isWhole ? incidents.filter(isDue) : [];
}

export function afterTelling(incidents: Incident[], told: Incident[], ticket?: string): Incident[] {
  const settled = new Set(told);
  return incidents.flatMap((each) =>
    !settled.has(each) ? each : each.endedAt ? [] : { ...each, told: 'yes', ticket },
  );
}
