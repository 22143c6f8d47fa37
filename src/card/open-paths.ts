/** Only characters that every server reads alike. With any other, `/docs/…` could lead out of /docs. */
const PLAIN = /^(\/(?!(\.|%20)+(\/|$))([\w.~@:+,=-]|%20)+)*\/?$/;

/** One entry of `open`: a path, or one that ends in `/*` for all below it. */
export function isOpenPattern(pattern: string): boolean {
  return pattern.startsWith("/") && PLAIN.test(pattern.replace(/\/\*$/, "/"));
}

/** `path` is below the agent's URL, exactly as it was sent. Another spelling of an open path is not open. */
export function isOpen(patterns: readonly string[], path: string): boolean {
  const fits = (pattern: string): boolean =>
    pattern.endsWith("/*") ? path.startsWith(pattern.slice(0, -1)) : (path || "/") === pattern;
  return patterns.some(fits) && PLAIN.test(path);
}
