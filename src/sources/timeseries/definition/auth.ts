import { NO_AUTH, type Auth } from '../../../http/auth/auth.js';
import { basicAuth, headerAuth } from '../../../http/auth/header.js';
import { oauth2, type OAuth2Flow } from '../../../http/auth/oauth2.js';
import type { Transport } from '../../../http/client.js';
import { withHeaders, withQuery } from '../../../http/request.js';
import { isHttpUrl } from '../../../schema/fields.js';
import type { Scope } from '../../../schema/scope.js';
import { urlOf } from '../run/call.js';
import type { AuthBlock, Properties } from './properties.js';

/** A header that the config writes out wins over the one that `Auth` would send. */
export function compileAuth(given: Properties, transport: Transport, scope: Scope): Auth {
  const auth = authOf(given, transport, scope) ?? NO_AUTH;
  return { ...auth, apply: (request, token) => withHeaders(auth.apply(request, token), request.headers) };
}

function authOf(given: Properties, transport: Transport, scope: Scope): Auth | undefined {
  const block = given.Auth;
  switch (block.Type) {
    case 'None':
      return NO_AUTH;
    case 'Bearer':
      return headerAuth('authorization', block.Token, 'Bearer');
    case 'Basic':
      return basicAuth(block.Username, block.Password);
    case 'ApiKey': {
      const { Header, QueryParam, Value } = block;
      if (Header) return headerAuth(Header, Value);
      if (QueryParam) return { secrets: [Value], apply: (request) => withQuery(request, { [QueryParam]: Value }) };
      return scope.at('Header').error('is missing. An ApiKey needs it, or QueryParam.');
    }
    default: {
      if (!block.TokenUrl) return scope.at('TokenUrl').error('is missing. OAuth2 needs a token URL.');
      const tokenUrl = urlOf(given, block.TokenUrl);
      // A host without its scheme must not be taken for a path, or the credentials would go to BaseUrl.
      if (!isHttpUrl(tokenUrl) || !/^(https?:|[/[])/i.test(block.TokenUrl)) {
        return scope
          .at('TokenUrl')
          .error('must be a URL that starts with https:// or http://, or a path that starts with /.');
      }
      return oauth2({
        flow: flowOf(block),
        tokenUrl,
        clientId: block.ClientId,
        clientSecret: block.ClientSecret,
        scope: block.Scope,
        maxLifetimeMs: block.RefreshInterval,
        transport,
      });
    }
  }
}

function flowOf(block: AuthBlock): OAuth2Flow {
  if (block.Type === 'OAuth2RefreshToken') return { grant_type: 'refresh_token', refresh_token: block.RefreshToken };
  if (block.Type !== 'OAuth2Password') return { grant_type: 'client_credentials' };
  return { grant_type: 'password', username: block.Username, password: block.Password };
}
