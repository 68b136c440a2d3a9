// The body of a response, between the socket and its reader. A socket gives 64 KB at a time, and to take each chunk
// through the decoders costs more than to read its bytes. So the chunks that come close together are joined.
import type { Dispatcher } from 'undici';

const JOIN = { bytes: 1024 * 1024, ms: 20 };

export class IncomingBody {
  #chunks: Buffer[] = [];
  #size = 0;
  #end?: { error?: Error };
  #timer?: NodeJS.Timeout;
  #isDue = false;
  #wake?: () => void;

  constructor(private readonly socket: Pick<Dispatcher.DispatchController, 'pause' | 'resume'>) {}

  add(chunk: Buffer): void {
    if (this.#chunks.push(chunk) === 1) this.#timer = setTimeout(() => this.#release(), JOIN.ms);
    if ((this.#size += chunk.length) < JOIN.bytes) return;
    this.socket.pause();
    this.#release();
  }

  /** The reader gets what has arrived, and then the error. */
  end(error?: Error): void {
    this.#end ??= { error };
    this.#release();
  }

  async *chunks(): AsyncGenerator<Buffer> {
    while (!this.#end || this.#chunks.length > 0) {
      if (!this.#isDue && !this.#end) await new Promise<void>((wake) => (this.#wake = wake));
      if (this.#chunks.length > 0) yield this.#take();
    }
    if (this.#end.error) throw this.#end.error;
  }

  #release(): void {
    clearTimeout(this.#timer);
    this.#isDue = true;
    this.#wake?.();
  }

  #take(): Buffer {
    const joined = this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks, this.#size);
    [this.#chunks, this.#size, this.#isDue] = [[], 0, false];
    if (!this.#end) this.socket.resume();
    return joined;
  }
}
