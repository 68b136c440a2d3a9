/** Whether `name` is `parts` with any text between them. A regular expression would backtrack over many parts. */
function fitsParts(name: string, [first = '', ...parts]: string[]): boolean {
  const last = parts.pop();
  if (last === undefined || !name.startsWith(first)) return name === first;
  let at = first.length;
  for (const part of parts) {
    if (!name.includes(part, at)) return false;
    at = name.indexOf(part, at) + part.length;
  }
  return name.slice(at).endsWith(last);
}

/** Whether a name fits a pattern, in which `*` stands for any text. */
export function fits(name: string, pattern: string): boolean {
  return fitsParts(name, pattern.split('*'));
}

/** Whether a name fits any of the patterns. */
export function globMatcher(patterns: string[]): (name: string) => boolean {
  const all = patterns.map((pattern) => pattern.split('*'));
  return (name) => all.some((parts) => fitsParts(name, parts));
}
