// An OTLP/HTTP receiver that decodes with the code that OpenTelemetry generates from its protobuf definitions.
// Later versions of the package no longer ship that code, which is why its version is fixed.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import root from '@opentelemetry/otlp-transformer/build/src/generated/root.js';

const { ExportLogsServiceRequest: Request, ExportLogsServiceResponse: Response } =
  root.opentelemetry.proto.collector.logs.v1;

/** A google.rpc.Status with a short message. */
const statusOf = (message) =>
  Buffer.concat([Buffer.from([8, 3, 18, Buffer.byteLength(message)]), Buffer.from(message)]);

/** `answer(call)` may give a `partialSuccess`, a `status` with a `message` and `headers`, or a raw `body`. */
export async function collector(t, answer = () => undefined) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const { headers, url } = request;
    const sent = await buffer(request);
    const bytes = headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
    const isJson = headers['content-type'] === 'application/json';
    const message = isJson ? Request.fromObject(JSON.parse(bytes)) : Request.decode(bytes);
    const [{ resource, scopeLogs }] = Request.toObject(message, { longs: String, arrays: true }).resourceLogs;
    const records = scopeLogs.flatMap(({ logRecords }) => logRecords);
    const attributes = Object.fromEntries(resource.attributes.map(({ key, value }) => [key, value.stringValue]));
    const events = records.map(({ body }) => JSON.parse(body.stringValue));
    const call = { url, headers, attributes, records, events, bytes: bytes.length };
    calls.push(call);

    const { status = 200, partialSuccess, message: said, ...own } = answer(call) ?? {};
    call.status = status;
    const success = Response.fromObject({ partialSuccess });
    const json = () =>
      JSON.stringify(said ? { code: 3, message: said } : Response.toObject(success, { longs: String }));
    const binary = () => (said ? statusOf(said) : Response.encode(success).finish());
    response.writeHead(status, { 'content-type': headers['content-type'], ...own.headers });
    response.end(own.body ?? (isJson ? json() : binary()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const taken = () => calls.filter(({ status }) => status === 200).flatMap(({ events }) => events);
  return { url: `http://127.0.0.1:${server.address().port}`, calls, taken };
}
