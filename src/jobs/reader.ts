import { setTimeout as sleep } from 'node:timers/promises';
import type { Encrypted } from '../model/encrypted.js';
import type { Variable } from '../model/job.js';
import type { Position } from '../model/page.js';
import type { DataSource, Statement } from './datasources/datasource.js';
import type { TaskOf } from './schema.js';
import { unfit, type Outcome, type RecordContext } from './task.js';
import { Fields, parseTemplate, type Template } from './template.js';

const CHECKPOINT_MS = 2000;

/** A place to go on from: the number of a loop's statement, and a position within what that statement finds. */
interface Place {
  turn: number;
  position: Position | null;
}

interface Checkpoint {
  place: Encrypted<Place>;
  output: Variable;
}

/** Only a loop has tokens, so that any other query may hold `#` freely. */
export function queryOf({ query, loop }: TaskOf<'reader'>): Template {
  return loop ? parseTemplate(query) : { texts: [query], tokens: [] };
}

export async function read(task: TaskOf<'reader'>, source: DataSource, context: RecordContext): Promise<Outcome> {
  const { spool, cipher, http } = context;
  const earlier = context.checkpoint as Checkpoint | undefined;
  const from: Place = earlier ? ((await cipher.decrypt(earlier.place)) as Place) : { turn: 0, position: null };
  const writer = spool.writer(earlier?.output);
  /** Where the read stands, if it could go on from there and has not said so. */
  let place: Place | undefined;
  let savedAt = Date.now();

  async function save(): Promise<void> {
    if (!place) return;
    context.report({ records: writer.records }, { place: await cipher.encrypt(place), output: await writer.flush() });
    savedAt = Date.now();
  }

  async function reach(next: Place | undefined): Promise<void> {
    place = next;
    context.report({ records: writer.records });
    if (Date.now() - savedAt >= CHECKPOINT_MS) await save();
    http.signal.throwIfAborted();
  }

  const connection = await source.connect(http);
  try {
    for await (const [turn, statement] of statementsOf(task, context)) {
      if (turn < from.turn) continue;
      if (turn > 0 && task.loopsleep > 0) await sleep(task.loopsleep, undefined, { signal: http.signal });
      for await (const { events, position } of connection.read(statement, turn === from.turn ? from.position : null)) {
        place = undefined;
        await writer.add(events);
        await reach(position ? { turn, position } : undefined);
      }
      await reach({ turn: turn + 1, position: null });
    }
  } catch (error) {
    if (!http.signal.aborted) await save();
    throw error;
  } finally {
    await connection.close?.();
  }
  return { counts: { records: writer.records }, variables: { [task.outvariable]: await writer.flush() } };
}

async function* statementsOf(
  task: TaskOf<'reader'>,
  { spool, input }: RecordContext,
): AsyncGenerator<[number, Statement]> {
  const { texts, tokens } = queryOf(task);
  if (!task.loop) {
    yield [0, { texts, values: [] }];
    return;
  }
  let turn = 0;
  for await (const page of spool.pages(input.variables[task.loopvariable!]!)) {
    for (const record of page) {
      const fields = new Fields(record);
      const values = tokens.map((token) => {
        const value = fields.get(token);
        if (value && value.type !== 'null' && value.text !== '') return value;
        // Without it, the query could find everything, or nothing.
        throw unfit(`Record ${turn + 1} of "${task.loopvariable}" has no value for #${token}#. ${fields.hint}`);
      });
      yield [turn++, { texts, values }];
    }
  }
}
