import { type Finding, isError, type Level } from "../../base/findings.ts";
import { formatPath } from "../../base/json.ts";
import { READING } from "../../base/reading-rules.ts";
import { SECRET } from "../../card/rules/errors.ts";
import { MaskedText } from "./masking.ts";
import type { Source, TextFault } from "./source.ts";

/** A finding at its place in a file. */
export interface Placed {
  file: string;
  line: number;
  column: number;
  level: Level;
  rule: string;
  path: string;
  message: string;
  fix: string;
  paste?: string[];
  excerpt: string;
}

/** Beyond this many, findings are counted and not listed. */
export const MAX_LISTED = 1000;
const WITHHELD = "This value breaks the rule. It is not shown, because it may hold a secret.";

/** Places findings and the source's own faults, in the order of the file, with every secret blotted out. */
export function place(
  source: Source,
  findings: readonly Finding[],
  detected: readonly TextFault[] = [],
): Placed[] {
  const { text, name: file, linesBefore = 0 } = source;
  const located = findings.map((finding) => {
    const { start, end } = source.locate(finding.path);
    return { ...finding, start, end };
  });
  const known = located.filter(({ sensitive }) => sensitive);
  const news = detected.filter(({ start }) => !known.some((span) => span.start <= start && start < span.end));
  const faults = [...source.faults, ...news].map(({ rule, fix = rule.fix, ...rest }) => ({
    ...rest,
    rule: rule.id,
    level: rule.level,
    fix,
    path: [],
  }));
  // If there are too many findings to list, the errors are kept first.
  const all = [...located, ...faults].sort(
    (a, b) => Number(isError(b)) - Number(isError(a)) || a.start - b.start,
  );
  const listed = all.slice(0, MAX_LISTED).sort((a, b) => a.start - b.start);

  const masked = new MaskedText(text, located, detected);
  const endOfLine = (from: number): number => {
    const end = text.indexOf("\n", from);
    return end < 0 ? Math.max(text.length, from) : end;
  };
  let line = { number: linesBefore + 1, start: 0, end: endOfLine(0) };
  const placed = listed.map((finding): Placed => {
    const { start, level, rule, path, message, fix } = finding;
    while (line.end < start)
      line = { number: line.number + 1, start: line.end + 1, end: endOfLine(line.end + 1) };
    return {
      file,
      line: line.number,
      column: start - line.start + 1,
      level,
      rule,
      path: masked.isQuotedIn(formatPath(path)) ? "" : formatPath(path),
      message: rule !== SECRET.id && masked.isQuotedIn(message) ? WITHHELD : message,
      fix,
      ...("paste" in finding && { paste: finding.paste }),
      excerpt: masked.excerpt(line, start),
    };
  });
  const last = placed.at(-1);
  if (!last || all.length === placed.length) return placed;
  const message = `${all.length - placed.length} more findings are not listed.`;
  const rest = { rule: READING.limit.id, path: "", message, fix: "Mend these first.", excerpt: "" };
  return [...placed, { ...last, ...rest, level: "warning" }];
}
