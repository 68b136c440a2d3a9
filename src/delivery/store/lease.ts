import { setTimeout as sleep } from 'node:timers/promises';

/** Short enough to wait out when its holder has been killed. A holder that lives renews it. */
const LEASE_MS = 4000;

export interface Leases {
  /**
   * Takes a lease that ends by itself, and resolves with a receipt, unless another process has it. With the last
   * receipt, it renews one.
   */
  lease(name: string, durationMs: number, receipt?: string): Promise<string | undefined>;
  release(name: string, receipt: string): Promise<void>;
}

/** Runs `work` while no other process does so under the same name. */
export async function withLease<Result>(
  leases: Leases,
  name: string,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  let first: string | undefined;
  while (!(first = await leases.lease(name, LEASE_MS))) await sleep(20, undefined, { signal });

  let receipt = Promise.resolve(first);
  const renew = async (last: string): Promise<string> =>
    (await leases.lease(name, LEASE_MS, last).catch(() => last)) ?? last;
  const timer = setInterval(() => void (receipt = receipt.then(renew)), LEASE_MS / 4);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    await leases.release(name, await receipt);
  }
}
