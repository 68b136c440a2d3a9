import { proxySinks, type Sinks } from '@temporalio/workflow';
import type { PollReport, RetryReport } from '../model/status.js';

export interface ReportSinks extends Sinks {
  report: {
    poll(report: PollReport): void;
    retry(report: RetryReport): void;
    warning(text: string): void;
  };
}

/** Tells the worker, which logs it. Nothing is told again when a history is replayed. */
export const { report } = proxySinks<ReportSinks>();
