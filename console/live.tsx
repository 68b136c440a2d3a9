// Keeps a page's figures current, and says so when they are not.
import { createContext, type ComponentChildren, type VNode } from 'preact';
import { useContext, useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../src/model/failure.js';
import { Refusal, type Api, type Me } from './api.js';
import { duration, moment } from './format.js';

const REFRESH_MS = 3000;
const STALE_AFTER_MS = 12_000;

export interface Session {
  api: Api;
  me: Me;
  /** Grows with each action that ends, which makes every page ask again. */
  changes: number;
}

export const SessionContext = createContext<Session>(undefined as never);

interface News<Value> {
  value?: Value;
  /** When the value that is shown arrived, and when the last one did. They differ while text is selected. */
  shownAt?: number;
  heardAt?: number;
  error?: unknown;
}

export function useNews<Value>(path: string): News<Value> {
  const { api, changes } = useContext(SessionContext);
  const [news, setNews] = useState<News<Value>>({});
  useEffect(() => {
    let isOver = false;
    let timer: ReturnType<typeof setTimeout>;
    async function ask(isFirst: boolean): Promise<void> {
      const answer: News<Value> = await api.json<Value>(path).then(
        (value) => ({ value, shownAt: Date.now(), heardAt: Date.now(), error: undefined }),
        (error: unknown) => ({ error }),
      );
      if (isOver) return;
      // Text that changes would lose its selection.
      const isHeld = !isFirst && getSelection()?.isCollapsed === false;
      setNews((before) => ({ ...before, ...answer, ...(isHeld && { value: before.value, shownAt: before.shownAt }) }));
      timer = setTimeout(() => void ask(false), document.hidden ? 3 * REFRESH_MS : REFRESH_MS);
    }
    void ask(true);
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [api, path, changes]);

  // A row that moves up or down the table loses the focus on its way.
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (focused instanceof HTMLElement && document.activeElement === document.body)
      focused.focus({ preventScroll: true });
  }, [news]);
  return news;
}

/** Dates the figures in it, and takes their colours away once they may be wrong. */
export function Dated({ news, children }: { news: News<unknown>; children?: ComponentChildren }): VNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const { shownAt, heardAt, error } = news;
  // While it is held, the page is not drawn again, since even "9 s ago" would change under the selection.
  const shown = useRef(children);
  if (shownAt === heardAt) shown.current = children;
  const why = error === undefined ? 'Pollard does not answer.' : messageOf(error);
  if (shownAt === undefined || heardAt === undefined)
    return error === undefined ? (
      <p class="empty">Loading…</p>
    ) : (
      <p class="banner" role="alert">
        {why}
      </p>
    );

  const isStale = error !== undefined || now - heardAt > STALE_AFTER_MS;
  return (
    <>
      {isStale && (
        <p class="banner" role="alert">
          <strong>No news since {moment(heardAt)} UTC.</strong> {why}{' '}
          {!(error instanceof Refusal) && 'What follows may no longer be true.'}
        </p>
      )}
      <div class={isStale ? 'page stale' : 'page'}>{shown.current}</div>
      <p class={shownAt < heardAt ? 'dateline held' : 'dateline'}>
        {shownAt < heardAt && 'Paused while text is selected. '}
        As of {moment(shownAt)} UTC{isStale && `, ${duration((now - shownAt) / 1000)} ago`}
      </p>
    </>
  );
}
