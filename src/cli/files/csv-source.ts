import { CsvError, parse } from "csv-parse/sync";
import { nearest } from "../../base/findings.ts";
import { type Json, type JsonObject, quote } from "../../base/json.ts";
import { UNKNOWN_KEY } from "../../base/parse.ts";
import { READING } from "../../base/reading-rules.ts";
import { UNREAD_COLUMN } from "../../config/rules/table.ts";
import { faultAt, type Parsed, type TextFault, unreadable } from "./source.ts";

const COLUMNS = ["id", "profiles", "disabled"];
const FORM =
  "The first line names the columns: id, and any of profiles, disabled, vars.NAME and agents.NAME.";
/** How a spreadsheet writes a long number, having lost its last digits. */
const ROUNDED = /^\d[.,]\d+E\+\d+$/;

/** Reads a table of tenants. Each row becomes a merge patch, so a tenant keeps whatever the table has no column for. */
export function parseCsv(text: string): Parsed {
  const starts = [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
  // Excel may name its separator on a line of its own. Otherwise the header shows it.
  const [, named, header = ""] = /^(?:sep=(.)\r?\n)?[\s,;]*(.*)/.exec(text) ?? [];
  const delimiter =
    named ?? ["\t", ";", ","].sort((a, b) => header.split(b).length - header.split(a).length)[0];

  const faults: TextFault[] = [];
  const offsets: number[] = [];
  const value: JsonObject[] = [];
  let columns: (string | undefined)[] | undefined;
  let linesRead = named ? 1 : 0;
  const onRecord = (record: string[], { lines }: { lines: number }): undefined => {
    const cells = record.map((cell) => cell.trim());
    const offset = starts[linesRead] ?? 0;
    linesRead = lines;
    const fault: Fault = (rule, message, fix) => faults.push(faultAt(rule, offset, message, fix));
    if (!cells.some(Boolean)) return;
    if (!columns) columns = readHeader(cells, fault);
    else if (columns.includes("id")) offsets[value.push(readRow(cells, columns, fault)) - 1] = offset;
  };
  try {
    // The parser would count a CRLF inside a cell as two lines.
    parse(text.replaceAll("\r\n", "\n"), {
      delimiter,
      record_delimiter: "\n",
      from_line: named ? 2 : 1,
      relax_column_count: true,
      ltrim: delimiter !== "\t",
      on_record: onRecord,
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const fix = 'Put a cell that has a quote in quotes, and double the one inside: "a ""b""".';
    return unreadable(
      faultAt(
        READING.syntax,
        starts[linesRead] ?? 0,
        "This is not CSV: a quote is out of place or not closed.",
        fix,
      ),
    );
  }
  if (columns && !columns.includes("id")) return unreadable(...faults);
  const locate: Parsed["locate"] = ([row = 0]) => {
    const start = offsets[Number(row)] ?? 0;
    return { start, end: Math.max(text.indexOf("\n", start), start) };
  };
  return { value, faults, locate, isPatch: true };
}

type Fault = (rule: TextFault["rule"], message: string, fix: string) => void;

/**
 * Returns each column's field, or undefined for a column that is not read. Names under `vars` are case-sensitive, so
 * `VARS.NAME` is not guessed at.
 */
function readHeader(cells: readonly string[], fault: Fault): (string | undefined)[] {
  const columns = cells.map((cell) =>
    /^(vars|agents)\./.test(cell) ? cell : COLUMNS.find((name) => name === cell.toLowerCase()),
  );
  if (!columns.includes("id")) {
    fault(READING.missing, "This line has no column named id.", FORM);
    return [];
  }
  for (const [i, cell] of cells.entries()) {
    const meant =
      nearest(cell, COLUMNS) ??
      (/^suspended$/i.test(cell) ? "disabled" : undefined) ??
      (/^vars?[._ ]/i.test(cell) ? "vars.NAME" : undefined) ??
      (/^agents?($|[._])/i.test(cell) ? "agents.NAME" : undefined);
    if (columns[i] !== undefined && columns.indexOf(columns[i]) < i)
      fault(READING.unsignable, `The column ${quote(cell)} is there twice.`, "Keep one of the two.");
    else if (columns[i] === undefined && meant)
      fault(UNKNOWN_KEY, `Unknown column ${quote(cell)}.`, `Did you mean ${quote(meant)}?`);
    else if (columns[i] === undefined && cell)
      fault(UNREAD_COLUMN, `The column ${quote(cell)} is not read.`, UNREAD_COLUMN.fix);
  }
  return columns;
}

function readRow(
  cells: readonly string[],
  columns: readonly (string | undefined)[],
  fault: Fault,
): JsonObject {
  if (cells.slice(columns.length).some(Boolean) || cells.length <= columns.findLastIndex(Boolean))
    fault(
      READING.syntax,
      `This row has ${cells.length} cells, and the header has ${columns.length}.`,
      "Give every row a cell for each column, and put a cell that has a separator in quotes.",
    );
  const row: JsonObject = {};
  const maps: Record<string, JsonObject> = {};
  for (const [i, column] of columns.entries()) {
    const cell = cells[i] ?? "";
    if (column && ROUNDED.test(cell))
      fault(
        READING.wrongType,
        `${quote(cell)} is a long number that a spreadsheet has rounded.`,
        "Format the column as text, and export it again.",
      );
    if (column === "id") row.id = cell;
    else if (column === "profiles")
      row.profiles =
        cell === ""
          ? null
          : cell
              .split(/[,;|\n]/)
              .map((name) => name.trim())
              .filter(Boolean);
    else if (column === "disabled" && cell !== "") row.disabled = readFlag(cell);
    else if (column?.startsWith("vars.")) maps.vars = { ...maps.vars, [column.slice(5)]: cell || null };
    else if (column?.startsWith("agents.") && cell !== "")
      maps.agents = { ...maps.agents, [column.slice(7)]: readFlag(cell) === true ? {} : readFlag(cell) };
  }
  return { ...row, ...maps };
}

/** Reads a yes or a no. Anything else stays text, which the tenant's schema then refuses. */
function readFlag(cell: string): Json {
  if (/^(true|yes|1)$/i.test(cell)) return true;
  return /^(false|no|0)$/i.test(cell) ? null : cell;
}
