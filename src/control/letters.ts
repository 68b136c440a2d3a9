// The open dead letters of this host's data dir, as `status` and `coverage` show them.
import { lettersFolder } from '../delivery/dead-letters/file.js';
import { LetterRegister } from '../delivery/dead-letters/register.js';
import type { Window } from '../model/window.js';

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
