import { extname } from "node:path";
import { formatBytes, KiB, LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { parseJson, parseJsonLines } from "./json-source.ts";
import { chunksOf, isUrl, readBytes } from "./read-bytes.ts";
import { faultAt, type Parsed, type Source, type TextFault, unreadable } from "./source.ts";

type Format = "json" | "lines" | "csv" | "yaml";

const PIECE_BYTES = 256 * KiB;

export async function readSource(file: string): Promise<Source> {
  return parseSource(file, await readBytes(file, LIMITS.configFileBytes));
}

/** Reads a file of tenants. JSON Lines and CSV come in pieces of whole lines, so that no more than one is parsed at a time. */
export async function* readInPieces(file: string): AsyncGenerator<Source> {
  const limit = LIMITS.tenantFileBytes;
  let chunks: Buffer[] = [];
  let size = 0;
  let linesBefore = 0;
  let format: Format | undefined;
  /** A CSV file's header, which goes before each later piece. */
  let header = "";
  const piece = async (bytes: Buffer): Promise<Source> => {
    const source = await parseSource(file, Buffer.concat([Buffer.from(header), bytes]), limit, format);
    const faults = source.faults.filter(({ start }) => start >= header.length || source.text === "");
    return { ...source, faults, linesBefore: linesBefore - countOf("\n", header) };
  };
  for await (const chunk of chunksOf(file)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
    if (size < PIECE_BYTES) continue;
    format ??= formatOf(file, Buffer.concat(chunks).toString());
    const end = format === "lines" || format === "csv" ? chunk.lastIndexOf("\n") + 1 : 0;
    if (end === 0) continue;
    const lines = Buffer.concat(chunks, size - chunk.length + end);
    const text = new TextDecoder().decode(lines);
    // After an odd number of quotes, the line break is inside a cell.
    if (format === "csv" && countOf('"', text) % 2 === 1) continue;
    yield piece(lines);
    if (format === "csv") header ||= /^(sep=.\r?\n)?[\s,;]*[^\n]*\n/.exec(text)?.[0] ?? "";
    linesBefore += countOf("\n", text);
    chunks = [chunk.subarray(end)];
    size = chunk.length - end;
  }
  if (size > 0 || linesBefore === 0) yield piece(Buffer.concat(chunks));
}

function countOf(character: string, text: string): number {
  return text.split(character).length - 1;
}

/**
 * Tells a file's format by the ending of its name or, failing that, by a start that YAML never has. Any other file is
 * read as YAML, which includes JSON.
 */
function formatOf(name: string, text: string): Format {
  if (/\.json$/i.test(name) || isUrl(name)) return "json";
  if (/\.ya?ml$/i.test(name)) return "yaml";
  if (/\.(jsonl|ndjson)$/i.test(name) || /^\s*\{[^\n]*\}\s*\n[ \t]*\{/.test(text)) return "lines";
  const hasIdColumn = /^([^\n{:]*[,;\t])? *"?id"? *([,;\t][^\n{:]*)?\r?\n/i.test(text.slice(0, 4000));
  return /\.[ct]sv$/i.test(name) || hasIdColumn ? "csv" : "yaml";
}

export async function parseSource(
  name: string,
  bytes: Uint8Array,
  limit: number = LIMITS.configFileBytes,
  format?: Format,
): Promise<Source> {
  const refuse = (fault: TextFault): Source => ({ name, text: "", ...unreadable(fault) });
  if (bytes.length > limit) {
    const message = `The file is larger than the limit of ${formatBytes(limit)}.`;
    const fix = `A card may have ${formatBytes(LIMITS.cardBytes)}. Many tenants belong in the store: \`tenants apply\` reads JSON Lines (.jsonl) of any length.`;
    return refuse(faultAt(READING.limit, 0, message, fix));
  }
  const [kind, fix] = otherKindOf(name, bytes) ?? [];
  if (kind) return refuse(faultAt(READING.syntax, 0, `This is ${kind}, which cardseal does not read.`, fix));
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r(?!\n)/g, "\n");
  } catch {
    text = new TextDecoder().decode(bytes);
    return {
      ...refuse(
        faultAt(READING.syntax, text.indexOf("\ufffd"), "The file is not UTF-8.", "Save it as UTF-8."),
      ),
      text,
    };
  }
  return { name, text, ...(await parseText(text, format ?? formatOf(name, text), limit)) };
}

/** Recognises the kinds of file that people hand over by mistake, and says what to do about each. */
function otherKindOf(name: string, bytes: Uint8Array): [kind: string, fix: string] | undefined {
  const ending = isUrl(name) ? "" : extname(name).toLowerCase();
  const start = Buffer.from(bytes.subarray(0, 200)).toString();
  if (/^\.(xlsx?|ods)$/.test(ending)) return ["a spreadsheet", "Export it as CSV, in UTF-8."];
  if (/^\.([cm]?[jt]s|py|go|java|cs)$/.test(ending))
    return [
      "program code",
      "cardseal runs no code. Have the program print JSON, or fetch the running agent's card with `cardseal import URL`.",
    ];
  if (start.includes("\0"))
    return [
      "UTF-16 or no text at all",
      "Save it as UTF-8. Windows PowerShell's > and Excel's Unicode Text write UTF-16.",
    ];
  if (/^\s*```/.test(start)) return ["Markdown", "Remove the lines of backticks around the content."];
  if (/^\s*<[!?a-z]/i.test(start))
    return [
      "an HTML page",
      "It may be a login or error page. Ask for the card's own address, or save the raw JSON.",
    ];
  return undefined;
}

async function parseText(text: string, format: Format, limit: number): Promise<Parsed> {
  if (format === "json") return parseJson(text);
  if (format === "lines") return parseJsonLines(text);
  if (format === "csv") return (await import("./csv-source.ts")).parseCsv(text);
  return (await import("./yaml-source.ts")).parseYaml(text, limit);
}
