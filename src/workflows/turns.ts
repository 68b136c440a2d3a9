import { allHandlersFinished, CancellationScope, condition } from '@temporalio/workflow';

/** Lets handlers take turns, in the order in which their messages came. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = CancellationScope.nonCancellable(() => this.#last.then(work));
    this.#last = result.catch(() => undefined);
    return result;
  }

  allTaken(): Promise<void> {
    return condition(allHandlersFinished);
  }
}
