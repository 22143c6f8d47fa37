import { V1, V03 } from "../card/fields.ts";
import { isEmpty, isObject, type Json, type JsonObject, own, type Path, put } from "../card/json.ts";
import { type Dialect, signedPart } from "../signing/dialects.ts";

export interface Coverage {
  /** The card without what the signature leaves out. */
  covered: JsonObject;
  uncovered: Path[];
}

const FIELD_NAMES = new Set([...Object.values(V1), ...Object.values(V03)].flatMap(Object.keys));

/** Compares a card with the part of it that a dialect signs. */
export function coverageOf(card: JsonObject, dialect: Dialect): Coverage {
  const uncovered: Path[] = [];
  const restrict = (value: Json, signed: Json, path: Path): Json => {
    if (Array.isArray(value) && Array.isArray(signed)) {
      if (value.length === signed.length)
        return value.map((item, i) => restrict(item, signed[i] ?? null, [...path, i]));
      uncovered.push(path);
      // Anything could hide among the entries that were pruned, so the list is taken as it was signed.
      return signed;
    }
    if (!isObject(value) || !isObject(signed)) return signed;
    const kept: JsonObject = {};
    for (const [key, child] of Object.entries(value)) {
      const twin = own(signed, key);
      if (twin !== undefined) put(kept, key, restrict(child, twin, [...path, key]));
      else if (isImplied(key, child, path, dialect)) kept[key] = child;
      else uncovered.push([...path, key]);
    }
    return kept;
  };
  return { covered: restrict(card, signedPart(card, dialect), []) as JsonObject, uncovered };
}

/** Whether a member that the payload lacks says only what its absence says. */
function isImplied(key: string, value: Json, parent: Path, dialect: Dialect): boolean {
  // Below these, names are the author's own, and an empty entry means something.
  const isNamedByAuthor =
    parent.includes("params") ||
    parent.includes("security") ||
    /^(schemes|scopes|securitySchemes)$/.test(String(parent.at(-1)));
  if (isNamedByAuthor) return false;
  const isDefault = value === false ? key === "required" || key === "pkceRequired" : isEmpty(value);
  if (isDefault)
    return (
      FIELD_NAMES.has(key) && !(isObject(value) && parent.length === 2 && parent[0] === "securitySchemes")
    );
  if (dialect !== "python-0.3") return false;
  // The type chose which of the scheme's members were signed.
  if (key === "type") return parent.length === 2 && parent[0] === "securitySchemes";
  return parent.length === 0 && (key === "protocolVersion" || key === "preferredTransport");
}

/** Whether a field decides where a client connects or how it authenticates, in any spelling that an SDK reads. */
export function isCritical(path: Path): boolean {
  const [field, , member = ""] = path.map((step) => String(step).replaceAll("_", "").toLowerCase());
  if (field === "skills") return path.length === 1 || member.startsWith("security");
  return /^(security.*|authentication|(supported|additional)interfaces|url|preferredtransport|protocolversion)$/.test(
    field ?? "",
  );
}
