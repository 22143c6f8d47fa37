/** A path as the most forgiving origin reads it: decoded, in lower case, without `;parameters`, and with one slash after each segment. */
export function plainPath(path: string): string {
  const decoded = path.replace(/%[2-7][\da-f]/gi, decodeURIComponent);
  return `/${decoded}/`
    .toLowerCase()
    .replace(/;[^/]*/g, "")
    .replace(/[/\\]+/g, "/");
}

/** Stands for any one segment in a `PathSet`. No parsed URL has braces in its path. */
export const ANY_SEGMENT = "{}";

/** Whether `steps` start with `pattern`. They are the segments of a path, or the labels of a host. */
export function startsLike(steps: readonly string[], pattern: readonly string[]): boolean {
  return (
    pattern.length <= steps.length && pattern.every((step, i) => step === steps[i] || step === ANY_SEGMENT)
  );
}

/** A set of interface paths that matches them however a request spells them. */
export class PathSet {
  readonly #paths: Set<string>;
  readonly #patterns: string[][];

  constructor(paths: readonly string[]) {
    this.#paths = new Set(paths.map(plainPath));
    this.#patterns = [...this.#paths]
      .map((path) => path.split("/"))
      .filter((steps) => steps.includes(ANY_SEGMENT));
  }

  /** `plain` must be a result of `plainPath`. */
  has(plain: string): boolean {
    if (this.#paths.has(plain)) return true;
    const steps = this.#patterns.length > 0 ? plain.split("/") : [];
    return this.#patterns.some((pattern) => pattern.length === steps.length && startsLike(steps, pattern));
  }
}

/** What lies below `base` in a path that may have a query, or undefined if the path is not under it. */
export function restOf(path: string, base: string): string | undefined {
  const rest = path.slice(base.length);
  return path.startsWith(base) && /^($|[/?#])/.test(rest) ? rest : undefined;
}

export function fitsHost(host: string, pattern: string): boolean {
  const labels = host.split(".");
  const wanted = pattern.split(".");
  return labels.length === wanted.length && startsLike(labels, wanted);
}
