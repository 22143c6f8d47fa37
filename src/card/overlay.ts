import { isObject, type Json, type JsonObject, own, type Path, put, valueAt } from "../base/json.ts";

/** The lists that merge entry by entry, and the member that names an entry. */
export const KEYED_LISTS = [
  { path: ["skills"], key: "id" },
  { path: ["capabilities", "extensions"], key: "uri" },
] as const;

/** The entries of a keyed list that have a name, each with its path. */
export function namedEntries(
  card: Json,
  list: (typeof KEYED_LISTS)[number],
): { name: string; removes: boolean; path: Path }[] {
  return entriesAt(card, list.path).flatMap((entry, i) => {
    const { [list.key]: name, remove } = isObject(entry) ? entry : {};
    return typeof name === "string" ? [{ name, removes: remove === true, path: [...list.path, i] }] : [];
  });
}

export function entriesAt(card: Json, path: readonly string[]): Json[] {
  const value = valueAt(card, path);
  return Array.isArray(value) ? value : [];
}

/**
 * JSON Merge Patch (RFC 7396), except that skills merge by `id` and extensions by `uri`, such an
 * entry with `remove: true` is deleted, and `params` and each security scheme are replaced whole.
 * What the overlay does not touch is shared with `card`, not copied.
 */
export function applyOverlay(card: JsonObject, overlay: JsonObject): JsonObject {
  return merge(card, overlay, []) as JsonObject;
}

function merge(target: Json | undefined, patch: Json, path: Path): Json {
  if (Array.isArray(patch)) {
    const list = KEYED_LISTS.find((keyed) => keyed.path.join() === path.join());
    return list ? mergeEntries(Array.isArray(target) ? target : [], patch, list.key, path) : patch;
  }
  const isScheme = path.length === 2 && path[0] === "securitySchemes";
  if (!isObject(patch) || isScheme || path.at(-1) === "params") return patch;
  const result = isObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else put(result, key, merge(own(result, key), value, [...path, key]));
  }
  return result;
}

function mergeEntries(target: Json[], patch: Json[], key: string, path: Path): Json[] {
  // An entry without its key stays an entry of its own, for the reader to report.
  const nameOf = (entry: Json): unknown => (isObject(entry) ? (entry[key] ?? entry) : entry);
  const entries = new Map(target.map((entry) => [nameOf(entry), entry]));
  for (const entry of patch) {
    const name = nameOf(entry);
    if (!isObject(entry) || typeof entry.remove !== "boolean" || typeof name !== "string") {
      entries.set(name, merge(entries.get(name), entry, [...path, 0]));
    } else if (entry.remove) {
      entries.delete(name);
    } else {
      entries.set(name, merge(entries.get(name), { ...entry, remove: null }, [...path, 0]));
    }
  }
  return [...entries.values()];
}

/**
 * Translates a path in the merged card to the same place in the overlay. It is undefined if the overlay does not set
 * that place.
 */
export function placeInOverlay(path: Path, merged: JsonObject, overlay: JsonObject): Path | undefined {
  for (const { path: listPath, key } of KEYED_LISTS) {
    const index = path[listPath.length];
    if (typeof index !== "number" || !listPath.every((step, i) => path[i] === step)) continue;
    const nameOf = (entry: Json | undefined): Json | undefined => (isObject(entry) ? entry[key] : undefined);
    const name = nameOf(entriesAt(merged, listPath)[index]);
    const at = entriesAt(overlay, listPath).findIndex((entry) => nameOf(entry) === name);
    return at < 0 ? undefined : path.with(listPath.length, at);
  }
  const [field, member] = path;
  const written = own(overlay, String(field));
  const isSilent =
    written === undefined || (isObject(written) && member !== undefined && !Object.hasOwn(written, member));
  return isSilent ? undefined : path;
}
