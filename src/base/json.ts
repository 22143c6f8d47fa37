export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Returns a string as it is, and "" for anything else. `String()` would throw on an object that has a member named
 * `toString`.
 */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Looks up a name that a user chose, so that `constructor` finds nothing inherited. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record !== undefined && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Sets a name that a user chose, so that `__proto__` is a member like any other. */
export function put<T>(record: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") record[key] = value;
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The value at a path of names, or undefined if there is none. */
export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce((value, step) => (isObject(value) ? own(value, String(step)) : undefined), root);
}

export function isEmpty(value: Json): boolean {
  if (value === null || value === "") return true;
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) && Object.keys(value).length === 0;
}

/** Equality that ignores the order of members. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameJson(a[key], own(b, key)));
}

export function depthOf(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  let deepest = 0;
  for (const child of Object.values(value)) deepest = Math.max(deepest, depthOf(child));
  return deepest + 1;
}

/** Calls `visit` on every string value. `path` is reused between calls: copy it to keep it. */
export function eachString(
  value: unknown,
  visit: (text: string, path: Path) => void,
  path: (string | number)[] = [],
): void {
  if (typeof value === "string") visit(value, path);
  if (typeof value !== "object" || value === null) return;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    eachString(child, visit, path);
    path.pop();
  }
}

export function formatPath(path: Path): string {
  const steps = path.map((step, i) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w-]{1,80}$/.test(step) ? `${i > 0 ? "." : ""}${step}` : `[${quote(step)}]`;
  });
  return steps.join("");
}

/** Characters that show as nothing, or as a plain space that they are not. */
export const INVISIBLE = /[\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]|(?![ \u3000])\p{Z}/gu;

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** Every UTF-16 unit as `\uXXXX`. */
export function escapeUnits(text: string): string {
  let escaped = "";
  for (let i = 0; i < text.length; i++)
    escaped += `\\u${HEX[text.charCodeAt(i) >> 8]}${HEX[text.charCodeAt(i) & 255]}`;
  return escaped;
}

/** Quotes a user's text for use inside a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 79).toWellFormed()}…` : text).replace(
    INVISIBLE,
    escapeUnits,
  );
}

/** JSON Merge Patch (RFC 7396). */
export function mergePatch(target: Json | undefined, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const result = isObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else put(result, key, mergePatch(own(result, key), value));
  }
  return result;
}

/** The items without repeats. Two are the same if `identity` gives the same JSON for them. */
export function distinct<T>(items: readonly T[], identity: (item: T) => unknown = (item) => item): T[] {
  return [...new Map(items.map((item) => [JSON.stringify(identity(item)), item])).values()];
}
