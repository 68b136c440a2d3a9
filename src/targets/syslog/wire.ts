// One TCP or TLS connection to a syslog receiver.
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { MINUTE } from '../../model/window.js';
import type { Address } from '../sending/sockets.js';

const GOODBYE_MS = 1000;

export interface Peer extends Address {
  tls?: ConnectionOptions;
}

export class Wire {
  readonly socket: Socket;
  /** Resolves once it is closed: with the error, unless both sides have ended it in order. */
  readonly closed: Promise<Error | undefined>;
  /** Resolves with the milliseconds that connecting took. */
  readonly ready: Promise<number>;

  constructor({ host, port, tls }: Peer) {
    const began = performance.now();
    let onReady = (): void => {};
    const connected = new Promise<number>((resolve) => (onReady = () => resolve(performance.now() - began)));
    const socket = tls
      ? connectTls({ ...tls, host, port, servername: isIP(host) ? undefined : host }, onReady)
      : connect({ host, port }, onReady);
    this.socket = socket.setNoDelay(true).setKeepAlive(true, MINUTE).resume();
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
  whileOpen<Result>(pending: Promise<Result>): Promise<Result> {
    // A race against `closed` itself would keep every result for as long as the connection lasts.
    return new Promise((resolve, reject) => {
      const fail = (): void => void this.reason().then(reject);
      if (this.socket.closed) return fail();
      this.socket.once('close', fail);
      void pending.then(resolve, reject).finally(() => this.socket.off('close', fail));
    });
  }

  /** Says goodbye if the other side lets it, and keeps nobody waiting. */
  close(): void {
    this.socket.end().unref();
    setTimeout(() => this.socket.destroy(), GOODBYE_MS).unref();
  }

  /** Why it has closed before its time. */
  async reason(): Promise<Error> {
    return (await this.closed) ?? new Error('it has closed the connection too early');
  }
}
