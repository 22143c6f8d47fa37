/**
 * A path made only of characters that every server reads alike. With any other character, `/docs/…` could lead out of
 * /docs.
 */
const PLAIN = /^(\/(?!(\.|%20)+(\/|$))([\w.~@:+,=-]|%20)+)*\/?$/;

/** Whether this is a valid entry of `open`: a path, or a path that ends in `/*` for all below it. */
export function isOpenPattern(pattern: string): boolean {
  return pattern.startsWith("/") && PLAIN.test(pattern.replace(/\/\*$/, "/"));
}

/**
 * Whether `path` is open. It is the path below the agent's URL, exactly as it was sent: another spelling of an open
 * path is not open.
 */
export function isOpen(patterns: readonly string[], path: string): boolean {
  const fits = (pattern: string): boolean =>
    pattern.endsWith("/*") ? path.startsWith(pattern.slice(0, -1)) : (path || "/") === pattern;
  return patterns.some(fits) && PLAIN.test(path);
}
