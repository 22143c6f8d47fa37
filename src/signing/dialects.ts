import { isEmpty, isObject, type Json, type JsonObject, own, put } from "../base/json.ts";
import { type Field, type Fields, type Messages, V1, V03 } from "../card/fields.ts";
import { canonicalJson, has, isNumber, pythonJson } from "./print.ts";

/** The official SDKs disagree about which bytes a signature covers. A dialect is one SDK's choice of those bytes. */
export type Dialect = "exact" | "spec" | "pruned" | "python-1.1" | "python-0.3";

export const DIALECTS: readonly Dialect[] = ["exact", "spec", "pruned", "python-1.1", "python-0.3"];

/** The part of an unsigned card that a dialect's payload holds. */
export function signedPart(card: JsonObject, dialect: Dialect): JsonObject {
  if (dialect === "exact") return card;
  if (dialect === "spec") return project(card, "Card", V1);
  const projected = project(card, "Card", messagesOf(dialect));
  if (projected.protocolVersion === "0.3.0") delete projected.protocolVersion;
  if (projected.preferredTransport === "JSONRPC") delete projected.preferredTransport;
  return (prune(projected, dialect === "pruned") ?? {}) as JsonObject;
}

function printPayload(part: Json, dialect: Dialect): string {
  if (dialect === "python-1.1") return pythonJson(part, "floats");
  return dialect === "python-0.3" ? pythonJson(part, "as-served") : canonicalJson(part);
}

export function payloadOf(card: JsonObject, dialect: Dialect): string {
  return printPayload(signedPart(card, dialect), dialect);
}

/**
 * The distinct payloads that a card in normal form, or its hybrid, needs signed; the exact one first.
 * For such a card the spec's payload is the exact one.
 */
export function payloadsToSign(card: JsonObject): string[] {
  const isHybrid = card.url !== undefined;
  const exact = payloadOf(card, "exact");
  // A dialect is skipped only where it would print the same bytes as the one before it.
  const pruned = isHybrid || has(card, isEmpty) ? payloadOf(card, "pruned") : exact;
  const python = /[^ -~]/.test(exact) || has(card, isNumber) ? payloadOf(card, "python-1.1") : pruned;
  const payloads = [exact, pruned, python, ...(isHybrid ? [payloadOf(card, "python-0.3")] : [])];
  return payloads.filter((payload, i) => payloads.indexOf(payload) === i);
}

export function messagesOf(dialect: Dialect): Messages {
  return dialect === "python-0.3" ? V03 : V1;
}

export function fieldsOf(source: JsonObject, message: string, messages: Messages): Fields | undefined {
  return (
    (message === "Scheme" && typeof source.type === "string" && messages[`Scheme:${source.type}`]) ||
    messages[message]
  );
}

/** Keeps the fields of one generation, and drops nulls and the default values of plain fields. */
function project(source: JsonObject, message: string, messages: Messages): JsonObject {
  const fields = fieldsOf(source, message, messages);
  const result: JsonObject = {};
  for (const key of Object.keys(source)) {
    const field = own(fields, key);
    const value = source[key] ?? null;
    if (field === undefined || value === null || isPlainDefault(field, value)) continue;
    const inner = (item: Json): Json =>
      isObject(item) && messages[field.of] ? project(item, field.of, messages) : item;
    if (field.shape === undefined) result[key] = inner(value);
    else if (Array.isArray(value)) result[key] = value.map(inner);
    else if (!isObject(value)) result[key] = value;
    else result[key] = Object.fromEntries(Object.entries(value).map(([name, item]) => [name, inner(item)]));
  }
  return result;
}

function isPlainDefault({ of, shape, presence }: Field, value: Json): boolean {
  if (presence !== undefined) return false;
  return of === "boolean" ? value === false : (shape !== undefined || of === "string") && isEmpty(value);
}

/** Deletes null, "", [] and {}, from the leaves up. The JS SDK also loses a member named `__proto__`. */
function prune(value: Json, losesProto: boolean): Json | undefined {
  if (value === null || value === "") return undefined;
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => prune(item, losesProto)).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  let result: JsonObject | undefined;
  for (const key of Object.keys(value)) {
    const kept = losesProto && key === "__proto__" ? undefined : prune(value[key] ?? null, losesProto);
    if (kept === undefined) continue;
    result ??= {};
    put(result, key, kept);
  }
  return result;
}
