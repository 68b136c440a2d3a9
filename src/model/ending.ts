// Why the paging of a window stopped, and whether the API agrees that it is complete. Both are stored in the clear,
// so their texts hold counts and JSONPaths, and nothing that the API sent.

export type EndingKind =
  | 'no paging'
  | 'empty page'
  | 'no reference' // no next token or link
  | 'flag' // the has-next flag, or a code connector's hook, said no
  | 'total' // all the pages or events that the API stated have been read
  | 'repeated page'
  | 'caught up'
  | 'limit';

export interface Ending {
  kind: EndingKind;
  text: string;
}

/** Something that the API said contradicts the end of the paging. */
export interface Doubt {
  /** `total` is a stated number of events, which some APIs only estimate. */
  kind: 'total' | 'more';
  text: string;
  /** It is about a nested step's call. */
  isNested?: boolean;
  /** A persistent token has moved past the call, so no later reading can make it good. */
  isFinal?: boolean;
}
