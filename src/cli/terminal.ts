import { styleText } from "node:util";
import { escapeUnits } from "../base/json.ts";

export interface Common {
  json?: boolean;
  config?: string;
  env?: string;
}

type Style = Parameters<typeof styleText>[0];
/** Text, or text with the style that it gets on a terminal. */
export type Piece = string | [style: Style, text: string];

/** Escapes control characters, so that users' text cannot move the cursor, recolour the terminal or reorder the line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === "\t" ? " " : escapeUnits(character),
  );
}

function write(stream: NodeJS.WriteStream, pieces: readonly Piece[]): void {
  const hasColor = stream.isTTY && stream.hasColors();
  const render = (piece: Piece): string => {
    if (typeof piece === "string") return printable(piece);
    return hasColor ? styleText(piece[0], printable(piece[1]), { stream }) : printable(piece[1]);
  };
  stream.write(`${pieces.map(render).join("")}\n`);
}

export type Line = (...pieces: Piece[]) => void;

/** Prints one line of data, on stdout. */
export const print: Line = (...pieces) => write(process.stdout, pieces);

/** Prints one line of a message, on stderr. */
export const say: Line = (...pieces) => write(process.stderr, pieces);

export const sayWarning: Line = (...pieces) => say(["yellow", "warning: "], ...pieces);
export const sayError: Line = (...pieces) => say(["red", "error: "], ...pieces);

export function printJson(value: unknown): void {
  // JSON leaves these controls as they are. Escaped, they mean the same and do nothing to a terminal.
  process.stdout.write(
    `${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escapeUnits)}\n`,
  );
}

/** Prints a command's result as JSON, or else for people. */
export function present(options: Common, value: unknown, forPeople: () => void): void {
  if (options.json) printJson(value);
  else forPeople();
}

export function printTable(header: readonly string[], rows: readonly (readonly string[])[]): void {
  const widths = header.map((title, i) =>
    rows.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), title.length),
  );
  const align = (row: readonly string[]): string =>
    row
      .map((cell, i) => cell.padEnd(Math.min(widths[i] ?? 0, 48)))
      .join("  ")
      .trimEnd();
  print(["dim", align(header)]);
  for (const row of rows) print(align(row));
}

const LINES_SHOWN = 50;

/** Prints the start of a list that may be very long. */
export function printSome(lines: readonly string[], line: Line): void {
  for (const text of lines.slice(0, LINES_SHOWN)) line(text);
  if (lines.length > LINES_SHOWN)
    line(`… and ${lines.length - LINES_SHOWN} more. --dry-run --json lists them all.`);
}

/** Prints an indented name and its value, or nothing if there is no value. */
export function printFact(name: string, value: string | readonly string[] | null | undefined): void {
  if (value?.length) print(["dim", `  ${name.padEnd(14)}`], [value].flat().join(", "));
}

/**
 * A count with commas between the thousands, and its noun. `toLocaleString` would first load its data, which takes a
 * tenth of a command's time.
 */
export function counted(count: number, noun: string): string {
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Redraws one line on a terminal, and stays silent elsewhere. An empty text clears it. */
export function showStatus(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r${text}\u001b[K`);
}

export function showProgress(label: string, done: number, total: number): void {
  const bar = "█".repeat(Math.round((30 * done) / total)).padEnd(30, "░");
  showStatus(done < total ? `${label} ${bar} ${done}/${total}` : "");
}
