import { isError } from "../base/findings.ts";
import { EXIT } from "./exit.ts";
import type { Placed } from "./files/placed.ts";
import { type Common, counted, type Line, present, say } from "./terminal.ts";

const SHOWN = 200;
const COLORS = { error: "red", warning: "yellow", note: "dim" } as const;

export function showFindings(findings: readonly Placed[], line: Line = say): void {
  // If there are too many findings to show, the errors are kept first.
  const shown =
    findings.length > SHOWN
      ? findings.toSorted((a, b) => Number(isError(b)) - Number(isError(a))).slice(0, SHOWN)
      : findings;
  for (const finding of shown) {
    const { file, level, rule, message, excerpt, fix } = finding;
    const where = `${file}:${finding.line}:${finding.column}: `;
    line(["bold", where], [COLORS[level], `${level}: `], message, ["dim", ` [${rule}]`]);
    if (process.env.GITHUB_ACTIONS === "true" && (level !== "note" || rule === "tenant-change"))
      annotate(finding);
    if (level === "note") continue;
    if (excerpt) line(["dim", `${String(finding.line).padStart(6)} | `], excerpt);
    line(["cyan", "    fix: "], fix);
    for (const text of finding.paste ?? []) line(text);
  }
  if (findings.length > SHOWN) line(`… and ${findings.length - SHOWN} more. --json lists more of them.`);
}

function annotate({ level, file, line, column, rule, message, fix }: Placed): void {
  const data = (text: string): string => text.replace(/[%\r\n]/g, encodeURIComponent);
  say(
    `::${level === "note" ? "notice" : level} file=${data(file).replace(/[:,]/g, encodeURIComponent)},line=${line},col=${column},title=${rule}::${data(`${message}\n${fix}`)}`,
  );
}

function tally(findings: readonly Placed[]): string {
  const count = (level: string): string =>
    counted(findings.filter((finding) => finding.level === level).length, level);
  return `${count("error")}, ${count("warning")}`;
}

/**
 * Prints findings in the form that was asked for, and sets the exit code. The form for people ends with `heading` and
 * a count.
 */
export function conclude(
  findings: readonly Placed[],
  options: Common,
  {
    line = say,
    heading,
    more,
    strict,
  }: { line?: Line; heading?: string; more?: object; strict?: boolean | undefined } = {},
): void {
  const ok = !findings.some(({ level }) => level === "error" || (strict && level === "warning"));
  present(options, { ok, findings, ...more }, () => {
    showFindings(findings, line);
    if (heading !== undefined) say(`${heading}: ${tally(findings)}.`);
  });
  if (!ok) process.exitCode = EXIT.bad;
}
