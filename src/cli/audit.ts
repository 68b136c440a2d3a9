// Puts each command that changes something, or reads events, in the audit log.
import { existsSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import type { Command } from 'commander';
import type { AuditEntry } from '../store/audit.js';
import { databaseIn } from '../store/database.js';
import { MASK } from '../model/secrets.js';

/** These may end by a kill, after days of work or after they have shown events, so they are recorded as they begin: see `auditBegun`. */
const LONG = ['run', 'replay', 'redeliver', 'job run', 'events', 'dead-letters show'];
const BRIEF = [
  'start',
  'disable',
  'enable',
  'restart',
  'stop',
  'cursor',
  'coverage',
  'forget',
  'backup',
  'restore',
  'device save',
  'auth login',
  'job stop',
  'dead-letters resend',
  'dead-letters drop',
  'dead-letters allow',
];

let onBegun: (() => Promise<void>) | undefined;
let onEnded: ((code: number) => Promise<void>) | undefined;

/** The command has read its input and reached Temporal or the store. One that fails before that has changed nothing. */
export async function auditBegun(): Promise<void> {
  const record = onBegun;
  onBegun = undefined;
  await record?.();
}

export async function auditEnded(code: number): Promise<void> {
  await onEnded?.(code);
}

export function audit(command: Command): void {
  const name = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  const {
    dataDir = '',
    plan,
    preview,
    set,
    setToken,
    reset,
    accept,
    stored,
  } = command.opts<Partial<Record<string, string>>>();
  const onlyLooks = plan ?? preview ?? (name === 'cursor' && (set ?? setToken ?? reset) === undefined);
  if (onlyLooks || (name === 'coverage' && !accept)) return;

  // What somebody searches for is a part of an event, and the audit log is not encrypted.
  const isSecretFlag = (word = ''): boolean => /^--(grep|set-token)$/.test(word);
  const words = process.argv
    .slice(2)
    .map((word, index, all) =>
      isSecretFlag(all[index - 1]) ? MASK : word.replace(/^(--(grep|set-token)=).*/s, `$1${MASK}`),
    );
  const database = databaseIn(dataDir);
  const record = async (outcome: AuditEntry['outcome']): Promise<void> => {
    const change = { who: user(), via: 'cli', what: `pollard ${words.join(' ')}`, outcome } as const;
    // A person who has just typed the command need not be told of it.
    await (await import('../worker/audit.js')).audit(database, change, process.stderr.isTTY ? 'debug' : 'info');
  };
  // A command that found nothing to work on leaves no data dir behind, and a refused restore leaves its store empty.
  const atEnd = async (code: number): Promise<void> => {
    if (code !== 0 && name === 'restore') return;
    if (code === 0 || database.url || existsSync(dataDir)) await record(code === 0 ? 'done' : 'failed');
  };
  if (LONG.includes(name) || stored) onBegun = () => record('begun');
  else if (BRIEF.includes(name)) onEnded = atEnd;
}

function user(): string {
  try {
    return `${process.env.SUDO_USER ?? userInfo().username}@${hostname()}`;
  } catch {
    // In a container, a user often has no name.
    return `uid ${process.getuid?.()}@${hostname()}`;
  }
}
