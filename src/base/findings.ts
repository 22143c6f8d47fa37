import { distance } from "fastest-levenshtein";
import { type Path, quote } from "./json.ts";

export type Level = "error" | "warning" | "note";

/** One row of the rule table. docs/rules.md is made from these. */
export interface Rule {
  id: string;
  level: Level;
  /** A card or config that breaks this rule cannot be used at all, so the rule cannot be ignored. */
  structural?: true;
  /** The value that this rule points at may be a secret, so it is never printed. */
  sensitive?: true;
  about: string;
  fix: string;
}

export interface Finding {
  rule: string;
  level: Level;
  path: Path;
  message: string;
  fix: string;
  /** Lines that the fix says to paste. */
  paste?: string[];
  sensitive?: true;
}

export type Flag = (path: Path, message: string, fix?: string) => void;

/** A rule with a function that finds where a subject breaks it. */
export interface Check<Subject> extends Rule {
  check(subject: Subject, flag: Flag): void;
}

export class Report {
  readonly findings: Finding[] = [];

  add(rule: Rule, path: Path, message: string, fix: string = rule.fix): void {
    const { id, level, sensitive } = rule;
    this.findings.push({ rule: id, level, path: [...path], message, fix, ...(sensitive && { sensitive }) });
  }

  /** Adds findings that were made elsewhere, with `prefix` before their paths. */
  include(prefix: Path, findings: readonly Finding[]): void {
    for (const finding of findings) this.findings.push({ ...finding, path: [...prefix, ...finding.path] });
  }

  run<Subject>(checks: readonly Check<Subject>[], subject: Subject, prefix: Path = []): this {
    for (const rule of checks)
      rule.check(subject, (path, message, fix) => this.add(rule, [...prefix, ...path], message, fix));
    return this;
  }
}

export function isError(finding: { level: Level }): boolean {
  return finding.level === "error";
}

/** The known name of which `name` is probably a misspelling. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  const bare = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "");
  const typed = bare(name);
  let best: string | undefined;
  let limit = Math.min(2, Math.floor(typed.length / 3));
  for (const candidate of known) {
    if (Math.abs(bare(candidate).length - typed.length) > limit) continue;
    const gap = distance(typed, bare(candidate));
    if (gap > limit) continue;
    best = candidate;
    limit = gap - 1;
  }
  return best;
}

export function didYouMean(name: string, known: Iterable<string>): string | undefined {
  const match = nearest(name, known);
  return match === undefined ? undefined : `Did you mean ${quote(match)}?`;
}
