import { distinct, isEmpty, own } from "../base/json.ts";
import { type Carrier, carrierOf } from "../card/carrier.ts";
import { moveUrls } from "../card/move-urls.ts";
import { type ReadCard, readCard } from "../card/read/read.ts";
import { type Card, scopesByScheme } from "../card/types.ts";
import { basePath, isUnder, withoutSlash } from "../card/urls.ts";
import { endpointsOf } from "../tenants/interfaces.ts";
import type { AuthRequirement } from "../tenants/site.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import type { ServedAgent, Upstream } from "./config.ts";
import { type Draft, overlaysOf, type Scheme } from "./config.ts";
import type { urlsOutside } from "./environments.ts";
import type { AgentSettings, Settings } from "./schema.ts";

/** One agent of the config, with its card read. */
export interface ReadAgent extends Omit<AgentSettings, "card" | "url">, Pick<ReadCard, "split"> {
  name: string;
  url: string;
  /** The agent's URL at the top level of the config, if an environment gives it another. */
  writtenUrl: string | undefined;
  card: Card;
}

/** What `cardseal dev` changes: the Worker's own origin and, for each agent, an origin that replaces its upstream. */
export interface Local {
  origin: string;
  upstreams?: Record<string, string> | undefined;
}

/** Works out, once at build, all that follows from the settings and the cards. */
export function resolve(
  settings: Settings,
  read: readonly ReadAgent[],
  outside: ReturnType<typeof urlsOutside>,
  local?: Local,
): Draft {
  const { keys, cache, paths, extensions, lint, tenants, unlistedTenants } = settings;
  // `cardseal dev` has no service bindings, so it fetches each provider at its address.
  const reached = <Entry extends object>(entry: Entry): Entry =>
    local ? { ...entry, service: undefined } : entry;
  const auth = Object.fromEntries(
    Object.entries(settings.auth).map(([name, entry]) => [name, reached(entry)]),
  );
  const admins = settings.admins.map(reached);
  const site = new URL(settings.url);
  const url = (local?.origin ?? site.origin) + basePath(site);
  const agents = read.map((agent) =>
    resolveAgent(
      agent,
      local ? (agent.name === DEFAULT_AGENT ? url : `${local.origin}/${agent.name}`) : agent.url,
      settings,
      local,
    ),
  );
  const profiles = Object.entries(settings.profiles).map(([name, { card: _, ...chosenBy }]) => [
    name,
    chosenBy,
  ]);
  const hosts = new Set<unknown>([settings, ...read].map((each) => new URL(each.url).host));
  const tokenSchemes = Object.keys(auth).filter((name) => "audience" in (auth[name] ?? {}));
  return {
    ...{ auth, admins, keys, cache, paths, extensions, lint, tenants, unlistedTenants },
    url,
    publicUrl: withoutSlash(site),
    local: local !== undefined,
    agents,
    foreignHosts: Object.fromEntries(
      outside.map(({ url, called }) => [new URL(url).host, called]).filter(([host]) => !hosts.has(host)),
    ),
    hasCatalog: settings.agents !== undefined,
    profiles: Object.fromEntries(profiles),
    tokenSchemes,
    subjectScheme: tokenSchemes.length === 1 ? tokenSchemes[0] : undefined,
  };
}

function resolveAgent(
  read: ReadAgent,
  url: string,
  settings: Settings,
  local: Local | undefined,
): ServedAgent {
  const { name } = read;
  const movedFrom = [...new Set([read.writtenUrl ?? url, read.url])].filter((each) => each !== url);
  const card = moveUrls(read.card, movedFrom, url);
  const overlays = Object.fromEntries(
    Object.entries(read.profiles).map(([profile, entry]) => [profile, entry.card]),
  );
  const schemes = schemesOf(card, read.split, settings.auth);

  const address = new URL(url);
  const base = basePath(address);
  const allOverlays = overlaysOf({ name, overlays }, settings).map(([, overlay]) => overlay);
  const endpoints = [card, ...allOverlays].flatMap((each) => endpointsOf(each, { url, movedFrom }));
  const pathsOf = (wanted: "rest" | "rpc"): string[] =>
    endpoints.filter(({ kind }) => kind === wanted).map(({ path }) => path);
  const elsewhere = endpoints.filter((endpoint) => !isUnder(endpoint.url, address));
  const overlaid = allOverlays.flatMap(
    ({ securitySchemes }) => (securitySchemes && readCard({ securitySchemes }).card) || [],
  );
  const declared = [card, ...overlaid].flatMap((each) =>
    Object.values(each.securitySchemes ?? {}).map(carrierOf),
  );
  const usual = ["authorization", "cookie"].map((header): Carrier => ({ in: "header", name: header }));

  return {
    name,
    url,
    movedFrom,
    jku: url + settings.paths.jwks,
    private: read.private,
    gated: read.private || read.calls === "authenticate",
    open: read.open,
    anonymous:
      !read.private && (card.securityRequirements ?? []).some(({ schemes = {} }) => isEmpty(schemes)),
    scopes: distinct([
      ...scopesIn(card),
      ...Object.values(settings.profiles).flatMap(({ scope }) => scope ?? []),
    ]),
    card,
    overlays,
    schemes,
    requirements: requirementsOf(card, schemes),
    carriers: distinct([...usual, ...declared]),
    routes: { base, rest: distinct([base, ...pathsOf("rest")]), rpc: distinct(pathsOf("rpc")) },
    mounts: distinct([
      { host: address.hostname, path: base },
      ...elsewhere.map(({ host, path }) => ({ host, path })),
    ]),
    upstream: upstreamOf(read, local),
  };
}

function upstreamOf(
  { name, upstream, url: publicUrl }: ReadAgent,
  local: Local | undefined,
): Upstream | undefined {
  const address = new URL(publicUrl);
  const { origin = "service", service, path = basePath(address) } = upstream ?? {};
  const fetched = own(local?.upstreams, name) ?? (origin.includes("/") ? origin : undefined);
  const inner = path.replace(/\/$/, "");
  if (fetched) return { via: "fetch", origin: new URL(fetched).origin, path: inner };
  // `cardseal dev` has no zone and no service bindings.
  return upstream && (!local || origin === "self")
    ? { via: origin as Upstream["via"], origin: address.origin, service, path: inner }
    : undefined;
}

/** The `auth` entries that check some scheme of this card. */
function schemesOf(card: Card, split: ReadCard["split"], auth: Settings["auth"]): Scheme[] {
  return Object.entries(auth).flatMap(([name, entry]) => {
    // An OAuth scheme with several flows was split into one scheme per flow. Its entry checks them all.
    const parts = split?.get(name)?.filter((part) => !Object.hasOwn(auth, part));
    const checks = (("audience" in entry && (entry.schemes ?? parts)) || [name]).filter((each) =>
      own(card.securitySchemes, each),
    );
    const first = own(card.securitySchemes, checks[0] ?? "");
    return first ? { name, auth: entry, checks, carrier: carrierOf(first) } : [];
  });
}

/** The scopes that a card's requirements ask for, and those that its flows declare. */
function scopesIn({ securityRequirements = [], securitySchemes = {}, skills }: Card): string[] {
  const requirements = [
    ...securityRequirements,
    ...skills.flatMap((skill) => skill.securityRequirements ?? []),
  ];
  const flows = Object.values(securitySchemes).flatMap((scheme) =>
    Object.values(scheme.oauth2SecurityScheme?.flows ?? {}),
  );
  return [
    ...requirements.flatMap((each) => Object.values(scopesByScheme(each)).flat()),
    ...flows.flatMap(({ scopes = {} }) => Object.keys(scopes)),
  ];
}

/** The card's requirements that the `auth` entries can check. If it states none, any one entry is enough. */
function requirementsOf(card: Card, schemes: readonly Scheme[]): AuthRequirement[] {
  const stated = (card.securityRequirements ?? []).filter((entry) => entry.schemes !== undefined);
  if (stated.length === 0) return schemes.map(({ name }) => [[name, []]]);
  return stated.flatMap((entry) => {
    const needs = Object.entries(scopesByScheme(entry)).map(([scheme, scopes]) => [
      schemes.find(({ checks }) => checks.includes(scheme))?.name,
      scopes,
    ]);
    return needs.every(([name]) => name !== undefined) ? [needs as AuthRequirement] : [];
  });
}
