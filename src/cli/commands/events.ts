import { setTimeout as sleep } from 'node:timers/promises';
import { Option, type Command } from 'commander';
import { isoTime, SECOND, type Window } from '../../model/window.js';
import { counted, oneLine } from '../../model/wording.js';
import { eventsAfter, searchEvents, type Search, type StoredEvent } from '../../monitoring/events/search.js';
import { selectStreams } from '../../monitoring/streams.js';
import type { Store } from '../../store/store.js';
import { isTask, type Stream } from '../../store/streams.js';
import { auditBegun } from '../audit.js';
import {
  joined,
  STORE_SELECTORS,
  wholeNumber,
  withExamples,
  withJson,
  withServerFlags,
  type JsonFlag,
  type ServerFlags,
} from '../options.js';
import { drained, print, tell } from '../output.js';
import { stopRequested } from '../session.js';
import { requireStore } from '../store.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

interface Flags extends ServerFlags, JsonFlag, RangeFlags {
  grep?: string;
  follow?: boolean;
  limit?: number;
  timeout: number;
}

const LIMITS = { search: 100, follow: 10, most: 100_000, characters: 256_000_000 };
const FOLLOW_MS = SECOND / 2;

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description(
      'Prints the latest events of the event log as the API sent them, with what became of each at each target.',
    )
    .argument('[selector...]', STORE_SELECTORS)
    .option('--grep <text>', 'only events that hold this text, in any letter case')
    .addOption(new Option('-f, --follow', 'go on printing new events; with --json, one on each line').conflicts('to'))
    .option(
      '--limit <count>',
      `the most events to find (default: ${LIMITS.search}, or with --follow 10)`,
      wholeNumber(),
    )
    .option('--timeout <seconds>', 'the longest time to search', wholeNumber(), 60)
    .action(events);
  withExamples(command, 'events okta --grep ann@example.com --from -1d', 'events okta/SystemLog --follow');
}

async function events(selector: string[], flags: Flags, command: Command): Promise<void> {
  const { grep, follow, limit = follow ? LIMITS.follow : LIMITS.search } = flags;
  if (limit > LIMITS.most) command.error('error: --limit is at most 100,000.');
  const from = flags.from ?? (flags.to && isoTime(0));
  const given = rangeOf({ ...flags, from }, command);
  const range: Window | undefined = given && { from: given.from, to: flags.to ? given.to : Infinity };
  const stop = stopRequested();
  await requireStore(flags, async (store) => {
    const streams = async (mustFind = false): Promise<Stream[]> =>
      (await selectStreams(store, joined(selector), { mustFind })).filter((stream) => !isTask(stream));
    const selected = await streams(true);
    await auditBegun();
    const search = { grep, range, limit, isAlone: true };
    const { found, after } = await findLatest(store, selected, search, flags, stop);
    if (flags.json && !follow)
      process.stdout.write(found.length > 0 ? `[\n${found.map(asJson).join(',\n')}\n]\n` : '[]\n');
    else await show(found, flags);
    if (follow) await followFrom(after, store, streams, flags, stop);
    else if (found.length === 0 && !flags.json && !process.exitCode) tell(describeNone(selected));
  });
}

/** Oldest first. It says so where it has not searched everything. */
async function findLatest(
  store: Store,
  streams: Stream[],
  search: Search & { limit: number },
  { timeout, follow }: Flags,
  stop: AbortSignal,
): Promise<{ found: StoredEvent[]; after: string }> {
  const deadline = Date.now() + timeout * SECOND;
  const found: StoredEvent[] = [];
  let characters = 0;
  // A page ends by itself within seconds, and what it has found is then still printed.
  const never = new AbortController().signal;
  for (let before: string | undefined; ;) {
    const page = await searchEvents(store, streams, { ...search, limit: search.limit - found.length, before }, never);
    found.push(...page.events);
    characters += page.events.reduce((sum, { event }) => sum + event.length, 0);
    tellUnreadable(page.unreadable);
    const isFull = found.length >= search.limit;
    if (page.before !== null && !isFull && !stop.aborted && Date.now() < deadline && characters < LIMITS.characters) {
      before = page.before;
      continue;
    }
    if (page.before !== null && isFull && !follow) tell('There may be older ones. Raise --limit, or give --to.');
    if (page.before !== null && !isFull) {
      tell(`The search has ended early. To search the older events, add --to ${isoTime(page.searchedTo! + 1)}.`);
      process.exitCode = 1;
    }
    return { found: found.reverse(), after: page.after };
  }
}

async function followFrom(
  start: string,
  store: Store,
  streams: () => Promise<Stream[]>,
  flags: Flags,
  stop: AbortSignal,
): Promise<void> {
  try {
    for (let after = start; ;) {
      const search = { grep: flags.grep, limit: Infinity, isAlone: true, after };
      const page = await eventsAfter(store, await streams(), search, stop);
      tellUnreadable(page.unreadable);
      if (page.events.length > 0 && !(await show(page.events, flags))) return;
      after = page.after;
      if (!page.hasMore) await sleep(FOLLOW_MS, undefined, { signal: stop });
    }
  } catch (error) {
    if (!stop.aborted) throw error;
  }
}

function tellUnreadable(unreadable: number): void {
  if (unreadable === 0) return;
  tell(`${counted(unreadable, 'event')} could not be searched: damaged, or deleted from the event log meanwhile.`);
  process.exitCode = 1;
}

/** Resolves with false once nobody reads the output any more. */
function show(found: StoredEvent[], { json }: Flags): Promise<boolean> {
  for (const event of found) {
    if (json) process.stdout.write(`${asJson(event)}\n`);
    else print(asText(event));
  }
  return drained(process.stdout);
}

function asText({ device, connector, collectedAt, event, targets }: StoredEvent): string {
  const states = Object.entries(targets).map(([name, state]) => `${name}: ${state}`);
  return `${oneLine(`# ${device}/${connector}, ${[isoTime(collectedAt), ...states].join(', ')}`)}\n${event}`;
}

/** The event is never parsed, so that its numbers keep their digits. */
function asJson({ device, connector, collectedAt, event, targets }: StoredEvent): string {
  const head = JSON.stringify({ device, connector, collectedAt: isoTime(collectedAt) });
  return `${head.slice(0, -1)},"event":${event},"targets":${JSON.stringify(targets)}}`;
}

function describeNone(streams: Stream[]): string {
  const trimmedTo = streams.reduce((latest, { first, trimmedTo: own }) => Math.max(latest, first > 0 ? own : 0), 0);
  const gone = ` Delivered events from before ${isoTime(trimmedTo)} may have left it: see event_log.keep.`;
  return `The event log has no such event.${trimmedTo > 0 ? gone : ''}`;
}
