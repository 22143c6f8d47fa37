import type { Report } from "../../base/findings.ts";
import {
  asText,
  isEmpty,
  isObject,
  type Json,
  type JsonObject,
  own,
  quote,
  sameJson,
} from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { convertRequirements, convertSchemes, type Schemes } from "./older-security.ts";

const PATH = ["authentication"];
const OPEN = /^(none|public|anonymous)$/i;
/**
 * For each type of v0.1 authentication, in lower case: the name that its scheme gets, and the members that the
 * conversion needs.
 */
const KINDS: Record<string, [name: string, ...needs: string[]]> = {
  bearer: ["bearer"],
  basic: ["basic"],
  http: ["http", "scheme"],
  apikey: ["apiKey", "in", "name"],
  oauth2: ["oauth2", "flows"],
  openidconnect: ["openIdConnect", "openIdConnectUrl"],
  mutualtls: ["mutualTLS"],
};

/** Converts the `authentication` of v0.1 into `schemes`, and returns the requirements that it stands for. */
export function convertAuthentication(source: Json, schemes: Schemes, report: Report): Json[] {
  const isOneScheme = !isObject(source) || (source.schemes === undefined && "type" in source);
  const { schemes: listed, ...rest } = isOneScheme ? { schemes: source } : (source as JsonObject);
  const entries = [listed ?? []].flat();
  if (entries.length > LIMITS.requirements) {
    report.add(
      READING.limit,
      PATH,
      `This has more than the limit of ${LIMITS.requirements} schemes.`,
      "List fewer ways in.",
    );
    return [];
  }
  const flat: JsonObject = {};
  const security = entries.map((entry): JsonObject => {
    const { type = null, ...members } = isObject(entry) ? { type: entry.scheme, ...entry } : { type: entry };
    if (typeof type === "string" && OPEN.test(type)) return asksForNothing(members, report);
    const [name, scheme] = flatScheme(type, members, report) ?? [];
    if (name === undefined || scheme === undefined) return {};
    // A bare word stands for the card's own scheme of that name, if it has one.
    if (isEmpty(members) && Object.hasOwn(schemes.schemes, name)) return { [name]: [] };
    let free = name;
    for (let n = 2; Object.hasOwn(schemes.schemes, free) || !sameJson(flat[free] ?? scheme, scheme); n++)
      free = `${name}-${n}`;
    flat[free] = scheme;
    return { [free]: [] };
  });
  if (security.every(isEmpty)) {
    if (!report.findings.some(({ path }) => path[0] === PATH[0])) asksForNothing(rest, report);
    report.add(READING.converted, PATH, "Left out: it asks for nothing.");
    return [];
  }
  report.add(READING.converted, PATH, "Became a security scheme and requirement.");
  const converted = convertSchemes(flat, report);
  Object.assign(schemes.schemes, converted.schemes);
  for (const [name, parts] of converted.split) schemes.split.set(name, parts);
  return convertRequirements({ securityRequirements: security }, [], schemes, report);
}

function kindOf(type: Json): (typeof KINDS)[string] | undefined {
  return own(KINDS, asText(type).toLowerCase().replace(/[-_ ]/g, ""));
}

/** Converts one entry to a v0.3 scheme, and gives that a name. */
function flatScheme(type: Json, members: JsonObject, report: Report): [string, JsonObject] | undefined {
  const [name, ...needs] = kindOf(type) ?? [];
  const given: JsonObject = { in: members.location ?? null, ...members };
  const lacking = needs.filter((member) => isEmpty(given[member] ?? null));
  if (typeof type !== "string" || name === undefined || lacking.length > 0) {
    const what = typeof type === "string" ? quote(type) : "one of its schemes";
    const why = lacking.length > 0 ? ` It lacks ${lacking.map(quote).join(" and ")}.` : "";
    report.add(
      READING.unreadableSecurity,
      PATH,
      `"authentication" does not say enough to convert ${what}.${why}`,
    );
    return undefined;
  }
  // `required` says whether a caller must authenticate. It is dropped, so that it can never make the card more open.
  const { required: _, ...scheme } = members;
  const word = { bearer: "Bearer", basic: "Basic" }[name];
  if (word && asText(scheme.scheme ?? word).toLowerCase() !== name)
    report.add(READING.conflict, PATH, `The "type" and the "scheme" of this entry disagree.`);
  return [name, word ? { ...scheme, type: "http", scheme: word } : { ...scheme, type: name }];
}

/**
 * An entry that asks for no credential may hold only prose. With more in it, it may describe a protected agent in a
 * form that we do not know.
 */
function asksForNothing(members: JsonObject, report: Report): JsonObject {
  const saysSomething = ([name, value]: [string, Json]): boolean => {
    if (value === false || /^(description|notes?)$/.test(name)) return false;
    return name === "scheme" ? !OPEN.test(asText(value)) : !isEmpty(value) || kindOf(name) !== undefined;
  };
  const [hint] = Object.entries(members).find(saysSomething) ?? [];
  if (hint)
    report.add(READING.unreadableSecurity, PATH, `"authentication" names no scheme, but has ${quote(hint)}.`);
  return {};
}
