// Reads several listings side by side. Each holds only a few pages, so memory does not grow with their number.

export type Outcome<Task, Item> = { task: Task } & ({ item: Item } | { error: unknown });

export interface FanOut {
  atOnce: number;
  /** Yields one listing after the other, while the next few are read ahead. Otherwise pages come as they arrive. */
  inOrder?: boolean;
}

/** The pages that a listing may hold while it waits for its turn. */
const READ_AHEAD = 4;

interface Lane<Task, Item> {
  task: Task;
  items: AsyncIterator<Item>;
  ready: Outcome<Task, Item>[];
  state: 'idle' | 'reading' | 'ended';
}

/** `tasks` is asked for each one only when there is room for it. A listing that fails ends with its error. */
export async function* fanOut<Task, Item>(
  tasks: Iterable<Task>,
  read: (task: Task) => AsyncIterable<Item>,
  { atOnce, inOrder = false }: FanOut,
): AsyncGenerator<Outcome<Task, Item>> {
  const waiting = tasks[Symbol.iterator]();
  let lanes: Lane<Task, Item>[] = [];
  let wake = (): void => {};

  async function pull(lane: Lane<Task, Item>): Promise<void> {
    const { task, items, ready } = lane;
    while (lane.state === 'idle' && ready.length < (inOrder ? READ_AHEAD : 1) && lanes.includes(lane)) {
      lane.state = 'reading';
      const next = await items.next().catch((error: unknown) => void ready.push({ task, error }));
      if (next && !next.done) ready.push({ task, item: next.value });
      lane.state = next && !next.done ? 'idle' : 'ended';
      wake();
    }
  }

  try {
    for (;;) {
      lanes = lanes.filter(({ state, ready }) => state !== 'ended' || ready.length > 0);
      for (let next; lanes.length < atOnce && !(next = waiting.next()).done;)
        lanes.push({ task: next.value, items: read(next.value)[Symbol.asyncIterator](), ready: [], state: 'idle' });
      if (lanes.length === 0) return;
      for (const lane of lanes) void pull(lane);

      const lane = lanes.slice(0, inOrder ? 1 : undefined).find(({ ready }) => ready.length > 0);
      if (lane) yield lane.ready.shift()!;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    for (const { items } of lanes.splice(0)) void items.return?.().catch(() => {});
  }
}
