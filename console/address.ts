// What is shown is kept in the address, so that it can be bookmarked, shared and gone back to.
import { useEffect, useState } from 'preact/hooks';
import { queryOf, type Parameters } from './api.js';

export interface Address {
  page: string;
  parameters: Parameters;
}

function current(): Address {
  const [page = '', query] = location.hash.replace(/^#\/?/, '').split(/\?(.*)/s);
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function linkTo(page: string, parameters: Parameters = {}): string {
  return `#/${page}${queryOf(parameters)}`;
}

/** The same page, with some parameters changed. */
export function linkWith(changes: Parameters): string {
  const { page, parameters } = current();
  return linkTo(page, { ...parameters, ...changes });
}

/** Typing leaves no trail in the browser's history. */
export function change(changes: Parameters, isTyped = false): void {
  history[isTyped ? 'replaceState' : 'pushState'](null, '', linkWith(changes));
  dispatchEvent(new Event('hashchange'));
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const follow = (): void => setAddress(current());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return address;
}
