// The console. All that comes from the API is set as text, never as markup.
import { render, type VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Activity } from './activity.js';
import { linkTo, useAddress } from './address.js';
import { Api, type Me } from './api.js';
import { ChangesPage } from './changes.js';
import { ConnectorPage } from './connector.js';
import { SessionContext } from './live.js';
import { OverviewPage } from './overview.js';
import { SignIn } from './sign-in.js';

interface Login {
  token: string;
  me: Me;
}

function Console(): VNode {
  const [login, setLogin] = useState<Login>();
  const [notice, setNotice] = useState('');
  const [changes, setChanges] = useState(0);
  const { page, parameters } = useAddress();
  const main = useRef<HTMLElement | null>(null);

  function signOut(why: string): void {
    sessionStorage.removeItem('token');
    setNotice(why);
    setLogin(undefined);
  }
  const api = useMemo(() => new Api(login?.token ?? '', () => signOut('That token is no longer accepted.')), [login]);
  const session = useMemo(() => login && { api, me: login.me, changes }, [api, changes]);

  // A keyboard or a screen reader goes on from the top of a new page, as it would after a load.
  useEffect(() => {
    document.title = page === 'connector' ? `${parameters.name ?? ''} · Pollard` : 'Pollard';
    if (session) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page, parameters.name, login]);

  return (
    <>
      <header class="bar">
        <a class="brand" href={linkTo('')}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <path d="M12 22V12M12 12V2M12 12 5 5M12 12l7-7M12 12 3 11M12 12l9-1" />
          </svg>
          Pollard
        </a>
        {login && (
          <>
            <nav aria-label="Pages">
              <a href={linkTo('')} aria-current={page === '' ? 'page' : undefined}>
                Connectors
              </a>
              {!login.me.tenants && (
                <a href={linkTo('changes')} aria-current={page === 'changes' ? 'page' : undefined}>
                  Changes
                </a>
              )}
            </nav>
            <span class="who">
              {[login.me.name, login.me.tenants ?? [], login.me.scope === 'read' ? 'read only' : []].flat().join(' · ')}
            </span>
            <button onClick={() => signOut('')}>Sign out</button>
          </>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {session ? (
          <SessionContext.Provider value={session}>
            <Activity onEnd={() => setChanges((count) => count + 1)}>
              {page === 'connector' ? (
                <ConnectorPage key={parameters.name} parameters={parameters} />
              ) : page === 'changes' ? (
                <ChangesPage />
              ) : (
                <OverviewPage parameters={parameters} />
              )}
            </Activity>
          </SessionContext.Provider>
        ) : (
          <SignIn notice={notice} onAccepted={(token, me) => setLogin({ token, me })} />
        )}
      </main>
    </>
  );
}

render(<Console />, document.body.appendChild(document.createElement('div')));
