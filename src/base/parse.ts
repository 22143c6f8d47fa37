import type * as z from "zod/mini";
import { didYouMean, type Report, type Rule } from "./findings.ts";
import { formatPath, type Path, quote } from "./json.ts";
import { READING } from "./reading-rules.ts";

export const UNKNOWN_KEY: Rule = {
  id: "unknown-key",
  level: "error",
  structural: true,
  about: "A config, a tenant or an overlay has a key that means nothing there.",
  fix: "Remove it, or correct its spelling.",
};

export function reportUnknownKey(key: string, known: string[], path: Path, report: Report): void {
  const fix =
    didYouMean(key, known) ??
    `Move it to where it belongs, or remove it. The keys here are: ${known.join(", ")}.`;
  report.add(UNKNOWN_KEY, [...path, key], `Unknown key ${quote(key)}.`, fix);
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
  number: "a number",
  int: "a whole number",
};

/**
 * Turns a zod issue into words that say what the value must be. The value itself is never repeated, because it may be
 * a key.
 */
function expectation(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") return TYPE_NAMES[issue.expected] ?? issue.expected;
  if (issue.code === "invalid_value") return `one of ${issue.values.join(", ")}`;
  const unit = { string: " characters", array: " entries" }[String(issue.origin)] ?? "";
  if (issue.code === "too_small")
    return unit && issue.minimum === 1 ? "filled in" : `at least ${issue.minimum}${unit}`;
  return issue.code === "too_big" ? `at most ${issue.maximum}${unit}` : undefined;
}

/** Parses `input`, or reports every fault under `path` and returns undefined. */
export function parseWith<T>(
  schema: z.ZodMiniType<T>,
  input: unknown,
  path: Path,
  report: Report,
): T | undefined {
  const result = schema.safeParse(input, { error: expectation, reportInput: true });
  for (const issue of result.error?.issues ?? []) {
    const at = [...path, ...(issue.path as Path)];
    const name = formatPath(at) || "The content";
    if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys) reportUnknownKey(key, issue.message.split(", "), at, report);
    } else if (issue.input === undefined) {
      report.add(READING.missing, at, `${name} is missing.`);
    } else {
      const needsQuotes = issue.message === "text" && typeof issue.input !== "object";
      const fix = needsQuotes ? "Put it in quotes." : undefined;
      report.add(READING.wrongType, at, `${name} must be ${issue.message}.`, fix);
    }
  }
  return result.data;
}
