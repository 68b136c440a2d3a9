// Flags that several commands share.
import { readFileSync } from 'node:fs';
import { InvalidArgumentError, type Command } from 'commander';
import { messageOf, UserError } from '../model/failure.js';
import { DEFAULT_INGEST_PORT } from '../model/inbound.js';
import type { ListenerAddress } from '../worker/listener/server.js';

export interface ServerFlags {
  dataDir: string;
  address?: string;
  namespace?: string;
}

export interface HttpFlags {
  httpHost: string;
  privateMetrics?: boolean;
  httpPort?: number;
}

export interface PortFlags extends HttpFlags, ListenerAddress {
  httpPort: number;
  port: number;
  uiPort: number;
}

export interface JsonFlag {
  json?: boolean;
}

export const SELECTORS =
  'any number of: device, device@tenant or tag:NAME, each with /connector if wanted; * is any text';

/** For the commands that read the store, which knows no tags. */
export const STORE_SELECTORS = 'device, device@tenant or *@tenant, with or without /connector';

const port = wholeNumber(0, 65_535);

/** Several selectors as the one text that the HTTP API would take. */
export function joined(selectors: string[]): string | undefined {
  return selectors.join() || undefined;
}

export function withDataDir(command: Command): Command {
  return command.option('--data-dir <dir>', 'where state is kept, and how a running `run` is found', './.pollard');
}

export function withServerFlags(command: Command): Command {
  return withDataDir(command)
    .option('--address <host:port>', 'an existing Temporal server, in place of the embedded one (or TEMPORAL_ADDRESS)')
    .option('--namespace <name>', 'the Temporal namespace (or TEMPORAL_NAMESPACE)');
}

export function withHttpFlags(command: Command, defaultPort?: number): Command {
  return command
    .option('--http-port <port>', 'the port of the console, the HTTP API and the metrics', port, defaultPort)
    .option('--http-host <address>', 'the address that they listen on', '127.0.0.1')
    .option('--private-metrics', 'ask for a token at /metrics too');
}

export function withIngestFlags(command: Command): Command {
  return command
    .option('--ingest-port <port>', 'the port for webhooks and Push, if a device needs it', port, DEFAULT_INGEST_PORT)
    .option('--ingest-host <address>', 'the address that it listens on', '127.0.0.1')
    .option('--ingest-cert <file>', 'its TLS certificate, in PEM')
    .option('--ingest-key <file>', "that certificate's key")
    .hook('preAction', () => checkCertificate(command.opts()));
}

async function checkCertificate({ ingestCert: cert, ingestKey: key }: ListenerAddress): Promise<void> {
  if (cert === undefined && key === undefined) return;
  if (cert === undefined || key === undefined) throw new UserError('Give both --ingest-cert and --ingest-key.');
  try {
    (await import('node:tls')).createSecureContext({ cert: readFileSync(cert), key: readFileSync(key) });
  } catch (error) {
    throw new UserError(
      `--ingest-cert and --ingest-key must name a certificate and its key, in PEM: ${messageOf(error)}`,
    );
  }
}

export function withPortFlags(command: Command): Command {
  return withIngestFlags(withHttpFlags(command, 8780))
    .option('--port <port>', "the embedded server's port; 0 picks a free one", port, 7233)
    .option('--ui-port <port>', "the port of Temporal's Web UI", port, 8233);
}

export function withJson(command: Command): Command {
  return command.option('--json', 'print JSON');
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  pollard ${example}`).join('\n')}`);
}

/** Gives the parser of a flag. */
export function wholeNumber(least = 0, most = Infinity): (text: string) => number {
  const limits = most < Infinity ? ` from ${least} to ${most}` : least > 0 ? ` of at least ${least}` : '';
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number${limits}.`);
  };
}
