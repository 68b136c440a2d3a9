// Keeps what `verify` has found as losses, so that it fails the check and alerts. Queued events, dead letters, gaps and
// other losses are left out: they show already, and end in their own ways.
import { isWithin, overlapOf } from '../../model/polling/coverage.js';
import { overlaps, type Window } from '../../model/window.js';
import { ALL_TARGETS, idsIn, isFoundByVerify, lossIdOf, windowOf, type Loss } from '../../store/losses.js';
import type { Store } from '../../store/store.js';
import type { Stream } from '../../store/streams.js';

/** For each target. The events beyond these are known only by their number. */
const MOST_IDS = 10_000;

type Finding = Loss & { id: number };

export interface MissingEvent {
  event: Buffer;
  /** It stays the same while other fields of the event change. */
  key: string;
  /** The window for which the API has given it. */
  window: Window;
}

/** The missing events of one window that one earlier finding names, or that none does. */
interface Group {
  span: Window;
  earlier?: number;
  events: number;
  ids: string[];
}

/** Each event is matched with the earlier findings as it comes, so the range may be of any size. */
export class Findings {
  readonly #targets = new Map<string, TargetFindings>();
  /** The findings that lie within the range, and the ids in them that the API has not given again so far. */
  #inside: Finding[] = [];
  #awaited = new Set<string | undefined>();

  private constructor(
    private readonly store: Store,
    private readonly stream: number | undefined,
    private readonly range: Window,
    private readonly collected: Window[],
  ) {}

  /** `streams` are the connector's, and `collected` are the times that its coverage calls so. */
  static async open(
    store: Store,
    streams: Stream[],
    targets: string[],
    range: Window,
    collected: Window[],
  ): Promise<Findings> {
    const live = streams.find(({ part }) => part === '');
    const findings = new Findings(store, live?.id, range, collected);
    if (!live) return findings;
    const earlier = await findings.#stored(live.id);
    // A target that the file has, and that has never been started, is owed nothing yet.
    const started = (await store.readers.list([live.id])).filter(
      ({ target, removedAt }) => removedAt === null && targets.includes(target),
    );
    for (const name of [ALL_TARGETS, ...started.map(({ target }) => target)])
      findings.#targets.set(name, new TargetFindings(earlier.filter(({ target }) => target === name)));
    findings.#inside = earlier.filter((loss) => findings.#targets.has(loss.target) && findings.#isInside(loss));
    findings.#awaited = new Set(findings.#inside.flatMap(idsIn).flat());
    return findings;
  }

  /** How many events of an open finding the API no longer gives. That does not make them any less missing. */
  get vanished(): number {
    const open = this.#inside.filter(({ isAccepted }) => !isAccepted);
    return new Set(open.flatMap((loss) => this.#vanishedIn(loss))).size;
  }

  addFound({ event, key }: MissingEvent): void {
    if (this.#awaited.size > 0) for (const id of [event, key]) this.#awaited.delete(lossIdOf(id));
  }

  addUncollected(missing: MissingEvent): void {
    if (this.collected.some((each) => overlaps(each, missing.window)))
      this.#targets.get(ALL_TARGETS)?.add(missing, missing.window);
  }

  /** A redelivery ends the finding, so its span must hold the event: by its records, and by the `time` that it tells. */
  addUnsent(target: string, missing: MissingEvent, logged: Window[], time = this.range.from): void {
    const [cut] = this.range.from <= time && time < this.range.to ? overlapOf([spanOf(logged)], [this.range]) : [];
    this.#targets.get(target)?.add(missing, cut ?? spanOf([...logged, missing.window]));
  }

  /** Replaces what was known of the range. If it `isInDoubt`, more may be missing, so nothing earlier is disproved. */
  async keep(isInDoubt: boolean): Promise<void> {
    const { store, stream } = this;
    if (stream === undefined) return;
    const isReplaceable = (loss: Loss): boolean =>
      !isInDoubt && this.#isInside(loss) && this.#vanishedIn(loss).length === 0;
    // Some may have been accepted or mended while the range was read.
    const stored = await this.#stored(stream);
    for (const [target, findings] of this.#targets) {
      const earlier = stored.filter((loss) => loss.target === target);
      const standing = earlier.filter((loss) => loss.isAccepted || !isReplaceable(loss));
      // The number that was accepted of a longer time says nothing of this range.
      const counted = standing.filter((loss) => !loss.isAccepted || this.#isInside(loss));
      const { more, confirmed } = findings.beyond(standing, counted);
      const outdated = earlier.filter((loss) => isReplaceable(loss) && !confirmed.has(loss.id));
      const cause = target === ALL_TARGETS ? 'not collected' : 'not sent';
      const added = more.map(({ span, events, ids }) => {
        return { stream, target, cause, since: span.from, until: span.to, events, ids: ids.join(' ') || null } as const;
      });
      if (outdated.length + added.length > 0) await store.losses.replace(outdated, added);
    }
  }

  #isInside(loss: Loss): boolean {
    return isWithin(windowOf(loss), [this.range]);
  }

  #vanishedIn(loss: Loss): string[] {
    return idsIn(loss).flatMap((ids) => (ids.every((id) => this.#awaited.has(id)) ? ids.join(':') : []));
  }

  async #stored(stream: number): Promise<Finding[]> {
    const losses = await this.store.losses.list([stream]);
    return losses.filter((loss) => isFoundByVerify(loss) && overlaps(windowOf(loss), this.range));
  }
}

class TargetFindings {
  readonly #byKey = new Map<string, Finding>();
  /** For the keys change with the rule of dedupe. Several events may have the same content. */
  readonly #byContent = new Map<string, Finding[]>();
  readonly #groups = new Map<string, Group>();
  #idCount = 0;

  constructor(earlier: Finding[]) {
    for (const finding of earlier) {
      for (const [content, key = ''] of idsIn(finding)) {
        this.#byKey.set(key, finding);
        if (!this.#byContent.get(content)?.push(finding)) this.#byContent.set(content, [finding]);
      }
    }
  }

  add(missing: MissingEvent, span: Window): void {
    const [content, key] = [lossIdOf(missing.event), lossIdOf(missing.key)];
    const alike = this.#byContent.get(content)?.pop();
    const earlier = this.#byKey.get(key) ?? alike;
    const name = `${missing.window.from} ${earlier?.id}`;
    const group = this.#groups.get(name) ?? { span, earlier: earlier?.id, events: 0, ids: [] };
    this.#groups.set(name, group);
    group.span = spanOf([group.span, span]);
    group.events++;
    if (!earlier?.isAccepted && this.#idCount++ < MOST_IDS) group.ids.push(`${content}:${key}`);
  }

  /**
   * What the `standing` findings do not account for, and those of them that account for something. The events that
   * those which are `counted` have no ids for stand for as many of the same time.
   */
  beyond(standing: Finding[], counted: Finding[]): { more: Group[]; confirmed: Set<number> } {
    const unnamed = counted
      .map((loss) => ({ ...windowOf(loss), id: loss.id, left: loss.events - idsIn(loss).length }))
      .filter(({ left }) => left > 0)
      // A longer one may be needed for another window.
      .sort((a, b) => a.to - a.from - (b.to - b.from));
    const confirmed = new Set<number>();
    const more = [...this.#groups.values()].flatMap((group) => {
      if (standing.some(({ id }) => id === group.earlier)) {
        confirmed.add(group.earlier!);
        return [];
      }
      const others = unnamed.filter((each) => group.earlier === undefined && overlaps(each, group.span));
      if (others.length === 0) return group;
      let { events } = group;
      for (const other of others) {
        const matched = Math.min(events, other.left);
        [events, other.left] = [events - matched, other.left - matched];
        if (matched > 0) confirmed.add(other.id);
      }
      // Which events are the new ones is not known, nor in which of those windows they lie.
      return events > 0 ? { span: spanOf([group.span, ...others]), events, ids: [] } : [];
    });
    return { more, confirmed };
  }
}

function spanOf(windows: Window[]): Window {
  return { from: Math.min(...windows.map(({ from }) => from)), to: Math.max(...windows.map(({ to }) => to)) };
}
