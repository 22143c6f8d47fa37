import { distinct, own } from "../base/json.ts";
import { moveUrls } from "../card/move-urls.ts";
import { type ReadCard, readCard } from "../card/read/read.ts";
import { type Card, scopesByScheme } from "../card/types.ts";
import { basePath, isUnder, withoutSlash } from "../card/urls.ts";
import { endpointsOf } from "../tenants/interfaces.ts";
import type { AuthRequirement } from "../tenants/site.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import type { ServedAgent, Upstream } from "./config.ts";
import { type Carrier, carrierOf, type Draft, overlaysOf, type Scheme } from "./config.ts";
import type { urlsOutside } from "./environments.ts";
import type { AgentSettings, Settings } from "./schema.ts";

/** One agent of the config, with its card read. */
export interface ReadAgent extends Omit<AgentSettings, "card" | "url">, Pick<ReadCard, "split"> {
  name: string;
  url: string;
  /** Its URL in the config itself, if an environment gives it another. */
  writtenUrl: string | undefined;
  card: Card;
}

/** Works out, once at build, all that follows from the settings and the cards. `local` is the origin of `cardseal dev`. */
export function resolve(
  settings: Settings,
  read: readonly ReadAgent[],
  outside: ReturnType<typeof urlsOutside>,
  local?: string,
): Draft {
  const { auth, admins, keys, cache, paths, extensions, lint, tenants, unlistedTenants } = settings;
  const site = new URL(settings.url);
  const url = (local ?? site.origin) + basePath(site);
  const agents = read.map((agent) =>
    resolveAgent(
      agent,
      local ? (agent.name === DEFAULT_AGENT ? url : `${local}/${agent.name}`) : agent.url,
      settings,
    ),
  );
  const profiles = Object.entries(settings.profiles).map(([name, { card: _, ...chosenBy }]) => [
    name,
    chosenBy,
  ]);
  const hosts = new Set<unknown>([settings, ...read].map((each) => new URL(each.url).host));
  const tokenSchemes = Object.keys(auth).filter((name) => "audience" in (auth[name] ?? {}));
  const scopes = [
    ...agents.flatMap(({ requirements }) => requirements.flat()).flatMap(([, needed]) => needed),
    ...Object.values(settings.profiles).flatMap(({ scope }) => scope ?? []),
  ];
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
    scopes: [...new Set(scopes)],
  };
}

function resolveAgent(read: ReadAgent, url: string, settings: Settings): ServedAgent {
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
    upstream: upstreamOf(read, url),
  };
}

function upstreamOf({ upstream, url: publicUrl }: ReadAgent, url: string): Upstream | undefined {
  // `route` forwards to the origin of a Cloudflare zone, and a local server is in no zone.
  if (!upstream || (upstream.origin === "route" && url !== publicUrl)) return undefined;
  return {
    origin: upstream.origin === "route" ? "route" : new URL(upstream.origin).origin,
    path: upstream.path?.replace(/\/$/, "") ?? basePath(new URL(publicUrl)),
  };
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
