// Pages that a watch has read, on their way to the fetch that delivers them, so that the API is not asked twice.
import type { HttpContext } from '../http/context.js';
import type { Page } from '../model/page.js';
import type { FetchInput } from '../model/pass.js';
import { MINUTE } from '../model/window.js';
import type { Connector, Reading } from '../sources/source.js';

const KEEP_MS = 5 * MINUTE;

interface Found {
  pages: Page[];
  warning?: string;
}

export class FoundPages {
  readonly #byPass = new Map<string, Found>();

  keep(pass: string, revision: string, found: Found): void {
    const key = `${pass} ${revision}`;
    this.#byPass.set(key, found);
    setTimeout(() => this.#byPass.delete(key), KEEP_MS).unref();
  }

  /** The connector, with a source that begins with the pages that were found for this fetch. */
  before(connector: Connector, { pass, config }: FetchInput): Connector {
    const key = `${pass.id} ${config.revision}`;
    const byPass = this.#byPass;
    if (!byPass.has(key)) return connector;
    const { source } = connector;

    async function* read(reading: Reading, context: HttpContext): AsyncGenerator<Page> {
      const isFromStart = reading.position === null && reading.window.from === pass.window.from;
      const { pages = [], warning } = (isFromStart && byPass.get(key)) || {};
      byPass.delete(key);
      if (warning) context.observer?.warned?.(warning);
      yield* pages;
      const latest = pages.at(-1);
      if (!latest?.last) yield* source.read(latest ? { ...reading, position: latest.position } : reading, context);
    }
    return { ...connector, source: { read, firstRequest: source.firstRequest.bind(source) } };
  }
}
