import { z } from 'zod';
import { alibabaSlsAuth } from '../../../http/auth/alibaba-sls.js';
import { NO_AUTH, type Auth } from '../../../http/auth/auth.js';
import { duoAuth } from '../../../http/auth/duo.js';
import { edgeGridAuth } from '../../../http/auth/edge-grid.js';
import { basicAuth, basicCredentials, headerAuth, prefixed } from '../../../http/auth/header.js';
import { jwtAuth } from '../../../http/auth/jwt.js';
import { payloadAuth } from '../../../http/auth/payload.js';
import { sessionAuth } from '../../../http/auth/session.js';
import type { Transport } from '../../../http/client.js';
import { withFormBody, withHeaders, withJsonBody, withQuery, type HttpRequest } from '../../../http/request.js';
import type { JsonObject } from '../../../json/value.js';
import { headers, headerValue, httpUrl, optionalJsonPath, optionalText } from '../../../schema/fields.js';
import { authType, method, parameters } from './fields.js';
import { compileOAuth, oauthBlock } from './oauth.js';

/** A login field: its name in the request, and its value. */
const pair = z.union([
  z.object({ key: z.string().optional(), value: z.string() }),
  z.string().transform((value) => ({ key: undefined, value })),
]);

const loginFields = {
  userName: pair.optional(),
  password: pair.optional(),
  userNameKey: z
    .string()
    .default('username')
    .meta({ aliases: ['UsernameAttributeName'] }),
  userNameValue: z
    .string()
    .optional()
    .meta({ aliases: ['UsernameAttributeValue'] }),
  passwordKey: z
    .string()
    .default('password')
    .meta({ aliases: ['PasswordAttributeName'] }),
  passwordValue: z
    .string()
    .optional()
    .meta({ aliases: ['PasswordAttributeValue'] }),
};

const key = headerValue.min(1);

const apiKey = z.object({
  type: authType('APIKey'),
  ApiKey: key,
  ApiKeyName: z.string().trim().optional(),
  ApiKeyIdentifier: z.string().trim().optional(),
  IsApiKeyInPostPayload: z.boolean().default(false),
});

const jwt = z.object({
  type: authType('JwtToken'),
  ...loginFields,
  TokenEndpoint: httpUrl,
  TokenEndpointHttpMethod: method.default('POST'),
  Headers: headers.meta({ aliases: ['TokenEndpointHeaders', 'JwtTokenEndpointHeaders'] }),
  QueryParameters: parameters.meta({ aliases: ['TokenEndpointQueryParameters'] }),
  IsCredentialsInHeaders: z.boolean().default(false),
  IsJsonRequest: z
    .boolean()
    .default(false)
    .meta({ aliases: ['IsTokenEndpointPostPayloadJson'] }),
  UserToken: optionalText,
  UserTokenPrepend: z.string().optional(),
  JwtTokenJsonPath: optionalJsonPath,
  JwtTokenInResponseHeader: z.boolean().default(false),
  JwtTokenHeaderName: z.string().default('Authorization'),
  JwtTokenIdentifier: optionalText,
  NoAccessTokenPrepend: z.boolean().default(false),
  AccessTokenPrepend: z.string().optional(),
  RequestTimeoutInSeconds: z.number().optional(),
});

const session = z.object({
  type: authType('Session'),
  ...loginFields,
  sessionLoginRequestUri: httpUrl,
  sessionIdName: optionalText,
  sessionTimeoutInMinutes: z.number().optional(),
  headers,
  queryParameters: parameters,
  isPostPayloadJson: z.boolean().default(false),
});

export const authBlock = z.discriminatedUnion('type', [
  z.object({ type: authType('None') }),
  z
    .object({ type: authType('Basic'), UserName: z.string().default(''), Password: z.string().default('') })
    .refine(({ UserName, Password }) => UserName || Password, { path: ['UserName'], error: 'is missing.' }),
  apiKey,
  oauthBlock,
  jwt,
  session,
  z.object({ type: authType('CiscoDuo'), APIKey: key, ClientSecret: key }),
  z.object({ type: authType('EdgeGrid'), ClientToken: key, AccessToken: key, ClientSecret: key }),
  z.object({ type: authType('AliCloudSlsV1'), AccessKeyId: key, AccessKeySecret: key }),
]);

export type AuthBlock = z.output<typeof authBlock>;

/** `owner` is the device, which tells its consent from another's. */
export function compileAuth(block: AuthBlock, data: Transport, owner: string): Auth {
  const seconds = 'RequestTimeoutInSeconds' in block ? block.RequestTimeoutInSeconds : undefined;
  const transport = seconds !== undefined && seconds > 0 ? { ...data, timeoutMs: seconds * 1000 } : data;
  switch (block.type) {
    case 'None':
      return NO_AUTH;
    case 'Basic':
      return basicAuth(block.UserName, block.Password);
    case 'APIKey':
      if (block.IsApiKeyInPostPayload)
        return payloadAuth(block.ApiKeyName || 'Authorization', prefixed(block.ApiKeyIdentifier ?? '', block.ApiKey));
      return headerAuth(
        block.ApiKeyName || 'Authorization',
        block.ApiKey,
        block.ApiKeyIdentifier ?? (block.ApiKeyName === undefined ? 'token' : ''),
      );
    case 'OAuth2':
      return compileOAuth(block, transport, owner);
    case 'CiscoDuo':
      return duoAuth(block.APIKey, block.ClientSecret);
    case 'EdgeGrid':
      return edgeGridAuth(block.ClientToken, block.AccessToken, block.ClientSecret);
    case 'AliCloudSlsV1':
      return alibabaSlsAuth(block.AccessKeyId, block.AccessKeySecret);
    case 'JwtToken':
      return compileJwt(block, transport);
    case 'Session':
      return compileSession(block, transport);
  }
}

/** What tells this block's tenant from another's, without its secrets. */
export function tenantOf(block: AuthBlock): unknown {
  if (block.type === 'Basic') return block.Password === '' ? undefined : block.UserName;
  if (block.type === 'OAuth2') return [block.TokenEndpoint, block.TokenEndpointQueryParameters];
  return block.type === 'JwtToken' ? block.TokenEndpoint : undefined;
}

interface Login {
  user?: string;
  password?: string;
  fields: JsonObject;
}

function loginOf(block: z.output<z.ZodObject<typeof loginFields>>): Login {
  const user = block.userName?.value ?? block.userNameValue;
  const password = block.password?.value ?? block.passwordValue;
  return {
    user,
    password,
    fields: { [block.userName?.key ?? block.userNameKey]: user, [block.password?.key ?? block.passwordKey]: password },
  };
}

function withFields(request: HttpRequest, fields: JsonObject, isJson: boolean): HttpRequest {
  if (request.method === 'GET') return withQuery(request, fields);
  return isJson || request.headers['content-type']?.includes('json')
    ? withJsonBody(request, fields)
    : withFormBody(request, fields);
}

function compileJwt(block: z.output<typeof jwt>, transport: Transport): Auth {
  const { user = '', password = '', fields } = loginOf(block);
  const basic = basicCredentials(user, password);
  const authorization = block.UserToken
    ? prefixed(block.UserTokenPrepend ?? 'Bearer', block.UserToken)
    : block.IsCredentialsInHeaders && `Basic ${basic}`;
  const bare = {
    method: block.TokenEndpointHttpMethod,
    url: block.TokenEndpoint,
    headers: { ...(authorization && { authorization }) },
  };
  // With no user token to go before, its prefix can only be meant for the access token.
  const prefix = block.AccessTokenPrepend ?? ((!block.UserToken && block.UserTokenPrepend) || 'Bearer');
  return jwtAuth({
    request: withFields(
      withHeaders(bare, block.Headers),
      { ...(!authorization && fields), ...block.QueryParameters },
      block.IsJsonRequest,
    ),
    path: block.JwtTokenJsonPath,
    header: block.JwtTokenInResponseHeader ? block.JwtTokenHeaderName : undefined,
    strip: block.JwtTokenIdentifier,
    prefix: block.NoAccessTokenPrepend ? '' : prefix,
    secrets: [password, basic, block.UserToken],
    transport,
  });
}

function compileSession(block: z.output<typeof session>, transport: Transport): Auth {
  const { password = '', fields } = loginOf(block);
  const bare = withQuery({ method: 'POST', url: block.sessionLoginRequestUri, headers: {} }, block.queryParameters);
  return sessionAuth({
    request: withFields(withHeaders(bare, block.headers), fields, block.isPostPayloadJson),
    idName: block.sessionIdName,
    lifetimeMs: (block.sessionTimeoutInMinutes ?? 0) * 60_000 || undefined,
    headers: block.headers,
    secrets: [password],
    transport,
  });
}
