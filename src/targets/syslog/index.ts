import { hostname as ownHostname } from 'node:os';
import { z } from 'zod';
import { tlsOptions } from '../../http/tls.js';
import { Failure } from '../../model/failure.js';
import { SECOND } from '../../model/window.js';
import { textAs } from '../../schema/fields.js';
import type { Scope } from '../../schema/scope.js';
import { size } from '../../schema/size.js';
import { ConnectionPool } from '../sending/connection-pool.js';
import {
  addressIn,
  describeAddress,
  explainSocketError,
  port,
  switchedTls,
  timeout,
  tlsOf,
} from '../sending/sockets.js';
import { template, writeByValue, type Ingest, type Template } from '../sending/templates.js';
import { defineTarget, type Batch, type Connection, type Stream } from '../target.js';
import { DatagramSender, LARGEST_DATAGRAM } from './datagram.js';
import { FACILITIES, headerMaker, inField, SEVERITIES, type Header } from './message.js';
import { RelpSender } from './relp.js';
import type { Sender } from './sender.js';
import { StreamSender } from './stream.js';

const PORTS = { tcp: 514, tls: 6514, relp: 2514, udp: 514 };

/** One of `names`, or its code. */
function coded(names: string[], spellings: Record<string, string>): z.ZodEnum<Record<string, string>> {
  return z.enum(names).meta({ spellings: { ...Object.fromEntries(names.entries()), ...spellings } });
}

function field(longest: number): z.ZodType<Template, string> {
  return z
    .string()
    .trim()
    .pipe(template(inField(longest)))
    .refine((text) => /^[!-~]*$/.test(text.render({})), 'must be ASCII, with no spaces.')
    .refine((text) => text.render({}).length <= longest, `must have at most ${longest} characters.`);
}

const properties = z
  .object({
    address: textAs(addressIn)
      .meta({ aliases: ['host'] })
      .describe('The receiver: a host, or host:port.'),
    port: port.optional().describe('By default 514, 6514 for tls, and 2514 for relp.'),
    protocol: z.enum(['tcp', 'tls', 'relp', 'udp']).default('tcp'),
    framing: z
      .enum(['octet', 'newline'])
      .meta({ spellings: { octet_counting: 'octet', octet_counted: 'octet', lf: 'newline', delimiter: 'newline' } })
      .default('octet')
      .describe('How tcp and tls mark the end of a message.'),
    format: z.enum(['rfc5424', 'rfc3164']).default('rfc5424'),
    facility: coded(FACILITIES, { kernel: 'kern', security: 'auth' }).default('local0'),
    severity: coded(SEVERITIES, {
      emergency: 'emerg',
      critical: 'crit',
      error: 'err',
      warn: 'warning',
      informational: 'info',
    }).default('info'),
    app_name: field(48).prefault('pollard'),
    hostname: field(255).optional().describe("By default the worker's."),
    bom: z.boolean().default(false).describe('Mark each RFC 5424 message as UTF-8.'),
    max_message_size: size
      .refine((bytes) => bytes >= 480, 'must be at least 480 bytes, which every receiver takes.')
      .prefault('8096')
      .describe("With the header. A larger event is a dead letter. The default is rsyslog's own limit."),
    wait_for_close: z
      .boolean()
      .default(true)
      .describe('For tcp and tls: messages count as delivered once the receiver has closed their connection in order.'),
    timeout,
    tls: switchedTls.optional(),
  })
  .describe('Sends events to a syslog receiver.');

type Given = z.output<typeof properties>;

export const syslogTarget = defineTarget(properties, (given, _, scope) => {
  review(given, scope);
  return { address: ['syslog', given.address, given.port], open: () => connect(given) };
});

function review({ address, port, protocol, tls, max_message_size }: Given, scope: Scope): void {
  if (port !== undefined && port !== (address.port ?? port))
    scope.at('port').error('differs from the port in address.');
  if (tls?.status && (protocol === 'tcp' || protocol === 'udp'))
    scope.at('tls').error(`does not apply to the protocol ${protocol}, which is not encrypted. Use tls or relp.`);
  if (tls?.status === false && protocol === 'tls')
    scope.at('tls', 'status').error('is false, but the protocol is tls.');
  if (protocol !== 'udp') return;
  scope.at('protocol').warn('is udp, which loses events without a sign. Use relp, tls or tcp if the receiver can.');
  if (max_message_size > LARGEST_DATAGRAM)
    scope.at('max_message_size').error(`must be at most ${LARGEST_DATAGRAM} bytes for udp.`);
}

function connect(given: Given): Connection {
  const { protocol, format, facility, severity, bom, max_message_size: largest } = given;
  const peer = {
    host: given.address.host,
    port: given.address.port ?? given.port ?? PORTS[protocol],
    tls: protocol === 'tls' ? tlsOptions(given.tls) : tlsOf(given.tls),
  };
  const Kind = { relp: RelpSender, udp: DatagramSender, tcp: StreamSender, tls: StreamSender }[protocol];
  const name = `${protocol}://${describeAddress(peer)}`;
  const senders = new ConnectionPool<Sender>(
    () => new Kind(peer, given.framing, given.wait_for_close),
    name,
    given.timeout * SECOND,
  );

  const using = <Result>({ http }: Pick<Stream, 'http'>, work: (sender: Sender) => Promise<Result>): Promise<Result> =>
    senders.use(http.signal, (sender) =>
      work(sender).catch((error: unknown) => {
        const message = `${name}: ${http.secrets.scrub(explainSocketError(error))}`;
        throw new Failure(message, { kind: 'network', summary: 'not delivered', retryable: true });
      }),
    );

  const headerFor = (ingest: Ingest): Header => ({
    format,
    facility,
    severity,
    bom,
    hostname: given.hostname?.render(ingest) ?? inField(255)(ownHostname()),
    appName: given.app_name.render(ingest),
    messageId: inField(32)(ingest.connector!),
  });

  async function write(batch: Batch, header: Header, stream: Stream): Promise<void> {
    const headerAt = headerMaker(header);
    for (let from = 0; from < batch.count;) {
      from = await using(stream, async (sender) => {
        const { messages, indexes, end } = nextPart(batch, from, headerAt, largest, sender.most);
        if (messages.length > 0) await sender.send(messages, (count) => batch.settle(indexes[count] ?? end));
        return end;
      });
      batch.settle(from);
    }
  }

  return {
    writer: (stream) => ({
      write: (batch) => writeByValue(batch, stream, headerFor, (part, header) => write(part, header, stream)),
    }),
    check: (stream) => using(stream, (sender) => sender.check()),
    close: () => senders.close(),
  };
}

/** The messages for the events from `from` up to `end`, and the index of each. Those that are too large are rejected. */
function nextPart(
  batch: Batch,
  from: number,
  headerAt: (time: number) => string,
  largest: number,
  most: Sender['most'],
): { messages: Buffer[]; indexes: number[]; end: number } {
  const part = { messages: [] as Buffer[], indexes: [] as number[], end: from };
  for (let bytes = 0; part.end < batch.count && part.messages.length < most.messages && bytes < most.bytes;) {
    const index = part.end++;
    const message = Buffer.concat([Buffer.from(headerAt(batch.timeOf(index))), batch.eventOf(index)]);
    if (message.length > largest) {
      batch.reject(
        index,
        `Its message is over max_message_size (${largest} bytes). Raise that, and the receiver's limit.`,
      );
      continue;
    }
    part.messages.push(message);
    part.indexes.push(index);
    bytes += message.length;
  }
  return part;
}
