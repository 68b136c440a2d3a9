// The part of the `ws` package that Pollard uses. The package has no types of its own.
declare module 'ws' {
  import type { EventEmitter } from 'node:events';
  import type { RequestOptions } from 'node:https';

  export class WebSocket extends EventEmitter {
    constructor(url: string, options: RequestOptions & { handshakeTimeout: number; maxPayload: number });
    ping(): void;
    pause(): void;
    resume(): void;
    close(code: number): void;
    terminate(): void;
  }
}
