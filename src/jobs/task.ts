import type { ReaderHost } from '../delivery/host.js';
import type { HttpContext } from '../http/context.js';
import { Failure } from '../model/failure.js';
import type { TaskCounts, TaskInput, Variables } from '../model/job.js';
import type { AnyCipher, SpoolCipher, Spool } from './spool.js';

/** What one attempt at a task works with. */
export interface TaskContext {
  input: TaskInput;
  spool: Spool;
  cipher: SpoolCipher;
  http: HttpContext;
  readers: ReaderHost;
  baseDir: string;
  /** Orders the attempts. */
  fence: number;
  /** What an earlier attempt last reported. */
  checkpoint?: unknown;
  /** A checkpoint says that more work is safe than before, which also restores the task's retries. */
  report(counts: TaskCounts, checkpoint?: object): void;
}

/** What a reader or a transform works with. A worker runs those on other threads, so it is all that can reach there. */
export interface RecordContext extends Pick<TaskContext, 'input' | 'spool' | 'http' | 'checkpoint' | 'report'> {
  cipher: AnyCipher;
}

export interface Outcome {
  counts: TaskCounts;
  variables?: Variables;
  note?: string;
}

/** The records are at fault, so another try would end the same way. */
export function unfit(message: string): Failure {
  return new Failure(message, { kind: 'response', summary: 'unfit records' });
}
