import {
  isEmpty,
  isObject,
  type Json,
  type JsonObject,
  own,
  type Path,
  put,
  sameJson,
} from "../base/json.ts";
import type { Field } from "../card/fields.ts";
import { type Dialect, fieldsOf, messagesOf, signedPart } from "../signing/dialects.ts";
import { isCritical, needsIn, repeatsSigned } from "./unsigned.ts";

export interface Coverage {
  /** The card without what the signature leaves out, except for requirements without scopes. */
  covered: JsonObject;
  uncovered: Path[];
  /** The paths in `uncovered` with which a forger could mislead a client. */
  critical: Path[];
}

/** Compares a card with the part of it that a dialect signs. */
export function coverageOf(card: JsonObject, dialect: Dialect): Coverage {
  const messages = messagesOf(dialect);
  const whole = signedPart(card, dialect);
  const uncovered: Path[] = [];
  const scopeless: Path[] = [];

  // The SDKs never sign a requirement without scopes. Such a requirement is kept, because a forger gains more by
  // removing one than by adding one. An anonymous entry is dropped, so that no agent looks open. Beside a signed
  // requirement, an anonymous entry fails the card.
  const keepRequirements = (list: Json, key: string, path: Path, hasSigned: boolean): Json[] | undefined => {
    const all = needsIn(list, key);
    const isSigned = (name: string): boolean =>
      isObject(whole.securitySchemes) && Object.hasOwn(whole.securitySchemes, name);
    if (!all?.every((needs) => Object.keys(needs).every(isSigned))) return undefined;
    if (hasSigned && all.some(isEmpty)) return undefined;
    return all.flatMap((needs, i) => {
      if (isEmpty(needs) || Object.values(needs).some(isEmpty)) scopeless.push([...path, i]);
      return isEmpty(needs) ? [] : [(list as Json[])[i] as Json];
    });
  };

  const restrict = (value: Json, signed: Json, { of, shape }: Field, path: Path): Json => {
    if (Array.isArray(value) && Array.isArray(signed)) {
      if (value.length === signed.length)
        return value.map((item, i) => restrict(item, signed[i] ?? null, { of }, [...path, i]));
      uncovered.push(path);
      // Anything could hide among the entries that were pruned, so the list is taken as it was signed.
      return signed;
    }
    if (!isObject(value) || !isObject(signed)) return signed;
    const fields = shape === "map" ? undefined : fieldsOf(value, of, messages);
    const kept: JsonObject = {};
    for (const [key, child] of Object.entries(value)) {
      const field = own(fields, key);
      const isPrunedList = dialect !== "spec" && field && /^security(Requirements)?$/.test(key);
      const requirements = isPrunedList && keepRequirements(child, key, [...path, key], key in signed);
      if (requirements) {
        kept[key] = requirements;
        continue;
      }
      // A required message that was pruned whole is as good as an empty one.
      const isRequiredMessage =
        field?.presence === "required" && !field.shape && messages[field.of] && isObject(child);
      const twin = own(signed, key) ?? (isRequiredMessage ? {} : undefined);
      const isImplied =
        (field && isDefault(field, child)) ||
        (dialect === "python-0.3" && fields && isImpliedInV03(of, key, child, signed));
      if (twin !== undefined)
        put(kept, key, restrict(child, twin, field ?? { of: shape ? of : "struct" }, [...path, key]));
      else if (isImplied) kept[key] = child;
      else uncovered.push([...path, key]);
    }
    return kept;
  };
  const covered = restrict(card, whole, { of: "Card" }, []) as JsonObject;
  const critical = uncovered.filter((path) => isCritical(path) && !repeatsSigned(path, card, covered));
  return { covered, uncovered: [...uncovered, ...scopeless], critical };
}

/** Whether a value says only what its absence says. The type must fit too: an SDK reads `[]` in a flag as true. */
function isDefault({ of, shape }: Field, value: Json): boolean {
  if (shape !== undefined) return value === null || sameJson(value, shape === "list" ? [] : {});
  return value === null || (of === "string" && value === "") || (of === "boolean" && value === false);
}

/** Python 0.3 leaves out two defaults, and a scheme's type, which follows from the scheme's other members. */
function isImpliedInV03(message: string, key: string, value: Json, signed: JsonObject): boolean {
  if (message === "Card" && key === "protocolVersion") return value === "0.3.0";
  if (message === "Card" && key === "preferredTransport") return value === "JSONRPC";
  if (message !== "Scheme" || key !== "type") return false;
  return value === "mutualTLS" || Object.keys(signed).some((name) => name !== "description");
}
