// The times that have been collected, and of which a target lacks events.
import { groupedBy } from '../../model/grouping.js';
import { HOUR, type Window } from '../../model/window.js';
import { counted, oneLine } from '../../model/wording.js';
import type { Cipher } from '../../store/cipher.js';
import { ALL_TARGETS, LOSS_CAUSES, windowOf, type Loss } from '../../store/losses.js';
import type { Store } from '../../store/store.js';
import type { Stream } from '../../store/streams.js';
import { isForNoTarget, sumOf, type Account } from '../accounts.js';

/** It spans the windows in which its events were collected. Other events of that time may have been delivered. */
export interface Undelivered extends Window {
  cause: 'queued' | Loss['cause'] | 'no target' | 'store not seen';
  target?: string;
  events?: number;
  detail?: string;
  accepted?: boolean;
}

export function isLoss({ cause }: Undelivered): boolean {
  return LOSS_CAUSES.some((each) => each === cause);
}

/** Queued events come by the hour. Those for a target that has left the config count for as long as the log has them. */
export async function undeliveredIn(store: Store, accounts: Account[]): Promise<Undelivered[]> {
  const all: Undelivered[] = [];
  for (const { streams, readers, losses } of accounts) {
    for (const { target, waiting } of readers)
      for (const count of waiting) all.push({ ...windowOf(count), cause: 'queued', target, events: count.events });
    for (const loss of losses) all.push(lossOf(loss, store.cipher));
    for (const stream of streams.filter(isForNoTarget)) all.push(await spanForNoTarget(store, stream));
  }
  return all.sort((a, b) => a.from - b.from);
}

export function lossOf(loss: Loss, cipher: Cipher): Undelivered {
  const { cause, target, events, reason, isAccepted } = loss;
  const detail = reason && cipher.canDecrypt(reason) && oneLine(cipher.decrypt(reason));
  return {
    ...windowOf(loss),
    cause,
    ...(target !== ALL_TARGETS && { target }),
    events,
    ...(detail && { detail }),
    ...(isAccepted > 0 && { accepted: true }),
  };
}

/** The hours of a stream's latest events, which were all for no target. */
export async function spanForNoTarget(store: Store, { id, unsent }: Stream): Promise<Undelivered> {
  const [now, events] = [Date.now(), unsent ?? 0];
  const hours = (await store.counts.hourly([id], { from: 0, to: now + HOUR })).filter(
    ({ filtered, unrouted }) => filtered + unrouted > 0,
  );
  let left = events;
  const first = hours.findLast(({ filtered, unrouted }) => (left -= filtered + unrouted) <= 0) ?? hours[0];
  const to = Math.min((hours.at(-1)?.start ?? now) + HOUR, now);
  return { from: Math.min(first?.start ?? to, to - 1), to, cause: 'no target', events };
}

/** One for each target and cause. */
export function joined(undelivered: Undelivered[]): Undelivered[] {
  const groups = groupedBy(undelivered, ({ cause, target }) => `${cause} ${target}`).map((group) => ({
    ...group[0],
    from: group.reduce((start, { from }) => Math.min(start, from), Infinity),
    to: group.reduce((end, { to }) => Math.max(end, to), 0),
    ...(group[0].events !== undefined && { events: sumOf(group as Required<Undelivered>[], 'events') }),
  }));
  return groups.sort((a, b) => a.from - b.from);
}

export function describeUndelivered({ cause, target, events = 0 }: Undelivered): string {
  const count = counted(events, 'event');
  return {
    queued: `${count} queued for "${target}"`,
    discarded: `${count} discarded by "${target}"`,
    damaged: `${count} damaged in the event log before "${target}" had them`,
    dropped: `${count} dropped as dead letters${target === undefined ? '' : ` of "${target}"`}`,
    abandoned: `${count} still waiting for "${target}" when it left the config`,
    'not collected': `${count} that the API has and Pollard lacks`,
    'not sent': `${count} not sent to "${target}"`,
    'no target': `${count} for no target`,
    'store not seen': 'delivery not known',
  }[cause];
}
