// The `Push` kind: the vendor calls Azure Monitor's Logs Ingestion API, and the listener is that server.
import { z } from 'zod';
import { MASK } from '../../../model/secrets.js';
import { optionalText } from '../../../schema/fields.js';
import { parse } from '../../../schema/parse.js';
import { linesOf, valuesIn } from '../../inbound/body.js';
import { inboundConnector, inPath, maxBodySize, type Inbound } from '../../inbound/connector.js';
import { headerOf, Refusal } from '../../inbound/receiver.js';
import { transportOf } from '../../settings.js';
import type { Connector, DeviceInput } from '../../source.js';
import type { Overridden } from '../file/overrides.js';
import { entraCheck, entraSettings } from './entra.js';
import { isTokenOf } from './tokens.js';

export const pushSettings = z.looseObject({
  client_id: optionalText.describe('With client_secret: what the sender of a Push connector asks for tokens with.'),
  client_secret: optionalText,
  entra: entraSettings.optional(),
  max_body_size: maxBodySize,
});

export function compilePush(
  { settings, scope }: Overridden,
  device: DeviceInput,
  stream: string | undefined,
): Omit<Connector, 'name'> | undefined {
  const given = parse(pushSettings, device.properties, device.scope);
  if (stream === undefined) return scope.at('dcrConfig', 'streamName').error('is missing. The sender posts to it.');
  if (!given) return undefined;
  const { client_id: id, client_secret: secret, entra } = given;
  if (!id !== !secret || (!id && !entra))
    return device.scope
      .at(id ? 'client_secret' : 'client_id')
      .error('is missing. The sender of a Push connector signs in with client_id and client_secret, or through entra.');
  device.secrets.add(secret);
  const client = id && secret ? { id, secret } : undefined;
  const checkAtEntra = entra && entraCheck(entra, transportOf(settings));

  const inbound: Inbound = {
    path: `/dataCollectionRules/${inPath(device.name)}/streams/${inPath(stream)}?api-version=2023-01-01`,
    headers: { authorization: `Bearer ${MASK}` },
    stream,
    client,
    maxBytes: given.max_body_size,
    async authenticate(head, cipher) {
      const token = /^Bearer +(\S+)$/i.exec(headerOf(head, 'authorization') ?? '')?.[1];
      if (token === undefined) throw new Refusal(401, 'It lacks a bearer token.');
      if (client && isTokenOf(client, token, cipher)) return undefined;
      if (!checkAtEntra) throw new Refusal(401, 'Its token is wrong, or has expired.');
      await checkAtEntra(token);
      return undefined;
    },
    read(body) {
      const [list, other] = valuesIn(body);
      if (other || list!.type !== 'array') throw new Refusal(400, 'The body is not one JSON array.');
      return { events: linesOf(list!.childrenInRuns()), answer: { status: 204 } };
    },
  };
  return inboundConnector(inbound, settings, device.scope);
}
