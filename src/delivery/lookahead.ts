// Runs the rule and pipelines on the next page while the targets still write the one before it. That work changes
// nothing, so a result that is not wanted is simply left.
import type { Page } from '../model/page.js';
import type { Load } from './load.js';
import type { Shaped } from './routing.js';

export class Lookahead {
  readonly #begun = new WeakMap<Page, Promise<Shaped>>();
  /** One page at a time, so that a connector keeps to one thread, whose code is already optimised. */
  #latest: Promise<unknown> = Promise.resolve();
  /** Dedupe took nothing from the last page, so it will probably take nothing from the next. */
  #wasWhole = true;

  constructor(private readonly route: (page: Page, load: Load) => Promise<Shaped>) {}

  begin(page: Page): void {
    if (!this.#wasWhole || this.#begun.has(page)) return;
    this.#begun.set(page, this.#noted(this.#latest.then(() => this.route(page, { events: page.events }))));
  }

  /** `load` is what dedupe has left of the page. */
  routed(page: Page, load: Load): Promise<Shaped> {
    const begun = this.#begun.get(page);
    this.#begun.delete(page);
    this.#wasWhole = load.events.length === page.events.length;
    return begun && this.#wasWhole ? begun : this.#noted(this.route(page, load));
  }

  #noted(work: Promise<Shaped>): Promise<Shaped> {
    this.#latest = work.then(
      () => {},
      () => {},
    );
    return work;
  }
}
