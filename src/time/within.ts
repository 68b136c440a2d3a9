/** What `pending` gives, or nothing if `ms` pass or `signal` aborts first. */
export async function within<Result>(
  ms: number,
  pending: Promise<Result>,
  signal?: AbortSignal,
): Promise<Result | undefined> {
  let giveUp = (): void => {};
  const waited = new Promise<undefined>((resolve) => (giveUp = () => resolve(undefined)));
  const timer = setTimeout(giveUp, ms);
  signal?.addEventListener('abort', giveUp);
  try {
    return await Promise.race([pending, waited]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', giveUp);
  }
}
