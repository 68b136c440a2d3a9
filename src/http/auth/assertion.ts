// The signed JWTs of RFC 7523, which prove a client or stand for a grant.
import { createPrivateKey, randomUUID } from 'node:crypto';
import { printJson, type JsonObject } from '../../json/value.js';
import { SECOND } from '../../model/window.js';
import { textAs } from '../../schema/fields.js';

export const RSA_ALGORITHMS = ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512'] as const;

export interface Assertion {
  privateKey: string;
  header: JsonObject & { alg: (typeof RSA_ALGORITHMS)[number] };
  claims: JsonObject;
  lifetimeMs: number;
}

export const rsaKey = textAs((text) => {
  // An environment file holds a key on one line, with its line breaks written as \n.
  const pem = text.trim().replace(/(\\r)?\\n/g, '\n');
  if (!isStrongRsa(pem)) throw new Error('must be an RSA private key of 2048 bits or more, in PEM, with no passphrase');
  return pem;
});

function isStrongRsa(pem: string): boolean {
  try {
    const { asymmetricKeyType, asymmetricKeyDetails } = createPrivateKey({ key: pem, passphrase: '' });
    return asymmetricKeyType === 'rsa' && (asymmetricKeyDetails?.modulusLength ?? 0) >= 2048;
  } catch {
    return false;
  }
}

export async function signed({ privateKey, header, claims, lifetimeMs }: Assertion): Promise<string> {
  const { CompactSign } = await import('jose');
  const iat = Math.floor(Date.now() / SECOND);
  const payload = printJson({ ...claims, jti: randomUUID(), iat, exp: iat + Math.round(lifetimeMs / SECOND) });
  return new CompactSign(Buffer.from(payload))
    .setProtectedHeader({ typ: 'JWT', ...header })
    .sign(createPrivateKey(privateKey));
}
