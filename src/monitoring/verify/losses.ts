// Keeps what `verify` has found as losses, so that it fails the check and alerts. Queued events, dead letters, gaps and
// other losses are left out: they show already, and end in their own ways.
import { overlapOf } from '../../model/polling/coverage.js';
import type { Window } from '../../model/window.js';
import { ALL_TARGETS, isFoundByVerify, windowOf, type Loss, type NewLoss } from '../../store/losses.js';
import type { Store } from '../../store/store.js';
import type { Stream } from '../../store/streams.js';
import { touches } from '../coverage/undelivered.js';
import type { Comparison } from './comparison.js';

interface Verified {
  range: Window;
  /** The times that the coverage calls collected. */
  collected: Window[];
  /** More may be missing, so nothing that was found earlier is disproved. */
  isInDoubt: boolean;
}

/** `streams` are the connector's. What was known of the times within the range is replaced. */
export async function keepLosses(
  store: Store,
  streams: Stream[],
  comparison: Comparison,
  verified: Verified,
): Promise<void> {
  const { range, isInDoubt } = verified;
  const live = streams.find(({ part }) => part === '');
  if (!live) return;
  const known = await store.losses.list(streams.map(({ id }) => id));
  const readers = (await store.readers.list([live.id])).filter(({ removedAt }) => removedAt === null);
  const isInside = (loss: Loss): boolean => loss.since >= range.from && windowOf(loss).to <= range.to;
  // A target that the file has, and that has never been started, is owed nothing yet.
  for (const target of [ALL_TARGETS, ...readers.map((reader) => reader.target)]) {
    const found = lossesOf(live.id, target, comparison, verified);
    if (!found) continue;
    const own = known.filter((loss) => loss.target === target);
    const earlier = own.filter((loss) => isFoundByVerify(loss) && isInside(loss));
    // The events of dropped letters look like events that were never sent.
    const dropped = own.filter(
      (loss) => target !== ALL_TARGETS && loss.cause === 'dropped' && touches(windowOf(loss), range),
    );
    const isUnsure = isInDoubt || comparison.targets.get(target)?.mayLackMore;
    // Kept as a finding too, they would count twice once that is accepted, and so hide new ones.
    const unexplained = beyond(found, dropped);
    const more = beyond(
      unexplained,
      earlier.filter(({ isAccepted }) => isAccepted || isUnsure),
    );
    const isDisproved = (loss: Loss): boolean =>
      more.length > 0 || !found.some((each) => touches(windowOf(each), windowOf(loss)));
    const outdated = isUnsure ? [] : earlier.filter(isDisproved);
    const added = isUnsure || more.length === 0 ? more : unexplained;
    if (outdated.length + added.length > 0) await store.losses.replace(outdated, added);
  }
}

/** What the `known` losses of the same times do not account for. */
function beyond(found: NewLoss[], known: Loss[]): NewLoss[] {
  const unmatched = known.map((loss) => ({ ...windowOf(loss), events: loss.events }));
  return found.flatMap((loss) => {
    let { events } = loss;
    for (const other of unmatched.filter((each) => touches(each, windowOf(loss)))) {
      const matched = Math.min(events, other.events);
      [events, other.events] = [events - matched, other.events - matched];
    }
    // Which of its events are the new ones is not known.
    return events === 0 ? [] : events === loss.events ? loss : { ...loss, events, ids: null };
  });
}

/** Nothing for a target that was not compared. */
function lossesOf(
  stream: number,
  target: string,
  comparison: Comparison,
  { range, collected }: Verified,
): NewLoss[] | undefined {
  const within = ({ from, to }: Window): Pick<Loss, 'stream' | 'target' | 'since' | 'until'> => {
    return { stream, target, since: from, until: to };
  };
  if (target === ALL_TARGETS)
    return [...comparison.uncollected]
      .filter(([window]) => collected.some((each) => touches(each, window)))
      .map(([window, { events, ids }]) => ({
        ...within(window),
        cause: 'not collected',
        events,
        ids: ids.join(' ') || null,
      }));
  const tally = comparison.targets.get(target);
  if (!tally) return undefined;
  const events = (tally.lacks['not sent'] ?? 0) + (tally.lacks['not in the config'] ?? 0);
  const [span = range] = overlapOf([tally.spans.unsent ?? range], [range]);
  return events > 0 ? [{ ...within(span), cause: 'not sent', events }] : [];
}
