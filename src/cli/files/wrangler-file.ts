import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import type { JsonObject } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";

/** The names of wrangler's config, in the order in which wrangler looks for them. */
const NAMES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

export function findWranglerFile(dir: string): string | undefined {
  return NAMES.map((name) => join(dir, name)).find(existsSync);
}

/** Returns undefined if the file does not parse. Wrangler reports that itself. */
export function parseWrangler(
  file: string,
  text: string = readFileSync(file, "utf8"),
): JsonObject | undefined {
  try {
    const value: unknown = (file.endsWith(".toml") ? parseToml : parseJsonc)(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
