import type { Report } from "../../base/findings.ts";
import { type JsonObject, own, type Path, put, quote, sameJson } from "../../base/json.ts";
import { READING } from "../../base/reading-rules.ts";

export function camelCase(name: string): string {
  // Python writes `in_`, because `in` is a keyword.
  return name.replace(/_([a-z0-9]|$)/g, (_, letter: string) => letter.toUpperCase());
}

/** Copies an object without its nulls, and with the snake_case spellings of `known` names in camelCase. */
export function respell(source: JsonObject, known: object, path: Path, report: Report): JsonObject {
  const result: JsonObject = {};
  for (const key of Object.keys(source)) {
    const value = source[key] ?? null;
    if (value === null) continue;
    const camel = key.includes("_") ? camelCase(key) : key;
    if (camel === key || !Object.hasOwn(known, camel)) {
      put(result, key, value);
      continue;
    }
    const twin = own(source, camel) ?? value;
    if (sameJson(twin, value)) report.add(READING.converted, [...path, key], `Renamed to ${camel}.`);
    else report.add(READING.conflict, [...path, key], `${quote(key)} and ${quote(camel)} disagree.`);
    result[camel] = twin;
  }
  return result;
}
