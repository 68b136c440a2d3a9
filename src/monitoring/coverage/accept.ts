// A person accepts what is missing. It stays in reports, and no longer fails the check or alerts.
import pLimit from 'p-limit';
import type { Cluster } from '../../control/cluster.js';
import { signalConnectors } from '../../control/signals.js';
import { withNextStep } from '../../model/diagnosis.js';
import { UserError } from '../../model/failure.js';
import { groupedBy } from '../../model/grouping.js';
import { parseSelector } from '../../model/ids.js';
import { overlapOf, withRange, type Coverage, type Gap } from '../../model/polling/coverage.js';
import type { Acceptance } from '../../model/status.js';
import { overlaps, type Window } from '../../model/window.js';
import type { Store } from '../../store/store.js';
import { isForNoTarget, readAccounts, type Account } from '../accounts.js';
import { acceptLowVolume, type LowVolume } from '../low-volume.js';
import { devicesOf, keyOf, mergedCoverage, openGaps, withReplays } from './coverage.js';
import { lossOf, spanForNoTarget, type Undelivered } from './undelivered.js';

const AT_ONCE = 16;
const ALL_TIME: Window = { from: 0, to: Infinity };

/** What one connector has had accepted just now. */
export interface Accepted {
  connector: string;
  gaps: (Gap | Undelivered | LowVolume)[];
  /** False if no worker has acted on it yet. It stays queued in Temporal. */
  isApplied: boolean;
}

/** Only what is missing at present is accepted, so a later loss in the same range fails the check again. */
export async function acceptLosses(cluster: Cluster, selector: string, range = ALL_TIME): Promise<Accepted[]> {
  const connectors = await withReplays(cluster, selector);
  const coverage = mergedCoverage(connectors);
  const accounts = await readAccounts(cluster.store);
  const blindSpot = connectors
    .map(({ device, member, memo }) => accounts.blindSpot(device, member.name, memo))
    .find(Boolean);
  if (blindSpot) throw new UserError(`${withNextStep(blindSpot)} Nothing was accepted.`);

  const all = await pLimit(AT_ONCE).map(groupedBy(connectors, keyOf), async (group) => {
    const connector = keyOf(group[0]);
    const own = devicesOf(parseSelector(connector).device, group).flatMap(
      (name) => accounts.of(name, group[0].member.name) ?? [],
    );
    const streams = own.flatMap((account) => account.streams);
    const losses = [
      ...(await acceptUndelivered(cluster.store, own, range)),
      ...(await acceptLowVolume(cluster.store, streams, range)),
    ];
    const merged = coverage.get(connector)!;
    const gaps = overlapOf(openGaps(merged.gaps), [range]);
    if (gaps.length === 0) return losses.length > 0 ? { connector, gaps: losses, isApplied: true } : [];
    // A replay that is parked or forgotten must not take the acceptance with it, so the live connector keeps it.
    const live = group.find(({ memo }) => !memo?.replayOf) ?? group[0];
    const [signalled] = await signalConnectors(cluster, [live], 'accept', acceptanceOf(merged, gaps));
    return { connector, gaps: [...gaps, ...losses], isApplied: signalled?.isApplied ?? false };
  });
  return all.flat();
}

/** A loss is accepted whole, since it is not known where in its time its events lie. */
export async function acceptUndelivered(store: Store, accounts: Account[], range: Window): Promise<Undelivered[]> {
  const streams = accounts.flatMap((account) => account.streams);
  const ids = accounts.flatMap(({ losses }) => losses.map(({ stream }) => stream));
  const accepted = (ids.length > 0 ? await store.losses.accept(ids, range) : []).map((loss) =>
    lossOf(loss, store.cipher),
  );
  for (const stream of streams.filter(isForNoTarget)) {
    const span = await spanForNoTarget(store, stream);
    if (!overlaps(span, range)) continue;
    await store.streams.acceptUnsent(stream.id);
    accepted.push(span);
  }
  return accepted;
}

function acceptanceOf({ gaps }: Coverage, added: Gap[]): Acceptance {
  return { gaps: [...gaps.filter(({ accepted }) => accepted), ...added].reduce<Window[]>(withRange, []) };
}
