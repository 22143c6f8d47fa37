import { SECRET } from "../../card/error-rules.ts";
import { type Finding, isError, type Level } from "../../card/findings.ts";
import { formatPath } from "../../card/json.ts";
import { READING } from "../../card/reading-rules.ts";
import { SECRET_NAME, secretIn } from "../../card/secrets.ts";
import type { Source, Span, TextFault } from "./source.ts";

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
  excerpt: string;
}

const EXCERPT = 100;
/** Beyond this many, findings are counted and not placed. */
const MAX_PLACED = 1000;
const NAMED_SECRET =
  /((?:secret|password|passwd|token|api[-_]?keys?)["']?\s*[:=]\s*\[?\s*["']?)(?!sha256:)[^\s"',\]{[]{8,}/gi;

/** Places findings and the source's own faults, in the order of the file, with every secret blotted out. */
export function place(
  source: Source,
  findings: readonly Finding[],
  detected: readonly TextFault[] = [],
): Placed[] {
  const { text, name: file } = source;
  const spans = findings.map((finding) => ({ ...finding, ...spanOf(source.locate(finding.path)) }));
  const own = spans.filter(({ sensitive }) => sensitive);
  const news = detected.filter(({ start }) => !own.some((span) => span.start <= start && start < span.end));
  const faults = [...source.faults, ...news].map(({ rule, fix = rule.fix, ...rest }) => ({
    ...rest,
    rule: rule.id,
    level: rule.level,
    fix,
    path: [],
  }));
  const all = [...spans, ...faults].sort((a, b) => a.start - b.start);
  if (all.length === 0) return [];

  // A value that is refused under such a name may be a real credential, pasted in by mistake.
  const isRisky = ({ sensitive, level, path }: Finding): boolean =>
    sensitive ??
    (level === "error" &&
      SECRET_NAME.test(
        String(path.findLast((step) => typeof step === "string" && step !== "digest")).replace(/Env$/, ""),
      ));
  const risky = spans.filter(isRisky);
  const secrets = [...risky.map((span) => valueSpan(text, span)), ...detected].sort(
    (a, b) => a.start - b.start,
  );
  const masked = blot(text, secrets);
  const openings = [
    ...new Set(
      secrets.map(({ start, end }) => text.slice(start, Math.min(end, start + 16)).replace(/^["']/, "")),
    ),
  ]
    .filter(({ length }) => length >= 8)
    .slice(0, 200);
  const safely = (words: string, instead: string): string =>
    secretIn(words) || openings.some((opening) => words.includes(opening)) ? instead : words;

  let line = 1;
  let lineStart = 0;
  let lineEnd = text.indexOf("\n");
  // Errors are never the ones left out.
  const kept = new Set(all.toSorted((a, b) => Number(isError(b)) - Number(isError(a))).slice(0, MAX_PLACED));
  const placed = all
    .filter((finding) => kept.has(finding))
    .map(({ start, level, rule, path, message, fix }) => {
      for (; lineEnd >= 0 && lineEnd < start; lineEnd = text.indexOf("\n", lineStart)) {
        line++;
        lineStart = lineEnd + 1;
      }
      const excerpt = excerptOf(masked, lineStart, lineEnd < 0 ? text.length : lineEnd, start);
      const said =
        rule === SECRET.id
          ? message
          : safely(message, "This value breaks the rule. It is not shown, because it may hold a secret.");
      return {
        file,
        line,
        column: start - lineStart + 1,
        level,
        rule,
        path: safely(formatPath(path), ""),
        message: said,
        fix,
        excerpt,
      };
    });
  const last = placed.at(-1);
  if (!last || all.length === placed.length) return placed;
  const message = `${all.length - placed.length} more findings are not listed.`;
  return [
    ...placed,
    {
      ...last,
      level: "warning",
      rule: READING.limit.id,
      path: "",
      message,
      fix: "Mend these first.",
      excerpt: "",
    },
  ];
}

function spanOf({ start, end }: Span): Span {
  return { start, end };
}

/** A member's span without its key. */
function valueSpan(text: string, { start, end }: Span): Span {
  return {
    start:
      start +
      (/^("[^"]*"\s*:|[\w-]+:\s)\s*/.exec(text.slice(start, Math.min(end, start + 200)))?.[0].length ?? 0),
    end,
  };
}

function blot(text: string, spans: readonly Span[]): string {
  let result = "";
  for (const { start, end } of spans) {
    result += text.slice(result.length, start);
    result += text.slice(result.length, end).replace(/[^\r\n]/g, "*");
  }
  return result + text.slice(result.length);
}

function excerptOf(text: string, lineStart: number, lineEnd: number, at: number): string {
  const from = at - lineStart > EXCERPT - 30 ? at - 30 : lineStart;
  // A file that did not parse has no findings to go by, so the line's own text is searched, beyond what is shown.
  const margin = Math.min(from - lineStart, 2000);
  let around = text.slice(from - margin, Math.min(lineEnd, from + 2000));
  around = around.replace(NAMED_SECRET, (whole, name: string) => name.padEnd(whole.length, "*"));
  around = around.replace(/(?<=:\/\/)[^\s/"']+(?=@)/g, (userInfo) => "*".repeat(userInfo.length));
  for (let found = secretIn(around); found; found = secretIn(around))
    around = around.replace(found.match, "*".repeat(found.match.length));
  const shown = around
    .slice(margin, margin + EXCERPT)
    .toWellFormed()
    .replace(/\*{8,}/g, "********")
    .trim();
  return `${from > lineStart ? "…" : ""}${shown}${lineEnd > from + EXCERPT ? "…" : ""}`;
}
