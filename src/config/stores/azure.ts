// Azure Key Vault, read as an app registration.
import { z } from 'zod';
import { oauth2 } from '../../http/auth/oauth2.js';
import { exchange } from '../../http/endpoint.js';
import { originOf } from '../../http/request.js';
import { parseContainer, textOf, valueAt } from '../../json/value.js';
import { requiredText } from '../../schema/fields.js';
import { cacheTtl, credentialIn, inPath, oneOf, rootOf, TRANSPORT, Withheld, type StoreType } from './store.js';

const PUBLIC_CLOUD = { authority: 'https://login.microsoftonline.com', scope: 'https://vault.azure.net/.default' };
/** By the domain of their vaults. */
const OTHER_CLOUDS: Partial<Record<string, typeof PUBLIC_CLOUD>> = {
  'usgovcloudapi.net': {
    authority: 'https://login.microsoftonline.us',
    scope: 'https://vault.usgovcloudapi.net/.default',
  },
  'azure.cn': { authority: 'https://login.chinacloudapi.cn', scope: 'https://vault.azure.cn/.default' },
};

const properties = z
  .strictObject({
    vault_url: requiredText
      .meta({ aliases: ['url', 'address', 'vault_uri', 'endpoint'] })
      .describe('Such as https://example.vault.azure.net.'),
    tenant_id: requiredText,
    client_id: requiredText,
    client_secret: requiredText.optional(),
    client_secret_file: requiredText.optional(),
    authority: requiredText.optional().describe("The login host. By default, that of the vault's cloud."),
    cache_ttl: cacheTtl,
  })
  .refine(...oneOf('client_secret', 'client_secret_file'));

export const azureKeyVault = {
  properties,
  open(given, site) {
    const root = rootOf(given.vault_url, 'vault_url');
    const cloud = OTHER_CLOUDS[new URL(root).hostname.split('.').slice(-2).join('.')] ?? PUBLIC_CLOUD;
    const authority = rootOf(given.authority ?? cloud.authority, 'authority');
    const authWith = (clientSecret: string): ReturnType<typeof oauth2> =>
      oauth2({
        flow: { grant_type: 'client_credentials' },
        tokenUrl: `${authority}/${encodeURIComponent(given.tenant_id)}/oauth2/v2.0/token`,
        clientId: given.client_id,
        clientSecret,
        scope: cloud.scope,
        transport: TRANSPORT,
      });
    let client: { secret: string; auth: ReturnType<typeof oauth2> } | undefined;

    return async (name) => {
      const secret = credentialIn(given.client_secret, given.client_secret_file, site);
      if (client?.secret !== secret) client = { secret, auth: authWith(secret) };
      const response = await exchange(
        { origins: [originOf(root)], auth: client.auth, transport: TRANSPORT },
        { method: 'GET', url: `${root}/secrets/${inPath(name)}?api-version=7.4`, headers: {} },
        site.http,
      );
      const body = parseContainer(await response.text());
      const value = valueAt(body, ['value']);
      if (response.ok && typeof value === 'string') return value;

      const { status } = response;
      const message = valueAt(body, ['error', 'message']);
      const told = `HTTP ${status}: ${site.http.secrets.excerpt(textOf(message ?? 'not an answer of Key Vault'))}`;
      if (message && status === 404) throw new Withheld(`it has no secret "${name}"`, 'missing');
      if (valueAt(body, ['error', 'innererror', 'code']) === 'SecretDisabled' || /disabled secret/.test(told))
        throw new Withheld(`its secret "${name}" is disabled`, 'missing');
      if (message && (status === 400 || status === 403)) throw new Withheld(told, 'denied');
      throw new Error(told);
    };
  },
} satisfies StoreType<z.output<typeof properties>>;
