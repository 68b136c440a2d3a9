// The `datasources`, `tasks` and `jobs` of a file: checked together, and cut into what each task needs on a worker.
import { z } from 'zod';
import { jobEntry, stepEntry, taskEntry, type Task } from '../jobs/schema.js';
import { isObject, printJson, textOf, type JsonObject } from '../json/value.js';
import type { Cron } from '../model/job.js';
import { parse } from '../schema/parse.js';
import type { Scope } from '../schema/scope.js';
import { folded, lookUp, notKnown, textAt } from '../schema/spelling.js';
import type { CompiledShared, SharedConfig } from './device.js';
import { compileDataSource, settleTask, variablesOf, type Declared, type TaskConfig } from './job-tasks.js';

/** A job travels to its workflow in one message, and Temporal limits those. */
const MAX_JOB_BYTES = 1_000_000;

export interface JobSections {
  datasources: unknown[];
  tasks: unknown[];
  jobs: unknown[];
}

export interface Step {
  order: number;
  required: boolean;
  config: TaskConfig;
}

export interface JobConfig {
  key: string;
  roles: string[];
  cron?: Cron;
  /** In their order. */
  steps: Step[];
}

interface Entry {
  written: JsonObject;
  scope: Scope;
}

/** `scope` is the whole file. The jobs are of use only if it has no error. */
export async function compileJobs(
  sections: JobSections,
  shared: SharedConfig,
  compiledShared: CompiledShared,
  scope: Scope,
): Promise<JobConfig[]> {
  const declared: Declared = { shared, compiledShared, datasources: new Map() };
  for (const [name, { written, scope: here }] of entriesOf(sections, 'datasources', scope)) {
    declared.datasources.set(name, { written, source: await compileDataSource(written, compiledShared, here) });
  }
  const tasks = new Map<string, JsonObject | undefined>();
  for (const [name, { written, scope: here }] of entriesOf(sections, 'tasks', scope)) {
    const task = parse(taskEntry, written, here);
    tasks.set(name, task && settleTask(task, declared, here) && task);
  }

  return [...entriesOf(sections, 'jobs', scope).values()].flatMap(({ written, scope: here }) => {
    const entry = parse(jobEntry, written, here);
    const steps = compileSteps(
      parse(z.array(z.unknown()), lookUp(written, 'tasks') ?? [], here) ?? [],
      tasks,
      declared,
      here,
    );
    if (printJson(steps).length > MAX_JOB_BYTES) here.error('is larger than the limit of 1 MB, with its scripts.');
    if (!entry) return [];
    const cron = entry.cron === undefined ? undefined : { pattern: entry.cron, timezone: entry.timezone };
    return { key: entry.key, roles: entry.role, cron, steps };
  });
}

/** An entry with an error keeps its name, so that what refers to it is not reported too. */
function entriesOf(sections: JobSections, section: keyof JobSections, root: Scope): Map<string, Entry> {
  const [kind, id] = [section.slice(0, -1), section === 'jobs' ? 'key' : 'name'];
  const entries = new Map<string, Entry>();
  for (const [index, written] of sections[section].entries()) {
    const name = textAt(written, id);
    const scope = name ? root.at(section, index).about(kind, name) : root.at(section, index);
    if (!name || !isObject(written)) scope.at(id).error('is missing.');
    else if (entries.has(name)) scope.at(id).error(`is also the ${id} of another ${kind}.`);
    else entries.set(name, { written, scope });
  }
  return entries;
}

function compileSteps(
  list: unknown[],
  tasks: Map<string, JsonObject | undefined>,
  declared: Declared,
  job: Scope,
): Step[] {
  const placed = list.flatMap((written, index) => {
    const scope = job.at('tasks', index);
    const step = parse(stepEntry, written, scope);
    return step ? { ...step, scope } : [];
  });
  const known = new Set<string>();
  let isKnownWhole = placed.length === list.length;

  return placed
    .sort((a, b) => a.order - b.order)
    .flatMap(({ order, required, task: name, scope, ...own }, index) => {
      if (placed[index - 1]?.order === order) scope.at('order').error(`${order} is also the order of another task.`);
      const task = name === undefined ? parse(taskEntry, own, scope) : namedTask(name, own, tasks, scope);
      if (!task) {
        isKnownWhole = false;
        return [];
      }
      if (task.type === 'script') task.outvariable ??= task.invariable ?? [...known];
      if (task.type === 'script') task.invariable ??= [...known];
      const { reads, writes } = variablesOf(task);
      for (const variable of reads.filter((read) => isKnownWhole && !known.has(read))) {
        const field = task.type === 'reader' ? 'loopvariable' : 'invariable';
        scope.at(field).error(`${notKnown(variable, [...known])} An earlier task must name it as its outvariable.`);
      }
      for (const variable of writes) known.add(variable);
      const config = settleTask(task, declared, scope);
      return config ? { order, required, config } : [];
    });
}

function namedTask(
  name: string,
  own: JsonObject,
  tasks: Map<string, JsonObject | undefined>,
  scope: Scope,
): Task | undefined {
  if (!tasks.has(name)) return scope.at('task').error(notKnown(name, [...tasks.keys()]));
  const task = tasks.get(name);
  const {
    type,
    tasktype = type,
    ...changes
  } = Object.fromEntries(Object.entries(own).map(([key, value]) => [folded(key), value]));
  if (task && tasktype !== undefined && folded(textOf(tasktype)) !== task.type)
    return scope.at('tasktype').error(`does not fit: "${name}" is a ${textOf(task.type)} task.`);
  return task && parse(taskEntry, { ...task, ...changes }, scope);
}
