// Many connectors at a glance: totals, their trouble grouped by what causes it, and a part of the list.
import { z } from 'zod';
import { lengthOf } from '../control/replay.js';
import { groupedBy } from '../model/grouping.js';
import { deviceOfTenant } from '../model/ids.js';
import { withRange } from '../model/polling/coverage.js';
import type { ConnectorState } from '../model/status.js';
import type { Window } from '../model/window.js';
import { isFoundByVerify } from '../store/losses.js';
import { isFailing } from './alerts/alerts.js';
import { nameOf } from './connector-rows.js';
import {
  coverageAsJson,
  gapsWithLosses,
  openGaps,
  type ConnectorCoverage,
  type CoverageJson,
} from './coverage/coverage.js';
import type { Findings } from './findings.js';
import type { Status } from './status.js';

const STATES = ['failing', 'running', 'done', 'disabled', 'stopped'] as const satisfies ConnectorState[];
const MOST_PROBLEMS = 50;
/** Of each row, for its small timeline. */
const MOST_RANGES = 50;
/** Each tenant has its own of these, so one repair mends one tenant. */
const OF_ONE_TENANT = ['credential', 'cursor'];

export const filter = z.object({
  search: z.string().optional(),
  state: z.enum(STATES).optional(),
  tenant: z.string().optional(),
  tag: z.string().optional(),
  target: z.string().optional(),
  problem: z.string().optional(),
});

export const listing = filter.extend({
  sort: z.enum(['trouble', 'name', 'lag', 'events']).default('trouble'),
  offset: z.number().int().min(0).default(0),
  limit: z.number().int().min(1).max(500).default(50),
});

export type Filter = z.output<typeof filter>;

/** What one repair would mend. */
export interface Problem {
  /** For the filter. */
  id: string;
  cause: string;
  /** The target or the device at fault. */
  subject: string;
  connectors: number;
  /** The error of one of them, and its name. */
  example: string | null;
  exampleOf: string;
}

export interface OverviewRow extends Status {
  missingSeconds: number;
  coverage: Pick<CoverageJson, 'collected' | 'gaps'> | null;
}

export interface Overview {
  totals: Record<ConnectorState | 'connectors' | 'events' | 'openDeadLetters' | 'withGaps', number>;
  problems: Problem[];
  problemCount: number;
  tenants: string[];
  tags: string[];
  /** How many rows the filter lets through, and the place of the first that is given. */
  matching: number;
  offset: number;
  rows: OverviewRow[];
}

/** What is known of the connectors beside their rows. */
export interface Background {
  coverage: ConnectorCoverage[];
  findings?: Findings;
}

interface Entry {
  row: Status;
  name: string;
  coverage?: ConnectorCoverage;
  missingMs: number;
  problems: Omit<Problem, 'connectors'>[];
}

/** Connectors that fail for one cause and one subject have one problem. */
export function subjectOf(
  { cause, device, tenant }: { cause: string | null; device: string; tenant: string | null },
  error?: string | null,
): string {
  if (cause === 'target') return /[Tt]arget "(.*?)"/.exec(error ?? '')?.[1] ?? '';
  if (['worker', 'storage', 'gap', 'missing', 'dead letters'].includes(cause ?? '')) return '';
  return tenant === null ? device : deviceOfTenant(device, tenant);
}

/** What nobody has asked for is not lost. */
function losses(coverage: ConnectorCoverage): Window[] {
  return gapsWithLosses(coverage)
    .filter(({ cause }) => cause !== 'not read')
    .reduce<Window[]>(withRange, []);
}

function entriesOf(rows: Status[], { coverage, findings }: Background): Entry[] {
  const byName = new Map(coverage.map((each) => [nameOf(each), each]));
  return rows.map((row) => {
    const name = nameOf(row);
    const own = byName.get(name);
    const missingMs = own ? lengthOf(losses(own)) : 0;
    const problems = new Map<string, Entry['problems'][number]>();
    const add = (cause: string, subject: string, example: string | null): void => {
      const id = `${cause}:${subject}`;
      if (!problems.has(id)) problems.set(id, { id, cause, subject, example, exampleOf: name });
    };
    if (row.state === 'failing' || isFailing(row)) {
      const cause = row.cause ?? 'api';
      add(
        cause,
        OF_ONE_TENANT.includes(cause) ? row.device : subjectOf({ ...row, cause }, row.lastError),
        row.lastError,
      );
    }
    const letters = findings?.get(name) ?? [{ target: null, reason: null }];
    for (const { target, reason } of row.openDeadLetters > 0 ? letters : []) add('dead letters', target ?? '', reason);
    if (own?.undelivered.some((each) => isFoundByVerify(each) && !each.accepted)) add('missing', '', null);
    if (openGaps(own?.gaps ?? []).length > 0) add('gap', '', null);
    return { row, name, coverage: own, missingMs, problems: [...problems.values()] };
  });
}

/** A problem is named by its id, or by its cause alone. */
function matcherOf({ search = '', state, tenant, tag, target, problem }: Filter): (entry: Entry) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return ({ row, name, problems, missingMs }) =>
    (!state || row.state === state) &&
    (!tenant || row.tenant === tenant) &&
    (!tag || row.tags.includes(tag)) &&
    (!target || row.targets.some((each) => each.name === target)) &&
    (!problem ||
      problems.some(({ id, cause }) => problem === id || problem === cause) ||
      (problem === 'gap' && missingMs > 0)) &&
    words.every((word) => `${name} ${row.lastError ?? ''}`.toLowerCase().includes(word));
}

export function filtered(rows: Status[], background: Background, given: Filter): Status[] {
  return entriesOf(rows, background)
    .filter(matcherOf(given))
    .map(({ row }) => row);
}

/** Lower comes first. The rows come in the order of their names, and ties keep it. */
const RANKS: Record<z.output<typeof listing>['sort'], (entry: Entry) => number> = {
  trouble: ({ row, problems }) =>
    row.state === 'failing' ? 0 : problems.length > 0 ? 1 : 2 + STATES.indexOf(row.state),
  name: () => 0,
  lag: ({ row }) => -(row.lagSeconds ?? -1),
  events: ({ row }) => -row.events,
};

/** Totals and problems follow the tenant and the tag, and no other part of the filter. */
export function overviewOf(rows: Status[], background: Background, asked: z.output<typeof listing>): Overview {
  const { tenant, tag, sort, limit } = asked;
  const entries = entriesOf(rows, background).filter(matcherOf({ tenant, tag }));
  const sum = (valueOf: (entry: Entry) => number | boolean): number =>
    entries.reduce((total, entry) => total + Number(valueOf(entry)), 0);
  const states = Object.fromEntries(STATES.map((state) => [state, sum(({ row }) => row.state === state)]));
  const problems = problemsOf(entries);
  const matching = entries.filter(matcherOf(asked)).sort((a, b) => RANKS[sort](a) - RANKS[sort](b));
  // A list that has shrunk gives its last part, and not an empty one.
  const offset =
    asked.offset < matching.length ? asked.offset : Math.max(Math.ceil(matching.length / limit) - 1, 0) * limit;
  return {
    totals: {
      ...(states as Record<ConnectorState, number>),
      connectors: entries.length,
      events: sum(({ row }) => row.events),
      openDeadLetters: sum(({ row }) => row.openDeadLetters),
      withGaps: sum(({ missingMs }) => missingMs > 0),
    },
    problems: problems.slice(0, MOST_PROBLEMS),
    problemCount: problems.length,
    tenants: [...new Set(rows.flatMap((row) => row.tenant ?? []))].sort(),
    tags: [...new Set(rows.flatMap((row) => row.tags))].sort(),
    matching: matching.length,
    offset,
    rows: matching.slice(offset, offset + limit).map(rowOf),
  };
}

function problemsOf(entries: Entry[]): Problem[] {
  const all = entries.flatMap((entry) => entry.problems);
  const problems = groupedBy(all, ({ id }) => id).map((own) => ({ ...own[0], connectors: own.length }));
  const isPast = ({ example }: Problem): number => Number(example === null);
  return problems.sort((a, b) => isPast(a) - isPast(b) || b.connectors - a.connectors);
}

function rowOf({ row, coverage, missingMs }: Entry): OverviewRow {
  const { collected = [], gaps = [] } = coverage ? coverageAsJson(coverage) : {};
  return {
    ...row,
    missingSeconds: Math.ceil(missingMs / 1000),
    coverage: coverage ? { collected: collected.slice(-MOST_RANGES), gaps: gaps.slice(-MOST_RANGES) } : null,
  };
}
