/** A code connector whose table `items` is the `events` of one page at /coded. */
export const MODULE = `export default {
  tables: { items: { uri: 'coded' } },
  buildArgs: () => ({}),
  extractRecords: ({ events }) => events,
  hasNextPage: () => false,
  nextPageState: () => null,
};`;
