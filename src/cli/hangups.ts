import { once } from 'node:events';

/** SIGHUP, which would otherwise end the process. Any number that come before or during the work ask for it once more. */
export class Hangups {
  #isWanted = false;

  constructor() {
    process.on('SIGHUP', () => (this.#isWanted = true));
  }

  async serve(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.#isWanted) {
        this.#isWanted = false;
        await work();
      } else {
        await once(process, 'SIGHUP', { signal }).catch(() => {});
      }
    }
  }
}
