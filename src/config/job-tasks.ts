// One task of a job: what it refers to, and how a worker runs it.
import { resolve } from 'node:path';
import { z } from 'zod';
import type { DataSource } from '../jobs/datasources/datasource.js';
import { DATASOURCE_TYPES, type DataSourceTypeName } from '../jobs/datasources/index.js';
import { Indexing } from '../jobs/indexing.js';
import { purge, purgeQuery } from '../jobs/purge.js';
import { queryOf, read } from '../jobs/reader.js';
import type { Task, TaskOf } from '../jobs/schema.js';
import { runScript } from '../jobs/script/script.js';
import type { Outcome, TaskContext } from '../jobs/task.js';
import { transform } from '../jobs/transform.js';
import { isObject, parseContainer, textOf, type JsonObject } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import type { TaskPlan } from '../model/job.js';
import { parse } from '../schema/parse.js';
import type { Scope } from '../schema/scope.js';
import { folded, lookUp, notKnown, textAt } from '../schema/spelling.js';
import type { CompiledShared, SharedConfig } from './device.js';
import { readText } from '../schema/text-file.js';

const typed = z.looseObject({
  type: z.enum(Object.keys(DATASOURCE_TYPES) as DataSourceTypeName[]).meta({ aliases: ['datasourcetype'] }),
});

/** All that a worker needs to run one task. It is stored, encrypted, in the job's workflow. */
export interface TaskConfig {
  version: 1;
  task: Task;
  /** As it was written, with its references. */
  datasource?: JsonObject;
  shared: SharedConfig;
}

/** What a file's tasks may refer to. */
export interface Declared {
  shared: SharedConfig;
  compiledShared: CompiledShared;
  /** One with an error has no `source`. */
  datasources: Map<string, { written: JsonObject; source?: DataSource }>;
}

export async function compileDataSource(
  written: JsonObject,
  { references, baseDir, secrets }: CompiledShared,
  scope: Scope,
): Promise<DataSource | undefined> {
  const { value } = references.resolve(written, scope);
  const { type } = parse(typed, value, scope) ?? {};
  return type && (await DATASOURCE_TYPES[type]()).compile(value, { baseDir, secrets, scope });
}

export function variablesOf(task: Task): Pick<TaskPlan, 'reads' | 'writes'> {
  const isLoop = task.type === 'reader' && task.loop !== false;
  const reads = isLoop ? task.loopvariable : 'invariable' in task ? task.invariable : undefined;
  return { reads: [reads ?? []].flat(), writes: [('outvariable' in task && task.outvariable) || []].flat() };
}

/** Checks a task against the rest of its file, and makes it independent of that file's folder. */
export function settleTask(written: Task, declared: Declared, scope: Scope): TaskConfig | undefined {
  const task = settled(written, declared, scope);
  const datasource = task?.type === 'reader' ? declared.datasources.get(task.datasource)?.written : undefined;
  const { shared } = declared;
  const hasTarget = task && 'target' in task;
  return (
    task && {
      version: 1,
      task,
      datasource,
      shared: { ...shared, routes: [], ...(!hasTarget && { targets: [], pipelines: [] }) },
    }
  );
}

function settled(task: Task, declared: Declared, scope: Scope): Task | undefined {
  switch (task.type) {
    case 'reader':
      return settleReader(task, declared, scope);
    case 'transform':
      return settleTransform(task, scope);
    case 'index':
      return settleIndex(task, declared, scope);
    case 'script':
      return settleScript(task, declared.shared.baseDir, scope);
    case 'purge':
      return settlePurge(task, declared, scope);
  }
}

function settleReader(written: TaskOf<'reader'>, { datasources }: Declared, scope: Scope): Task | undefined {
  const task = { ...written, loop: written.loop ?? written.loopvariable !== undefined };
  const found = datasources.get(task.datasource);
  if (!found) return scope.at('datasource').error(notKnown(task.datasource, [...datasources.keys()]));
  const type = folded(textOf(lookUp(found.written, 'type') ?? lookUp(found.written, 'datasourcetype')));
  if (task.datasourcetype && task.datasourcetype !== type)
    return scope.at('datasourcetype').error(`does not fit: "${task.datasource}" is of the type ${type}.`);
  if (task.loop && !task.loopvariable) return scope.at('loopvariable').error('is missing. A loop needs it.');
  const { texts, tokens } = queryOf(task);
  if (task.loop && tokens.length === 0)
    return scope.at('query').error('has no #token#, so each turn of the loop would read the same.');
  return checked(scope.at('query'), () => (found.source?.check(texts), task));
}

function settleTransform(task: TaskOf<'transform'>, scope: Scope): Task | undefined {
  const mapping = typeof task.mapping === 'string' ? parseContainer(task.mapping) : task.mapping;
  if (!isObject(mapping)) return scope.at('mapping').error('must be a map, or a JSON object as text.');
  for (const path of emptyPlaces(mapping))
    scope.at('mapping', ...path).warn('is empty. In YAML, a #token# needs quotes, or it is a comment.');
  return { ...task, mapping };
}

function emptyPlaces(value: unknown): string[][] {
  if (!isObject(value)) return value === null ? [[]] : [];
  return Object.entries(value).flatMap(([key, inner]) => emptyPlaces(inner).map((path) => [key, ...path]));
}

function settleScript(task: TaskOf<'script'>, baseDir: string, scope: Scope): Task | undefined {
  if (task.scriptsource === 'inline') return task;
  const language = task.language ?? (/\.m?js$/i.test(task.script) ? 'node' : 'powershell');
  try {
    return { ...task, language, scriptsource: 'inline', script: readText(resolve(baseDir, task.script)) };
  } catch (error) {
    return scope.at('script').error(`is of no use. ${messageOf(error)}`);
  }
}

function settleIndex(task: TaskOf<'index'>, declared: Declared, scope: Scope): Task | undefined {
  const names = declared.compiledShared.layout.targetNames;
  const target = task.target ?? [names, indexesOf(declared)].find(({ length }) => length === 1)?.[0];
  if (target === undefined) return scope.at('target').error(`is missing. Use one of: ${names.join(', ')}.`);
  return hasTarget(target, declared, scope) && { ...task, target };
}

function indexesOf(declared: Declared): string[] {
  return [...targetTypes(declared)].filter(([, type]) => type === 'elastic').map(([name]) => name);
}

function settlePurge(task: TaskOf<'purge'>, declared: Declared, scope: Scope): Task | undefined {
  checked(scope.at('query'), () => purgeQuery(task.query));
  const indexes = indexesOf(declared);
  const target = task.target ?? (indexes.length === 1 ? indexes[0] : undefined);
  if (target === undefined) return scope.at('target').error('is missing. A purge needs a target of the type elastic.');
  if (!hasTarget(target, declared, scope)) return undefined;
  if (!indexes.includes(target))
    return scope.at('target').error(`"${target}" is not of the type elastic, which a purge needs.`);
  return { ...task, target };
}

/** By name, and also of those that have errors of their own. */
function targetTypes({ shared: { targets } }: Declared): Map<string, string> {
  return new Map(targets.map((target) => [textAt(target, 'name'), folded(textAt(target, 'type'))]));
}

function hasTarget(name: string, declared: Declared, scope: Scope): true | undefined {
  const { layout } = declared.compiledShared;
  if (layout.targetNamed(name)) return true;
  if (targetTypes(declared).has(name)) return scope.at('target').error(`"${name}" is switched off, or has an error.`);
  return scope.at('target').error(notKnown(name, layout.targetNames));
}

function checked<Result>(scope: Scope, work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    return scope.error(`${messageOf(error).replace(/\.$/, '')}.`);
  }
}

export type TaskRunner = (context: TaskContext) => Promise<Outcome>;

/** For a worker, where references resolve. The runner is of use only if `scope` has no error. */
export async function compileTask(
  { task, datasource, shared }: TaskConfig,
  compiledShared: CompiledShared,
  scope: Scope,
): Promise<TaskRunner> {
  const { layout } = compiledShared;
  switch (task.type) {
    case 'reader': {
      const source = await compileDataSource(datasource!, compiledShared, scope.about('datasource', task.datasource));
      return (context) => read(task, source!, context);
    }
    case 'transform':
      return (context) => transform(task, context);
    case 'index': {
      const target = shared.targets.find((written) => lookUp(written, 'name') === task.target);
      const settings = [target, lookUp(target, 'pipelines') && shared.pipelines];
      return (context) => new Indexing(task, { routing: layout.routingTo(task.target!)!, settings }, context).run();
    }
    case 'script':
      return (context) => runScript(task, context);
    case 'purge':
      return (context) => purge(task, layout.targetNamed(task.target!)!.index!, context);
  }
}
