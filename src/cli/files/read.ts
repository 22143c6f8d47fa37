import { formatBytes, LIMITS } from "../../card/limits.ts";
import { READING } from "../../card/reading-rules.ts";
import { parseJson, parseJsonLines } from "./json-source.ts";
import { readBytes } from "./read-bytes.ts";
import { type Parsed, type Source, unreadable } from "./source.ts";

export async function readSource(file: string, limit: number = LIMITS.configFileBytes): Promise<Source> {
  return parseSource(file, await readBytes(file, limit), limit);
}

/** JSON, JSON Lines or YAML, by the name's ending or else by the first character. */
export async function parseSource(
  name: string,
  bytes: Uint8Array,
  limit: number = LIMITS.configFileBytes,
): Promise<Source> {
  const refuse = (
    rule: typeof READING.limit | typeof READING.syntax,
    message: string,
    fix: string,
  ): Source => ({
    name,
    text: "",
    ...unreadable({ rule, start: 0, end: 0, message, fix }),
  });
  if (bytes.length > limit) {
    const message = `The file is larger than the limit of ${formatBytes(limit)}.`;
    return refuse(
      READING.limit,
      message,
      `A card may have ${formatBytes(LIMITS.cardBytes)}. Many tenants belong in the store, in several files if need be.`,
    );
  }
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return refuse(READING.syntax, "The file is not UTF-8.", "Save it as UTF-8.");
  }
  return { name, text, ...(await parseText(name, text)) };
}

async function parseText(name: string, text: string): Promise<Parsed> {
  if (/\.(jsonl|ndjson)$/i.test(name) || (name === "-" && /^\s*\{.*\}\s*\n\{/.test(text)))
    return parseJsonLines(text);
  const isYaml = /\.ya?ml$/i.test(name) || (!/\.json$|^https?:/i.test(name) && !/^\s*[{[]/.test(text));
  return isYaml ? (await import("./yaml-source.ts")).parseYaml(text) : parseJson(text);
}
