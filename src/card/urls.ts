import type { Path } from "../base/json.ts";
import { HTTP_BINDINGS } from "./calls.ts";
import type { Card } from "./types.ts";

export interface CardUrl {
  path: Path;
  text: string;
  /** Undefined if the text is not an absolute URL. */
  url: URL | undefined;
  /** Clients send requests or credentials to an endpoint or an auth URL; a link is for people. */
  role: "endpoint" | "auth" | "link";
  /** Set for an endpoint of a custom or gRPC binding, whose URL need not be http. */
  anyScheme?: boolean;
}

export function parseUrl(text: string): URL | undefined {
  // The URL parser forgives spaces and placeholders that other clients do not.
  if (/[\s{}<>\\]/.test(text) || !/^[a-z][a-z\d+.-]*:\/\/[^/]/i.test(text)) return undefined;
  return URL.parse(text) ?? undefined;
}

/** Every URL that a card gives outside free text and params. */
export function urlsOf(card: Card): CardUrl[] {
  const found: CardUrl[] = [];
  const add = (path: Path, text: string | undefined, role: CardUrl["role"]): void => {
    if (text) found.push({ path, text, role, url: parseUrl(text) });
  };
  for (const [i, { url, protocolBinding }] of card.supportedInterfaces.entries()) {
    const isGrpcTarget = protocolBinding === "GRPC" && /^[^/]+:\d+$/.test(url);
    const anyScheme = !HTTP_BINDINGS.includes(protocolBinding);
    const parsed = parseUrl(isGrpcTarget ? `https://${url}` : url);
    const path = ["supportedInterfaces", i, "url"];
    if (url) found.push({ path, text: url, url: parsed, role: "endpoint", anyScheme });
  }
  add(["provider", "url"], card.provider?.url, "link");
  add(["documentationUrl"], card.documentationUrl, "link");
  if (!card.iconUrl?.startsWith("data:image/")) add(["iconUrl"], card.iconUrl, "link");
  for (const [name, scheme] of Object.entries(card.securitySchemes ?? {})) {
    const openId = ["securitySchemes", name, "openIdConnectSecurityScheme"];
    const oauth = ["securitySchemes", name, "oauth2SecurityScheme"];
    add([...openId, "openIdConnectUrl"], scheme.openIdConnectSecurityScheme?.openIdConnectUrl, "auth");
    add([...oauth, "oauth2MetadataUrl"], scheme.oauth2SecurityScheme?.oauth2MetadataUrl, "auth");
    for (const [kind, flow] of Object.entries(scheme.oauth2SecurityScheme?.flows ?? {})) {
      for (const key of ["authorizationUrl", "deviceAuthorizationUrl", "tokenUrl", "refreshUrl"] as const) {
        add([...oauth, "flows", kind, key], flow[key], "auth");
      }
    }
  }
  return found;
}

export function isLoopback(url: URL): boolean {
  return /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost\.?)$/.test(url.hostname);
}

export function isWorkersDev(url: URL): boolean {
  return url.hostname.endsWith(".workers.dev");
}

/** The URL parser has already put IP addresses, however they were written, into their usual form. */
export function isPrivateHost(url: URL): boolean {
  const host = url.hostname.replace(/\.$/, "");
  if (host.startsWith("[")) return /^\[(::1?\]|f[cd]..:|fe[89ab].:|::ffff:)/.test(host);
  if (/^[\d.]+$/.test(host)) {
    return /^(0|10|127|169\.254|192\.168|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\./.test(
      host,
    );
  }
  return (
    !host.includes(".") ||
    /\.(localhost|localdomain|local|internal|intranet|lan|corp|home\.arpa|svc)$/.test(host)
  );
}

/** The path of an agent's or a site's URL, without a slash at its end. */
export function basePath(url: URL): string {
  return url.pathname.replace(/\/+$/, "");
}

/** An agent's or a site's URL without a slash at its end, which is how it is signed and compared. */
export function withoutSlash(url: URL): string {
  return url.origin + basePath(url);
}

/** Whether `url` is `base` or lies below it, by whole segments. */
export function isUnder(url: URL, base: URL): boolean {
  const prefix = `${basePath(base)}/`;
  // Some servers decode an escaped slash or strip `;…` before they resolve `..`.
  const climbs = /%2f|%5c|%25|;/i.test(url.pathname.slice(prefix.length));
  return url.origin === base.origin && `${url.pathname}/`.startsWith(prefix) && !climbs;
}

/** The paths under an agent's base URL that cardseal and its clients agree on. */
export const WELL_KNOWN = {
  card: "/.well-known/agent-card.json",
  olderCard: "/.well-known/agent.json",
  /** What the JS SDK asks for when it is given the card's own URL, as the catalog has it. */
  cardFromCard: "/.well-known/.well-known/agent-card.json",
  jwks: "/.well-known/jwks.json",
  keyHistory: "/.well-known/agent-card-keys.json",
  page: "/.well-known/agent-card.html",
} as const;

/** Where the metadata of The Update Framework is, under the site's URL and each agent's. */
export const TRUST_PATH = "/.well-known/agent-card-trust/";

/** Where a site lists its agents, under its own URL: for AI Catalog, for Agentic Resource Discovery, and for people. */
export const CATALOG = {
  ai: "/.well-known/ai-catalog.json",
  ard: "/.well-known/ard.json",
  page: "/.well-known/agents.html",
} as const;

/**
 * The base URL of the agent that publishes its keys at `jku`, with a slash at its end. A `jku` outside
 * /.well-known/ does not show the base. Then it is `likely` if `jku` lies under that, and else the host's root.
 */
export function baseOfKeys(jku: URL, likely: URL): URL {
  const wellKnown = jku.pathname.lastIndexOf("/.well-known/");
  const path =
    wellKnown >= 0 ? jku.pathname.slice(0, wellKnown) : isUnder(jku, likely) ? likely.pathname : "";
  return new URL(`${jku.origin}${path.replace(/\/+$/, "")}/`);
}

/** The defaults for the config's `paths`. */
export const DEFAULT_PATHS = { jwks: WELL_KNOWN.jwks, admin: "/_admin" };
