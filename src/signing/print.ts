import { escapeUnits, type Json, type JsonObject, put } from "../base/json.ts";

/** A copy that `JSON.stringify` prints with its members in order. Every payload that is signed or verified goes through here. */
function sorted(value: Json, order?: (a: string, b: string) => number): Json {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => sorted(item, order));
  const names = Object.keys(value).sort(order);
  const copy: JsonObject = {};
  for (const name of names) put(copy, name, sorted(value[name] ?? null, order));
  // JavaScript lists names such as "9" and "10" first and in numeric order, whatever order they were set in. The proxy
  // overrides that.
  return names.some((name) => name < ":") ? new Proxy(copy, { ownKeys: () => names }) : copy;
}

/** RFC 8785, whose strings and numbers are JavaScript's own. */
export function canonicalJson(value: Json): string {
  return JSON.stringify(sorted(value));
}

/**
 * As Python's `json.dumps(…, sort_keys=True)` prints it, without spaces. Protobuf holds every number
 * as a float, whereas the 0.3 SDK's models keep integers.
 */
export function pythonJson(value: Json, numbers: "floats" | "as-served"): string {
  const respell = (token: string): string =>
    token.startsWith('"') || (numbers === "as-served" && /^-?\d+$/.test(token))
      ? token
      : pythonFloat(Number(token));
  const text = JSON.stringify(sorted(value, byCodePoint));
  const respelled = has(value, isNumber)
    ? text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/g, respell)
    : text;
  return respelled.replace(/[\u007f-\uffff]+/g, escapeUnits);
}

function pythonFloat(value: number): string {
  const [digits, power] = value.toExponential().split("e");
  const exponent = Number(power);
  if (exponent >= -4 && exponent < 16) return Number.isInteger(value) ? `${value}.0` : String(value);
  return `${digits}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

/** JavaScript sorts by UTF-16 unit, which puts an emoji before U+FF01; Python puts it after. */
function byCodePoint(a: string, b: string): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    const gap = (a.codePointAt(i) ?? 0) - (b.codePointAt(i) ?? 0);
    if (gap !== 0) return gap;
  }
  return a.length - b.length;
}

export const isNumber = (value: Json): boolean => typeof value === "number";

/** Whether any value in the tree passes `test`, or has the name `__proto__`, on which dialects also differ. */
export function has(value: Json, test: (value: Json) => boolean): boolean {
  if (typeof value !== "object" || value === null) return test(value);
  if (Array.isArray(value)) return test(value) || value.some((item) => has(item, test));
  for (const name in value) if (name === "__proto__" || has(value[name] ?? null, test)) return true;
  return test(value);
}
