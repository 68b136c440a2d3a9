import { z } from 'zod';
import { RSA_ALGORITHMS, rsaKey } from '../../../http/auth/assertion.js';
import type { Auth } from '../../../http/auth/auth.js';
import { JWT_BEARER, oauth2, type OAuth2Flow } from '../../../http/auth/oauth2.js';
import type { Transport } from '../../../http/client.js';
import { withQuery } from '../../../http/request.js';
import { parseContainer } from '../../../json/value.js';
import { DAY, MINUTE, SECOND } from '../../../model/window.js';
import { headers, httpUrl, optionalText } from '../../../schema/fields.js';
import { withoutKeys } from '../../../schema/spelling.js';
import { authType, ignored, parameters } from './fields.js';
import { normalizeTemplate } from './template.js';

/** What each grant needs. */
const NEEDED = {
  client_credentials: ['ClientId'],
  authorization_code: ['ClientId'],
  password: ['ClientId', 'UserName', 'Password'],
  refresh_token: ['ClientId', 'RefreshToken'],
  [JWT_BEARER]: ['JwtPem'],
} as const;

/** Salesforce takes no assertion that lives longer. */
const ASSERTION_MS = 3 * MINUTE;

/** An object, or one as text whose strings may be single-quoted. */
const members = z
  .unknown()
  .optional()
  .transform(
    (written) =>
      (typeof written === 'string' ? (parseContainer(normalizeTemplate(written)) ?? written) : written) || {},
  )
  .pipe(z.record(z.string(), z.unknown(), 'must be a JSON object.'));

export const oauthBlock = z
  .object({
    type: authType('OAuth2'),
    GrantType: z
      .enum(['client_credentials', 'password', 'authorization_code', 'refresh_token', JWT_BEARER])
      .meta({
        aliases: ['FlowName'],
        spellings: {
          ClientCredentials: 'client_credentials',
          'jwt-bearer': JWT_BEARER,
          jwt_bearer: JWT_BEARER,
          AuthCode: 'authorization_code',
          AuthorizationCode: 'authorization_code',
        },
      })
      .default('client_credentials')
      .describe('The grant.'),
    TokenEndpoint: httpUrl.describe('The URL that gives tokens.'),
    TokenEndpointMethod: z
      .literal('POST')
      .meta({ aliases: ['TokenEndpointHttpMethod'] })
      .optional()
      .describe('Its method.'),
    TokenEndpointHeaders: headers.describe('Its headers.'),
    TokenEndpointQueryParameters: parameters.describe('Further fields of its body, such as `audience`.'),
    IsTokenEndpointPostPayloadJson: z
      .boolean()
      .default(false)
      .meta({ aliases: ['IsJsonRequest'] })
      .describe('Send JSON, and not a form.'),
    ClientId: z.string().optional().describe('The client. Only the JWT bearer grant can do without.'),
    ClientSecret: z.string().optional().describe("The client's secret."),
    IsCredentialsInHeaders: z
      .boolean()
      .default(false)
      .meta({ aliases: ['IsClientSecretInHeader'] })
      .describe('Send the client and its secret as HTTP Basic.'),
    APIKey: optionalText.describe('Sent to the token endpoint as a bearer token, in place of the client.'),
    Scope: optionalText.describe('Scopes, with spaces between them.'),
    UserName: optionalText.describe('For the password grant.'),
    Password: z.string().optional().describe('For the password grant.'),
    RefreshToken: optionalText.describe('For the refresh-token grant. One that replaces it is stored.'),
    AuthorizationCode: optionalText.describe('Leave it empty, and use `pollard auth login`.'),
    RedirectUri: optionalText
      .meta({ aliases: ['RedirectionEndpoint'] })
      .describe('Where the consent page sends the code.'),
    AuthorizationEndpoint: optionalText.describe('The consent page.'),
    AuthorizationEndpointQueryParameters: parameters.describe('Its further parameters.'),
    AuthorizationEndpointHeaders: ignored,
    AccessTokenPrepend: z.string().default('Bearer').describe('What goes before the token.'),
    IsJwtBearerFlow: z.boolean().default(false).describe('Use the JWT bearer grant, whatever `GrantType` says.'),
    JwtPem: rsaKey.optional().describe('The RSA key that signs the assertion, in PEM.'),
    JwtHeaderInJson: members
      .pipe(z.looseObject({ alg: z.enum(RSA_ALGORITHMS).default('RS256') }))
      .describe("The assertion's header, such as `kid`. `alg` is RS256 by default."),
    JwtClaimsInJson: members.describe(
      'Its claims. By default `iss` is the client and `aud` the token endpoint. `exp` is seconds from now, 180 by default; `iat` and `jti` are new each time.',
    ),
    RequestTimeoutInSeconds: z
      .number()
      .optional()
      .describe('Seconds that a token request may take. By default, as long as a data request.'),
  })
  .superRefine((block, context) => {
    const grant = block.IsJwtBearerFlow ? JWT_BEARER : block.GrantType;
    for (const key of NEEDED[grant]) {
      if (key === 'ClientId' ? block[key] === undefined : !block[key])
        context.addIssue({ code: 'custom', path: [key], message: `is missing. The ${grant} grant needs it.` });
    }
  });

type OAuthBlock = z.output<typeof oauthBlock>;

export function compileOAuth(block: OAuthBlock, transport: Transport, owner: string): Auth {
  const { AuthorizationEndpoint: url, APIKey: key } = block;
  // An application key takes the place of the client.
  const clientInHeader = block.IsCredentialsInHeaders || key !== undefined;
  const auth = oauth2({
    flow: flowOf(block),
    tokenUrl: block.TokenEndpoint,
    authorizationUrl:
      url && withQuery({ method: 'GET', url, headers: {} }, block.AuthorizationEndpointQueryParameters).url,
    clientId: block.ClientId ?? '',
    clientSecret: block.ClientSecret || undefined,
    clientInHeader,
    scope: block.Scope,
    headers: {
      ...(block.IsTokenEndpointPostPayloadJson && { 'content-type': 'application/json' }),
      ...(key && { authorization: `Bearer ${key}` }),
      ...(clientInHeader ? withoutKeys(block.TokenEndpointHeaders, ['authorization']) : block.TokenEndpointHeaders),
    },
    fields: block.TokenEndpointQueryParameters,
    prefix: block.AccessTokenPrepend,
    owner,
    transport,
  });
  return key ? { ...auth, secrets: [...auth.secrets, key] } : auth;
}

function flowOf({ GrantType: grant_type, ...block }: OAuthBlock): OAuth2Flow {
  if (grant_type === JWT_BEARER || block.IsJwtBearerFlow) {
    const claims = { iss: block.ClientId || undefined, aud: block.TokenEndpoint, ...block.JwtClaimsInJson };
    // A fixed time of expiry could not work twice, so only a small number means anything.
    const stated = Number(block.JwtClaimsInJson.exp) * SECOND;
    const lifetimeMs = stated > 0 && stated <= DAY ? stated : ASSERTION_MS;
    return {
      grant_type: JWT_BEARER,
      assertion: { privateKey: block.JwtPem!, header: block.JwtHeaderInJson, claims, lifetimeMs },
    };
  }
  if (grant_type === 'password') return { grant_type, username: block.UserName!, password: block.Password! };
  if (grant_type === 'client_credentials') return { grant_type };
  if (block.RefreshToken) return { grant_type: 'refresh_token', refresh_token: block.RefreshToken };
  return { grant_type: 'authorization_code', code: block.AuthorizationCode, redirect_uri: block.RedirectUri };
}
