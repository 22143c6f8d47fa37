import { own, quote, sameJson } from "../base/json.ts";
import {
  type AgentInterface,
  type Card,
  type Requirement,
  type SecurityScheme,
  type Skill,
  scopesByScheme,
} from "./types.ts";

export interface Change {
  /** Whether a client that worked with the old card may fail with the new one. */
  breaking: boolean;
  message: string;
}

export interface CardDiff {
  changes: Change[];
  /** False if a change is breaking and the major version did not rise. */
  acceptable: boolean;
}

const DESCRIPTIVE = ["name", "description", "version", "provider", "documentationUrl", "iconUrl"] as const;

const breaking = (message: string): Change => ({ breaking: true, message });
const harmless = (message: string): Change => ({ breaking: false, message });

/** What changed between two cards, in a client's terms. */
export function diffCards(before: Card, after: Card): CardDiff {
  const changes = [
    ...changedFields("", before, after, DESCRIPTIVE),
    ...diffInterfaces(before, after),
    ...diffSets("capability", capabilitiesOf(before), capabilitiesOf(after)),
    ...diffModes("default input mode", before.defaultInputModes, after.defaultInputModes),
    ...diffModes("default output mode", before.defaultOutputModes, after.defaultOutputModes),
    ...diffSchemes(before, after),
    ...diffRequirements("the agent", before.securityRequirements, after.securityRequirements),
    ...diffExtensions(before, after),
    ...diffSkills(before, after),
  ];
  const major = ({ version }: Card): number => Number(/^v?(\d+)/.exec(version)?.[1]);
  return { changes, acceptable: major(after) > major(before) || !changes.some((change) => change.breaking) };
}

function changedFields<T>(owner: string, before: T, after: T, keys: readonly (keyof T & string)[]): Change[] {
  return keys
    .filter((key) => !sameJson(before[key], after[key]))
    .map((key) => harmless(`Changed the ${key}${owner}.`));
}

/**
 * Reports the items that were added or removed. A removed item is not reported if `covers` says that a remaining one
 * replaces it.
 */
function diffSets(
  what: string,
  before: string[],
  after: string[],
  owner = "",
  covers = (_: ReadonlySet<string>, __: string) => false,
): Change[] {
  const was = new Set(before);
  const is = new Set(after);
  // A URL's user name or query may hold a credential.
  const show = (item: string): string => item.replace(/[^\s/]+@/, "").replace(/\?\S*=\S*/, "?…");
  return [
    ...[...was]
      .filter((item) => !is.has(item) && !covers(is, item))
      .map((item) => breaking(`Removed the ${what} ${show(item)}${owner}.`)),
    ...[...is]
      .filter((item) => !was.has(item))
      .map((item) => harmless(`Added the ${what} ${show(item)}${owner}.`)),
  ];
}

/** `quote` would cut a long name short, and two names that differ could then compare as equal. */
const quoted = (names: readonly string[]): string[] => names.map((name) => JSON.stringify(name));

function diffModes(what: string, before: string[], after: string[], owner = ""): Change[] {
  const hasWildcardFor = (modes: ReadonlySet<string>, mode: string): boolean =>
    modes.has('"*/*"') || modes.has(mode.replace(/\/.*/, '/*"'));
  return diffSets(what, quoted(before), quoted(after), owner, hasWildcardFor);
}

function describeInterface({ url, protocolBinding, protocolVersion, tenant }: AgentInterface): string {
  return `${protocolBinding} ${protocolVersion} at ${url}${tenant ? ` for tenant ${JSON.stringify(tenant)}` : ""}`;
}

function diffInterfaces(before: Card, after: Card): Change[] {
  const was = before.supportedInterfaces.map(describeInterface);
  const is = after.supportedInterfaces.map(describeInterface);
  const changes = diffSets("interface", was, is);
  if (is.indexOf(was[0] ?? "") > 0) changes.push(harmless(`The preferred interface is now ${is[0]}.`));
  return changes;
}

function capabilitiesOf({ capabilities }: Card): string[] {
  return Object.entries(capabilities).flatMap(([name, value]) => (value === true ? [name] : []));
}

/** The parts of a scheme that a client's code depends on. */
function wiringOf(scheme: SecurityScheme): unknown {
  const { apiKeySecurityScheme: key, httpAuthSecurityScheme: http, oauth2SecurityScheme: oauth } = scheme;
  if (key) return [key.location, key.location === "header" ? key.name.toLowerCase() : key.name];
  if (http) return http.scheme.toLowerCase();
  const flows = Object.entries(oauth?.flows ?? {}).map(([kind, flow]) => [
    kind,
    flow.tokenUrl,
    flow.authorizationUrl,
    flow.deviceAuthorizationUrl,
  ]);
  return [flows, scheme.openIdConnectSecurityScheme?.openIdConnectUrl];
}

function needsPkce(scheme: SecurityScheme): boolean {
  return scheme.oauth2SecurityScheme?.flows.authorizationCode?.pkceRequired === true;
}

function scopesOf(scheme: SecurityScheme): string[] {
  return Object.values(scheme.oauth2SecurityScheme?.flows ?? {}).flatMap((flow) =>
    quoted(Object.keys(flow.scopes ?? {})),
  );
}

function diffSchemes(
  { securitySchemes: before = {} }: Card,
  { securitySchemes: after = {} }: Card,
): Change[] {
  const kept = Object.entries(before).flatMap(([name, was]) => {
    const is = own(after, name);
    if (!is || sameJson(was, is)) return [];
    const scopes = diffSets("scope", scopesOf(was), scopesOf(is), ` of ${quote(name)}`);
    if (!sameJson(wiringOf(was), wiringOf(is)) || (needsPkce(is) && !needsPkce(was)))
      return [breaking(`Changed how to authenticate with ${quote(name)}.`), ...scopes];
    return scopes.length > 0 ? scopes : [harmless(`Changed the details of the scheme ${quote(name)}.`)];
  });
  return [...diffSets("security scheme", quoted(Object.keys(before)), quoted(Object.keys(after))), ...kept];
}

/**
 * A change is breaking if credentials that met an old requirement meet no new one. An empty list of requirements
 * admits anyone.
 */
function diffRequirements(
  owner: string,
  before: Requirement[] = [{}],
  after: Requirement[] = [{}],
): Change[] {
  if (sameJson(before, after)) return [];
  const needs = after.map((entry) => Object.entries(scopesByScheme(entry)));
  const lost = before.map(scopesByScheme).filter((held) => {
    return !needs.some((need) =>
      need.every(([name, scopes]) => own(held, name) && scopes.every((scope) => held[name]?.includes(scope))),
    );
  });
  if (lost.length === 0)
    return [harmless(`Changed the ways to authenticate to ${owner}; every old one still works.`)];
  return lost.map((held) => {
    const parts = Object.entries(held).map(
      ([name, scopes]) => quote(name) + (scopes.length ? ` (${scopes.join(", ")})` : ""),
    );
    return breaking(
      `Stricter auth for ${owner}: ${parts.join(" with ") || "calling anonymously"} is not enough now.`,
    );
  });
}

function diffExtensions(before: Card, after: Card): Change[] {
  const was = new Map(before.capabilities.extensions?.map((entry) => [entry.uri, entry]));
  const is = after.capabilities.extensions ?? [];
  const edited = is.flatMap((entry) => {
    const old = was.get(entry.uri);
    const owner = ` of the extension ${entry.uri}`;
    if (entry.required && !old?.required) return [breaking(`The extension ${entry.uri} is now required.`)];
    return old ? changedFields(owner, old, entry, ["description", "required", "params"]) : [];
  });
  const uris = is.map(({ uri }) => uri);
  return [...diffSets("extension", [...was.keys()], uris), ...edited];
}

function diffSkills(before: Card, after: Card): Change[] {
  const was = new Map(before.skills.map((skill) => [skill.id, skill]));
  const edited = after.skills.flatMap((skill) => {
    const old = was.get(skill.id);
    if (!old || old === skill) return [];
    const name = `the skill ${quote(skill.id)}`;
    // Modes that a skill inherits both before and after are reported once, for the card.
    const modes = (
      what: string,
      key: "inputModes" | "outputModes",
      inherited: "defaultInputModes" | "defaultOutputModes",
    ): Change[] =>
      old[key] || skill[key]
        ? diffModes(what, old[key] ?? before[inherited], skill[key] ?? after[inherited], ` of ${name}`)
        : [];
    const needs = (entry: Skill, card: Card): Requirement[] | undefined =>
      entry.securityRequirements ?? card.securityRequirements;
    return [
      ...changedFields(` of ${name}`, old, skill, ["name", "description", "tags", "examples"]),
      ...modes("input mode", "inputModes", "defaultInputModes"),
      ...modes("output mode", "outputModes", "defaultOutputModes"),
      ...(old.securityRequirements || skill.securityRequirements
        ? diffRequirements(name, needs(old, before), needs(skill, after))
        : []),
    ];
  });
  const is = new Set(after.skills.map(({ id }) => id));
  const removed = [...was.keys()].filter((id) => !is.has(id));
  const added = [...is].filter((id) => !was.has(id));
  return [...diffSets("skill", quoted(removed), quoted(added)), ...edited];
}
