import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Folder } from './folder.js';

/** PEM texts: a private authority, and a `server` on loopback and a `client` that it has signed. */
export function privateAuthority(t) {
  const { dir } = new Folder(t);
  function issue(name, more = '') {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} ${more}`;
    execFileSync('openssl', `${request} -keyout ${name}.key -out ${name}.pem`.split(/ +/), { cwd: dir, stdio: 'pipe' });
    const [cert, key] = ['pem', 'key'].map((ending) => readFileSync(join(dir, `${name}.${ending}`), 'utf8'));
    return { cert, key };
  }
  const signed = '-CA ca.pem -CAkey ca.key';
  const ca = issue('ca').cert;
  return {
    ca,
    server: issue('server', `${signed} -addext subjectAltName=IP:127.0.0.1`),
    client: issue('client', signed),
  };
}
