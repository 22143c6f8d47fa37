import type { Finding } from "../../base/findings.ts";
import { maskByShape, SECRET_NAME, secretIn } from "../../card/rules/secrets.ts";
import type { Span } from "./source.ts";

const EXCERPT = 100;

/** A value that is refused under a secret's name may be a real credential, pasted in by mistake. */
function pointsAtSecret({ sensitive, level, path }: Finding): boolean {
  const name = String(path.findLast((step) => typeof step === "string" && step !== "digest"));
  return sensitive ?? (level === "error" && SECRET_NAME.test(name.replace(/Env$/, "")));
}

/** A file's text with its secrets blotted out, from which findings may quote. */
export class MaskedText {
  readonly #text: string;
  /** The first characters of each secret. A message that contains them is taken to quote the secret. */
  readonly #openings: string[];

  constructor(text: string, findings: readonly (Finding & Span)[], detected: readonly Span[]) {
    const secrets = [...findings.filter(pointsAtSecret).map((span) => withoutKey(text, span)), ...detected];
    let masked = "";
    for (const { start, end } of secrets.sort((a, b) => a.start - b.start)) {
      masked += text.slice(masked.length, start);
      masked += text.slice(masked.length, end).replace(/[^\r\n]/g, "*");
    }
    this.#text = masked + text.slice(masked.length);
    const openings = secrets.map(({ start, end }) =>
      text.slice(start, Math.min(end, start + 16)).replace(/^["']/, ""),
    );
    this.#openings = [...new Set(openings)].filter(({ length }) => length >= 8);
  }

  isQuotedIn(words: string): boolean {
    return secretIn(words) !== undefined || this.#openings.some((opening) => words.includes(opening));
  }

  /** The part of a line around `at`. */
  excerpt(line: Span, at: number): string {
    const from = at - line.start > EXCERPT - 30 ? at - 30 : line.start;
    // A file that did not parse has no findings that point at secrets. So the line itself is searched, with a margin
    // around the part that is shown.
    const margin = Math.min(from - line.start, 2000);
    const around = maskByShape(this.#text.slice(from - margin, Math.min(line.end, from + 2000)));
    const shown = around
      .slice(margin, margin + EXCERPT)
      .toWellFormed()
      .replace(/\*{8,}/g, "********")
      .trim();
    return `${from > line.start ? "…" : ""}${shown}${line.end > from + EXCERPT ? "…" : ""}`;
  }
}

function withoutKey(text: string, { start, end }: Span): Span {
  const key = /^("[^"]*"\s*:|[\w-]+:\s)\s*/.exec(text.slice(start, Math.min(end, start + 200)))?.[0] ?? "";
  return { start: start + key.length, end };
}
