import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../src/model/failure.js';
import { Api, Refusal, type Me } from './api.js';

export function SignIn({ notice, onAccepted }: { notice: string; onAccepted(token: string, me: Me): void }): VNode {
  const [problem, setProblem] = useState(notice);

  /** A token is stored only once it has been accepted, so a bad one cannot lock the form away. */
  async function tryToken(token: string): Promise<void> {
    const odd = /[^!-~]/u.exec(token)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0');
    if (odd)
      return setProblem(
        `That token was refused: it holds the character U+${odd}, which no token has. Copy it again as plain text.`,
      );
    try {
      const me = await new Api(token).json<Me>('me');
      sessionStorage.setItem('token', token);
      onAccepted(token, me);
    } catch (error) {
      const isUnknown = error instanceof Refusal && error.status === 401;
      if (isUnknown) sessionStorage.removeItem('token');
      setProblem(isUnknown ? 'That token was refused.' : messageOf(error));
    }
  }

  useEffect(() => {
    const stored = sessionStorage.getItem('token');
    if (stored) void tryToken(stored);
  }, []);

  return (
    <form
      class="card sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        void tryToken((new FormData(event.currentTarget).get('token') as string).trim());
      }}
    >
      <h1>Sign in</h1>
      <label>
        API token
        <input name="token" type="password" autocomplete="off" required autofocus aria-describedby="where" />
      </label>
      <p id="where" class="muted">
        By default it is in the file <code>api-token</code> of the data dir.
      </p>
      <p class="bad" role="alert">
        {problem}
      </p>
      <button class="primary">Sign in</button>
    </form>
  );
}
