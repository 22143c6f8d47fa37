import type { Check, Flag } from "../base/findings.ts";
import { didYouMean } from "../base/findings.ts";
import type { Json } from "../base/json.ts";
import { type JsonObject, own, type Path, quote, valueAt } from "../base/json.ts";
import type { Carrier } from "../card/carrier.ts";
import type { CardUrl } from "../card/urls.ts";
import type { Tenant } from "../tenants/schema.ts";
import type { Agent, Site, TenantSettings } from "../tenants/site.ts";
import { DEFAULT_AGENT, overlayFor, placeOf } from "../tenants/site.ts";
import { type Auth, parseAddress, type TokenAuth } from "./auth-schema.ts";
import type { Settings } from "./schema.ts";

/** What `cardseal build` hands to the Worker: the settings with every default filled in, and all that follows from them. */
export interface Config extends Draft {
  /** A digest of everything else here. */
  id: string;
  /** For each public agent, a digest of what is signed for it. */
  contentIds: Record<string, string>;
}

/** A config that is still being checked. */
export interface Draft extends Site, Pick<Settings, "auth" | "admins" | "keys" | "cache" | "paths"> {
  /** The same as `url`, except under `cardseal dev`. */
  publicUrl: string;
  agents: ServedAgent[];
  hasCatalog: boolean;
}

/** An agent, with what the Worker needs to route and to forward its requests. */
export interface ServedAgent extends Agent {
  /** The agent's URL, and then each of its interfaces that is not under that URL. */
  mounts: Mount[];
  upstream?: Upstream | undefined;
  /** The paths under the agent's URL that need no credential, and whether its card admits callers without one. */
  open: string[];
  anonymous: boolean;
  schemes: Scheme[];
  /** Every place where a credential for the agent may travel, whether cardseal checks it or not. */
  carriers: Carrier[];
}

/** An address, with all that lies below it. Its host and its path may each contain `ANY_SEGMENT`. */
export interface Mount {
  host: string;
  path: string;
}

export interface Upstream {
  /**
   * How a request reaches the agent: by a fetch of another host, through the zone's own origin, by a service binding,
   * or through the caller of `handle`.
   */
  via: "fetch" | "route" | "service" | "self";
  /** The agent's public origin, unless `via` is `fetch`. */
  origin: string;
  service?: string | undefined;
  /** Where the agent's URL stands at the origin, without a slash at its end. */
  path: string;
}

/** One `auth` entry, with the card's schemes that it checks and where their credential travels. */
export interface Scheme {
  name: string;
  auth: Auth;
  checks: string[];
  carrier: Carrier;
}

/** Every overlay that the config has for an agent, with its place. */
export function overlaysOf(
  { name, overlays }: Pick<Agent, "name" | "overlays">,
  { tenants, unlistedTenants }: Pick<TenantSettings, "tenants" | "unlistedTenants">,
): [Path, JsonObject][] {
  const at = placeOf(name);
  const found = Object.entries(overlays).map(([profile, overlay]): [Path, JsonObject] => [
    [...at, "profiles", profile, "card"],
    overlay,
  ]);
  const add = (place: Path, tenant: Tenant = {}): void => {
    const overlay = overlayFor(tenant, name);
    if (overlay) found.push([[...place, ...at, "card"], overlay]);
  };
  for (const id in tenants) add(["tenants", id], tenants[id]);
  add(["unlistedTenants"], unlistedTenants);
  return found;
}

/** Turns a check of one agent into a check of all agents. Each finding is placed within its agent's settings. */
export function eachAgent(
  check: (agent: ServedAgent, flag: Flag, config: Draft) => void,
): Check<Draft>["check"] {
  return (config, flag) => {
    for (const agent of config.agents)
      check(agent, (path, message, fix) => flag([...placeOf(agent.name), ...path], message, fix), config);
  };
}

/** The agent that a command or an admin request is about. With none named, it is the top-level one or the only one. */
export function chooseAgent<A extends { name: string }>(
  agents: readonly A[],
  name: string | undefined,
): A | undefined {
  if (name === undefined && agents.length === 1) return agents[0];
  return agents.find((agent) => agent.name === (name ?? DEFAULT_AGENT));
}

/** Why `chooseAgent` found none. */
export function noSuchAgent(agents: readonly { name: string }[], name: string | undefined): string {
  const names = agents.map((agent) => agent.name);
  const list = `${names.slice(0, 20).join(", ")}${names.length > 20 ? ", …" : ""}`;
  if (name === undefined) return `Say which agent, with --agent NAME (agent=NAME): ${list}.`;
  return `There is no agent ${quote(name)}. ${didYouMean(name, names) ?? `There are: ${list}.`}`;
}

/** The names under which a provider's tokens hold a scope of the card. */
export function tokenNamesFor(scope: string, { scopes }: TokenAuth): string[] {
  return own(scopes, scope) ?? [scope];
}

/** The addresses that the Worker fetches, with their places. */
export function fetchedBy(
  agents: readonly { name: string; upstream?: { origin?: string | undefined; via?: string } | undefined }[],
  { auth, admins }: Pick<Settings, "auth" | "admins">,
): CardUrl[] {
  const entries = [
    ...Object.entries(auth).map(([name, entry]) => [["auth", name], entry] as const),
    ...admins.map((entry, i) => [["admins", i], entry] as const),
  ];
  const places = entries.flatMap(([at, entry]): [Path, string | undefined][] => {
    if ("service" in entry && entry.service) return [];
    if (entry.type === "introspection") return [[[...at, "url"], entry.url]];
    if (entry.type !== "jwt") return [];
    return [[[...at, entry.jwksUrl ? "jwksUrl" : "issuer"], entry.jwksUrl ?? entry.issuer[0]]];
  });
  for (const { name, upstream } of agents)
    if (upstream?.origin?.includes("/") && (upstream.via ?? "fetch") === "fetch")
      places.push([[...placeOf(name), "upstream"], upstream?.origin]);
  return places.flatMap(([path, text]) =>
    text ? [{ path, text, role: "auth", url: parseAddress(text) }] : [],
  );
}

/** The service bindings that the Worker needs, with their places. */
export function servicesOf({ agents, auth, admins }: Draft): [Path, string][] {
  const all: [Path, object | undefined][] = [
    ...agents.map(({ name, upstream }): [Path, object | undefined] => [
      [...placeOf(name), "upstream"],
      upstream,
    ]),
    ...Object.entries(auth).map(([name, entry]): [Path, object] => [["auth", name], entry]),
    ...admins.map((entry, i): [Path, object] => [["admins", i], entry]),
  ];
  return all.flatMap(([path, entry]): [Path, string][] => {
    const service = valueAt(entry as Json, ["service"]);
    return typeof service === "string" ? [[path, service]] : [];
  });
}
