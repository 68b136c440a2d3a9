// Real rsyslog (Debian's rsyslog, rsyslog-relp and rsyslog-gnutls) and syslog-ng, for the length of a test.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Folder } from './folder.js';
import { freePort } from './programs.js';
import { eventually } from './project.js';

/** Debian will not install it beside rsyslog, so it is unpacked, with the libraries that few machines have. */
function unpackSyslogNg() {
  const root = join(process.env.POLLARD_TEST_TOOLS ?? join(tmpdir(), 'pollard-test-tools'), 'syslog-ng');
  if (existsSync(join(root, 'installed'))) return root;
  mkdirSync(root, { recursive: true });
  const run = (program, ...args) => execFileSync(program, args, { cwd: root, encoding: 'utf8', stdio: 'pipe' });
  const needed = run('apt-cache', 'depends', 'syslog-ng-core').match(
    /(?<=Depends: )lib(ivykis|net|json|pcre|wrap)\S+/g,
  );
  run('apt-get', 'download', 'syslog-ng-core', ...needed);
  for (const file of readdirSync(root).filter((name) => name.endsWith('.deb'))) run('dpkg', '-x', file, '.');
  writeFileSync(join(root, 'installed'), '');
  return root;
}

function accepts(port) {
  const probe = connect(port, '127.0.0.1');
  return once(probe, 'connect')
    .then(Boolean, () => false)
    .finally(() => probe.destroy());
}

/** Each receiver writes a line for a message: its header's fields with spaces between them, and then its text. */
async function receiver(t, authority, configure) {
  const folder = new Folder({ after() {} });
  const [port, probePort] = [await freePort(), await freePort()];
  const pem = (name, text) => text && folder.write(`${name}.pem`, text);
  const files = {
    ca: pem('ca', authority?.ca),
    cert: pem('cert', authority?.server.cert),
    key: pem('key', authority?.server.key),
  };
  const out = folder.write('out.log', '');
  const { program, args, env } = configure({ folder, port, probePort, out, ...files });
  let [child, exited, log] = [undefined, undefined, ''];

  async function start() {
    child = spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    child.stderr.on('data', (text) => (log += text));
    exited = once(child, 'exit');
    await eventually(() => {
      if (child.exitCode !== null) throw new Error(`${program} did not start: ${log}`);
      return accepts(probePort);
    });
  }
  const stop = (signal = 'SIGTERM') => (child.kill(signal), exited);
  t.after(() => stop('SIGKILL').then(() => folder.remove()));
  await start();

  /** A line that a kill has torn is left out. */
  const messages = () =>
    [...readFileSync(out, 'utf8').matchAll(/\|(\d+) (\S+) (\S+) (\S+) (\S+) +(\{[^|\n]*)\n/g)].map(
      ([, priority, time, host, app, id, text]) => ({ priority: Number(priority), time, host, app, id, text }),
    );
  return { port, start, stop, messages };
}

/** `input` is imtcp, imrelp or imudp. With an `authority` it speaks TLS, and wants a client certificate. */
export function rsyslog(t, { input, authority, isDirect = false }) {
  return receiver(t, authority, ({ folder, port, probePort, out, ca, cert, key }) => {
    const tls = {
      imtcp: 'streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="x509/certvalid"',
      imrelp: `tls="on" tls.caCert="${ca}" tls.myCert="${cert}" tls.myPrivKey="${key}" tls.authMode="name" tls.permittedPeer="client"`,
    };
    const fields = '|%pri% %timereported:::date-rfc3339% %hostname% %app-name% %msgid% %msg%\\n';
    const lines = [
      authority &&
        `global(defaultNetstreamDriverCAFile="${ca}" defaultNetstreamDriverCertFile="${cert}" defaultNetstreamDriverKeyFile="${key}")`,
      // Without a queue, a message is written before it is acknowledged.
      isDirect && 'main_queue(queue.type="Direct")',
      `module(load="${input}")`,
      `input(type="${input}" address="127.0.0.1" port="${port}" ${authority ? tls[input] : ''})`,
      'module(load="imptcp")',
      `input(type="imptcp" address="127.0.0.1" port="${probePort}")`,
      `template(name="fields" type="string" string="${fields}")`,
      `if $inputname == "${input}" then action(type="omfile" file="${out}" template="fields")`,
    ];
    const config = folder.write('rsyslog.conf', `${lines.filter(Boolean).join('\n')}\n`);
    return { program: '/usr/sbin/rsyslogd', args: ['-n', '-i', 'NONE', '-f', config], env: { TZ: 'UTC' } };
  });
}

/** The driver `syslog` counts octets, and `network` reads lines. */
export function syslogNg(t, { driver, authority, flags = '' }) {
  const root = unpackSyslogNg();
  const libraries = join(root, 'usr/lib/syslog-ng');
  const version = readdirSync(libraries).find((name) => /^\d/.test(name));
  const others = ['usr/lib', 'lib'].flatMap((dir) =>
    existsSync(join(root, dir)) ? readdirSync(join(root, dir)).map((name) => join(root, dir, name)) : [],
  );
  return receiver(t, authority, ({ folder, port, probePort, out, ca, cert, key }) => {
    const transport = authority
      ? `transport(tls) tls(ca-file("${ca}") cert-file("${cert}") key-file("${key}"))`
      : 'transport(tcp)';
    const config = folder.write(
      'syslog-ng.conf',
      `@version: ${version}
      options { keep-hostname(yes); use-dns(no); dns-cache(no); frac-digits(3); };
      log {
        source { ${driver}(ip(127.0.0.1) port(${port}) ${transport} flags(${flags})); };
        destination { file("${out}" template("|$PRI $ISODATE $HOST $PROGRAM \${MSGID:--} $MESSAGE\\n")); };
        flags(flow-control);
      };
      log { source { network(ip(127.0.0.1) port(${probePort})); }; };`,
    );
    const own = ['persist-file', 'pidfile', 'control'].map((name) => `--${name}=${join(folder.dir, name)}`);
    return {
      program: join(root, 'usr/sbin/syslog-ng'),
      args: ['--foreground', '--no-caps', `--cfgfile=${config}`, `--module-path=${join(libraries, version)}`, ...own],
      env: { TZ: 'UTC', LD_LIBRARY_PATH: others.join(':') },
    };
  });
}
