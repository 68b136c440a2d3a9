// One TCP or TLS connection to a syslog receiver.
import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { openSocket, type Address } from '../../sockets.js';

export interface Peer extends Address {
  tls?: ConnectionOptions;
}

export class Wire {
  readonly socket: Socket;
  /** Resolves once it is closed: with the error, unless both sides have ended it in order. */
  readonly closed: Promise<Error | undefined>;
  /** Resolves with the milliseconds that connecting took. */
  readonly ready: Promise<number>;

  constructor(peer: Peer) {
    const began = performance.now();
    let onReady = (): void => {};
    const connected = new Promise<number>((resolve) => (onReady = () => resolve(performance.now() - began)));
    const socket = openSocket(peer, peer.tls, onReady);
    this.socket = socket.resume();
    this.closed = new Promise((resolve) => {
      socket.on('error', resolve);
      socket.on('close', () => resolve(socket.readableEnded ? undefined : new Error('the connection was cut')));
    });
    this.ready = this.whileOpen(connected);
  }

  get isOpen(): boolean {
    return this.socket.writable && !this.socket.readableEnded;
  }

  /** What `pending` gives, unless the connection closes first. */
  async whileOpen<Result>(pending: Promise<Result>): Promise<Result> {
    const closing = this.socket.closed ? Promise.resolve() : new Promise<void>((resolve) => this.#watch(pending, resolve));
    const done = await Promise.race([pending.then((result) => ({ result })), closing]);
    if (done) return done.result;
    throw (await this.closed) ?? new Error('it has closed the connection too early');
  }

  /** A race against `closed` itself would keep every result for as long as the connection lasts. */
  #watch(pending: Promise<unknown>, onClose: () => void): void {
    const forget = (): void => void this.socket.off('close', onClose);
    this.socket.once('close', onClose);
    pending.then(forget, forget);
  }
}
