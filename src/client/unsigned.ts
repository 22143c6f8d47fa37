import { asText, isObject, type Json, type JsonObject, own, type Path, sameJson } from "../base/json.ts";
import { OLDER_MEMBERS, SCHEME_TYPES } from "../card/fields.ts";
import { majorMinor, objects } from "./negotiate.ts";

const CRITICAL = [
  "supportedInterfaces",
  ...OLDER_MEMBERS.supportedInterfaces,
  ...OLDER_MEMBERS.securityRequirements,
];

/** Whether a field decides where a client connects or how it authenticates, in any spelling that an SDK reads. */
export function isCritical(path: Path): boolean {
  const [field = "", , member = ""] = path.map((step) => String(step).replaceAll("_", "").toLowerCase());
  // A flow's list of scopes only describes them, and the SDKs leave out one whose description is empty.
  if (
    field === "securityschemes" &&
    path.slice(2).some((step, i, steps) => step === "flows" && steps[i + 2] === "scopes")
  )
    return false;
  if (field === "skills") return path.length === 1 || member.startsWith("security");
  return field.startsWith("security") || CRITICAL.some((name) => name.toLowerCase() === field);
}

type Needs = Record<string, string[]>;

/** Each requirement's scopes by scheme. Undefined unless the list has exactly the form that `key` has in the spec. */
export function needsIn(list: Json | undefined, key: string): Needs[] | undefined {
  const unwrap = (value: Json, name: string, empty: Json): Json | undefined => {
    if (key === "security") return value;
    return isObject(value) && Object.keys(value).every((each) => each === name)
      ? (value[name] ?? empty)
      : undefined;
  };
  const isScopes = (value: unknown): boolean =>
    Array.isArray(value) && value.every((scope) => typeof scope === "string" && scope !== "");
  const all = (Array.isArray(list) ? list : [null]).map((entry) => {
    const schemes = unwrap(entry, "schemes", {});
    if (!isObject(schemes)) return undefined;
    const needs = Object.entries(schemes).map(([name, scopes]) => [name, unwrap(scopes, "list", [])]);
    return needs.every(([, scopes]) => isScopes(scopes)) ? (Object.fromEntries(needs) as Needs) : undefined;
  });
  return all.every((needs) => needs !== undefined) ? all : undefined;
}

/** Whether the v0.3 member of `card` at `path` says nothing that the `signed` v1.0 members do not. */
export function repeatsSigned(path: Path, card: JsonObject, signed: JsonObject): boolean {
  const [field, name = "", member = ""] = path;
  if (path.at(-1) === "security" && path.length === (field === "skills" ? 3 : 1)) {
    const owner = field === "skills" ? ((card.skills as Json[])[Number(name)] as JsonObject) : card;
    const older = needsIn(owner.security, "security");
    return (
      older !== undefined &&
      sameJson(older, needsIn(owner.securityRequirements ?? [], "securityRequirements"))
    );
  }
  if (field === "securitySchemes" && path.length === 3) {
    const schemeIn = ({ securitySchemes }: JsonObject): JsonObject =>
      own(securitySchemes as JsonObject, String(name)) as JsonObject;
    const [wrapper = ""] = Object.keys(schemeIn(signed));
    const body = own(schemeIn(card), wrapper);
    const flat = isObject(body) ? { ...body, in: body.location, type: own(SCHEME_TYPES, wrapper) } : {};
    return isWithin(own(schemeIn(card), String(member)), own(flat, String(member)));
  }
  return path.length === 1 && repeatsInterfaces(String(field), card, objects(signed.supportedInterfaces));
}

function repeatsInterfaces(field: string, card: JsonObject, signed: readonly JsonObject[]): boolean {
  const has = (url: Json | undefined, binding: Json | undefined): boolean =>
    signed.some((entry) => entry.url === url && entry.protocolBinding === binding);
  if (field === "url" || field === "preferredTransport")
    return has(card.url, card.preferredTransport ?? "JSONRPC");
  if (field === "protocolVersion") {
    const version = majorMinor(asText(card.protocolVersion));
    const atUrl = signed.filter(({ url }) => url === (card.url ?? url));
    return atUrl.some(({ protocolVersion }) => majorMinor(asText(protocolVersion) || "0.3") === version);
  }
  const others = card.additionalInterfaces;
  const isSigned = (entry: Json): boolean => isObject(entry) && has(entry.url, entry.transport);
  return field === "additionalInterfaces" && Array.isArray(others) && others.every(isSigned);
}

/** Whether `whole` has all that `part` has. v0.3 has fewer members than v1.0, but requires `scopes` on every flow. */
function isWithin(part: Json | undefined, whole: Json | undefined): boolean {
  if (!isObject(part) || !isObject(whole)) return sameJson(part, whole);
  return Object.entries(part).every(([key, value]) =>
    isWithin(value, own(whole, key) ?? (key === "scopes" ? {} : undefined)),
  );
}
