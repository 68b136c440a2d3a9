// The open dead letters of this host's data dir, as `status` and `coverage` show them.
import { lettersFolder } from '../delivery/dead-letters/file.js';
import { LetterRegister, type LetterGroup } from '../delivery/dead-letters/register.js';
import type { Window } from '../model/window.js';
import { counted, oneLine } from '../model/wording.js';

export interface OpenLetters {
  count: number;
  /** Those that were made since the upgrade from version 1, which knew no way to close one. */
  recent: number;
}

/** Resolves with a way to look up each connector's. */
export async function countOpenLetters(
  dataDir: string,
  range?: Window,
): Promise<(device: string, connector: string) => OpenLetters> {
  const counts = await LetterRegister.using(dataDir, (register) => register.counts({ range }));
  const byFolder = new Map(counts?.map((each) => [each.folder, each]));
  return (device, connector) =>
    (byFolder.size > 0 && byFolder.get(lettersFolder(device, connector))) || { count: 0, recent: 0 };
}

/** Resolves with a way to look up how many each connector has for each window, oldest first. */
export async function openLetterWindows(
  dataDir: string,
  range: Window,
): Promise<(device: string, connector: string) => { time: number; count: number }[]> {
  const byFolder = new Map<string, { time: number; count: number }[]>();
  for (const row of (await LetterRegister.using(dataDir, (register) => register.countsByWindow({ range }))) ?? []) {
    if (!byFolder.has(row.folder)) byFolder.set(row.folder, []);
    byFolder.get(row.folder)!.push(row);
  }
  return (device, connector) => byFolder.get(lettersFolder(device, connector)) ?? [];
}

export async function letterGroups(dataDir: string, device: string, connector: string): Promise<LetterGroup[]> {
  const selection = { folder: lettersFolder(device, connector) };
  return (await LetterRegister.using(dataDir, (register) => register.groups(selection))) ?? [];
}

/** `kept` counts those that are still open, by the reason. */
export function describeResend(sent: number, kept: Map<string, number>): string {
  const open = [...kept.values()].reduce((sum, count) => sum + count, 0);
  const [reason] = kept.keys();
  return `${counted(sent, 'dead letter')} sent again${reason === undefined ? '.' : `, ${open} still open: ${oneLine(reason)}`}`;
}
