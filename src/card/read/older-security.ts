import type { Report } from "../../base/findings.ts";
import {
  isEmpty,
  isObject,
  type Json,
  type JsonObject,
  own,
  type Path,
  put,
  quote,
  sameJson,
} from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { SCHEME_TYPES, V1 } from "../fields.ts";
import { mistyped, readMessage } from "./normal-form.ts";
import { respell } from "./spelling.ts";

type Wrapper = keyof typeof SCHEME_TYPES;
const WRAPPERS = Object.keys(SCHEME_TYPES) as Wrapper[];

const SCHEME_NAMES = { ...V1.Scheme, in: true };

export interface Schemes {
  schemes: JsonObject;
  /** For an OAuth scheme that had several flows: the scheme made for each, with its scopes. */
  split: Map<string, { name: string; scopes: JsonObject }[]>;
}

/** Wraps flat schemes, and splits an OAuth scheme with several flows, because v1.0 allows one. */
export function convertSchemes(source: Json | undefined, report: Report): Schemes {
  const result: Schemes = { schemes: {}, split: new Map() };
  if (source === undefined) return result;
  if (!isObject(source)) return mistyped("a map", source, ["securitySchemes"], report) ?? result;
  for (const [name, written] of Object.entries(source)) {
    if (written === null) continue;
    const path = ["securitySchemes", name];
    const scheme = isObject(written) ? wrap(written, path, report) : written;
    const oauth = isObject(scheme) ? scheme.oauth2SecurityScheme : undefined;
    const flows = isObject(oauth) && isObject(oauth.flows) ? Object.entries(oauth.flows) : [];
    if (!isObject(oauth) || flows.length < 2) {
      put(result.schemes, name, scheme);
      continue;
    }
    const parts = flows.map(([flow, body]) => {
      const part = `${name}-${flow}`;
      if (Object.hasOwn(source, part)) {
        report.add(
          READING.conflict,
          path,
          `Its ${flow} flow needs the name ${quote(part)}.`,
          "Rename one of them.",
        );
      }
      result.schemes[part] = { oauth2SecurityScheme: { ...oauth, flows: { [flow]: body } } };
      return { name: part, scopes: isObject(body) && isObject(body.scopes) ? body.scopes : {} };
    });
    result.split.set(name, parts);
    report.add(
      READING.converted,
      path,
      `Became one scheme per flow: ${parts.map((part) => part.name).join(", ")}.`,
    );
  }
  return result;
}

/** Converts the form in which the JS SDK's server sends a oneof, `{ [name]: { $case, value } }`, to plain JSON. */
function asJson(source: JsonObject, name: string): JsonObject {
  const { [name]: choice, ...rest } = source;
  if (!isObject(choice) || typeof choice.$case !== "string" || Object.hasOwn(rest, choice.$case))
    return source;
  return { ...rest, [choice.$case]: choice.value ?? null };
}

function wrap(source: JsonObject, path: Path, report: Report): JsonObject {
  const { type, in: location, ...members } = respell(asJson(source, "scheme"), SCHEME_NAMES, path, report);
  const wrapped = WRAPPERS.filter((wrapper) => members[wrapper] !== undefined);
  const typed = WRAPPERS.find(
    (w) => typeof type === "string" && SCHEME_TYPES[w].toLowerCase() === type.toLowerCase(),
  );
  const wrapper = wrapped[0] ?? typed;
  if (wrapper === undefined || wrapped.length > 1) {
    const fix = `Give it one of ${WRAPPERS.join(", ")}, or a v0.3 type: ${Object.values(SCHEME_TYPES).join(", ")}.`;
    report.add(
      READING.unreadableSecurity,
      path,
      typeof type === "string"
        ? `${quote(type)} is not a type of scheme.`
        : "This scheme is not of exactly one known kind.",
      fix,
    );
    return {};
  }
  const { [wrapper]: inner, ...rest } = members;
  const flat = location === undefined ? rest : { location, ...rest };
  if (inner === undefined)
    report.add(READING.converted, path, `The scheme ${quote(String(path.at(-1)))} is wrapped as ${wrapper}.`);
  else if ((type !== undefined && typed !== wrapper) || contradicts(flat, inner)) {
    report.add(READING.conflict, path, `The v0.3 members of this scheme and its ${wrapper} disagree.`);
  }
  if (inner !== undefined && !isObject(inner)) return { [wrapper]: inner };
  const body = { ...flat, ...inner };
  if (wrapper === "mtlsSecurityScheme" && !body.description) {
    // The SDKs prune an empty object, which would leave the scheme unsigned.
    report.add(READING.converted, path, "An mTLS scheme with no description got one.");
    body.description = "Mutual TLS";
  }
  if (wrapper === "oauth2SecurityScheme" && isObject(body.flows)) {
    const at = [...path, wrapper, "flows"];
    const flows = Object.entries(respell(asJson(body.flows, "flow"), V1.Flows, at, report));
    const known = flows.filter(([flow]) => Object.hasOwn(V1.Flows, flow));
    if (known.length === 0 || known.length < flows.length) {
      const fix = `Name each flow as one of ${Object.keys(V1.Flows).join(", ")}.`;
      report.add(READING.unreadableSecurity, at, "This OAuth scheme has no flow, or an unknown one.", fix);
    }
    body.flows = Object.fromEntries(known);
  }
  return { [wrapper]: body };
}

function contradicts(a: Json | undefined, b: Json | undefined): boolean {
  if (a === undefined || b === undefined) return false;
  if (!isObject(a) || !isObject(b)) return !sameJson(a, b);
  return Object.keys(a).some((key) => contradicts(a[key], own(b, key)));
}

/** The requirements of a card or a skill, from `securityRequirements` or `security`. */
export function convertRequirements(
  owner: JsonObject,
  path: Path,
  { split }: Schemes,
  report: Report,
): Json[] {
  const [current = [], older = []] = ["securityRequirements", "security"].map((key) => {
    const list = owner[key] ?? [];
    if (!Array.isArray(list)) return mistyped("a list", list, [...path, key], report);
    if (list.length > LIMITS.requirements) {
      report.add(
        READING.limit,
        [...path, key],
        `This has more than the limit of ${LIMITS.requirements} requirements.`,
        "List fewer ways in.",
      );
      return [];
    }
    return list.flatMap((entry, i) => alternatives(entry, [...path, key, i], split, report));
  });
  if (older.length === 0) return current;
  if (current.length > 0 && !sameJson(current, older)) {
    report.add(READING.conflict, [...path, "security"], `"security" and "securityRequirements" disagree.`);
  }
  report.add(READING.converted, [...path, "security"], "security became securityRequirements.");
  return older;
}

function alternatives(entry: Json, path: Path, split: Schemes["split"], report: Report): JsonObject[] {
  if (!isObject(entry)) return mistyped("an object", entry, path, report) ?? [];
  if (entry.schemes === null) return mistyped("a map", null, [...path, "schemes"], report) ?? [];
  const isWrapped = Object.keys(entry).length === 1 && isObject(entry.schemes);
  let choices: JsonObject[] = [{}];
  for (const [name, written] of Object.entries(isWrapped ? (entry.schemes as JsonObject) : entry)) {
    const list = unwrapScopes(written, [...path, name], report);
    const parts = split.get(name) ?? [{ name, scopes: {} }];
    const able = parts.filter(({ scopes }) => list.every((scope) => Object.hasOwn(scopes, scope)));
    const names = (able.length > 0 ? able : parts).map((part) => part.name);
    if (choices.length * names.length > LIMITS.requirements) {
      report.add(
        READING.limit,
        path,
        `This stands for over ${LIMITS.requirements} combinations of flows.`,
        "Give each scheme one flow.",
      );
      return [];
    }
    if (names.length > 1) choices = choices.flatMap((choice) => names.map(() => ({ ...choice })));
    for (const [i, choice] of choices.entries()) {
      put(choice, names[i % names.length] ?? name, list.length > 0 ? { list } : {});
    }
  }
  return choices.map((schemes): JsonObject => (isEmpty(schemes) ? {} : { schemes }));
}

/** Here null is a scheme with no scopes, not an absent one: dropping it would open the agent. */
function unwrapScopes(written: Json, path: Path, report: Report): string[] {
  const keys = isObject(written) ? Object.keys(written) : [];
  const isWrapper =
    isObject(written) && keys.length <= 1 && ["list", "scopes", "values"].includes(keys[0] ?? "list");
  const list = isWrapper ? (Object.values(written)[0] ?? null) : written;
  return (readMessage("Scopes", { list }, path, { report }).list ?? []) as string[];
}
