import { hash, randomBytes } from 'node:crypto';
import type { Command } from 'commander';
import { requireOne } from '../../config/selection.js';
import { credentialName } from '../../http/auth/tokens.js';
import type { Authorization, Issued } from '../../http/context.js';
import { localServices } from '../../http/local-services.js';
import { UserError } from '../../model/failure.js';
import type { Secrets } from '../../model/secrets.js';
import { isHttpUrl } from '../../schema/fields.js';
import { requireConfig, selectFromConfig } from '../config.js';
import { withExamples, withServerFlags, type ServerFlags } from '../options.js';
import { print, tell } from '../output.js';
import { awaitRedirect } from '../redirect.js';
import { withSession } from '../session.js';

interface Flags extends ServerFlags {
  redirectUri?: string;
}

export function define(command: Command): void {
  const subcommand = withServerFlags(command.command('login'))
    .description('Walks through an OAuth2 authorization-code flow, and stores the grant for the workers.')
    .argument('<file>', 'the config file')
    .argument('<device>', 'the name of the device')
    .option('--redirect-uri <url>', "a redirect URI of the app, in place of the connector file's")
    .action(login);
  for (const each of [command, subcommand]) {
    withExamples(
      each,
      'auth login pollard.yaml workday',
      'auth login pollard.yaml workday --redirect-uri http://localhost:8790/',
    );
  }
}

async function login(file: string, name: string, flags: Flags): Promise<void> {
  const selected = selectFromConfig(await requireConfig(file, flags), name);
  const { device } = requireOne(selected, (each) => each.device.name, name);
  const grants = new Map(
    device.connectors.flatMap((each) => each.grants ?? []).map((grant) => [credentialName(grant), grant]),
  );
  if (grants.size === 0) {
    throw new UserError(
      `"${name}" needs no authorization: it has no OAuth2 auth with the authorization_code grant and an AuthorizationEndpoint.`,
    );
  }
  const { storeAuthorization } = await import('../../control/oauth-authorization.js');
  for (const grant of grants.values()) {
    const redeem = await obtainCode(grant.authorization!, flags.redirectUri, device.secrets);
    // The code is spent only once there is a place to keep what it brings.
    await withSession(flags, 'shared', async (session) => {
      const issued = await redeem();
      await storeAuthorization(session, grant, issued);
      if (!issued.refreshToken)
        tell('No refresh token came back, so this authorization ends with its token. Ask for offline access in Scope.');
    });
  }
  print(
    `The authorization for "${device.name}" is stored. If the device is running, \`pollard restart ${device.name}\` uses it at once.`,
  );
}

async function obtainCode(
  authorization: Authorization,
  chosen: string | undefined,
  secrets: Secrets,
): Promise<() => Promise<Issued>> {
  const redirect_uri = chosen ?? authorization.redirectUri ?? '';
  if (!isHttpUrl(redirect_uri)) throw new UserError("Name one of the app's redirect URIs with --redirect-uri.");
  const [state, code_verifier] = [randomBytes(16).toString('base64url'), randomBytes(32).toString('base64url')];
  const url = authorization.url({ redirect_uri, state, code_challenge: hash('sha256', code_verifier, 'base64url') });
  const answer = await awaitRedirect(redirect_uri, state, () => tell(`Open this page, and agree:\n\n${url}\n`));
  const code = answer.get('code');
  if (!code)
    throw new UserError(
      `The authorization was not given: ${answer.get('error_description') ?? answer.get('error') ?? 'no code came back'}.`,
    );
  secrets.add(code);
  const context = { ...localServices(), secrets };
  return () => authorization.redeem({ redirect_uri, code, code_verifier }, context);
}
