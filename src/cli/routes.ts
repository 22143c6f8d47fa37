import { CARD_CALLS } from "../card/calls.ts";
import type { Card } from "../card/types.ts";
import { CATALOG, isWorkersDev, TRUST_PATH, WELL_KNOWN } from "../card/urls.ts";
import type { Config } from "../config/config.ts";

/** An address that the Worker must answer, and the routes that lead it there. */
export interface NeededRoute {
  url: URL;
  patterns: string[];
}

interface Routed {
  url: string;
  paths: Config["paths"];
  hasCatalog: boolean;
  agents: { url: string; card: Card; upstream?: object | string | undefined; gated?: boolean }[];
}

/**
 * The routes that a site needs. In front of an agent the Worker takes the agent's whole URL, and beside one only its
 * own paths.
 */
export function neededRoutes({ url: site, paths, hasCatalog, agents }: Routed): NeededRoute[] {
  const bare = (url: string): string => url.replace(/^https?:\/\//, "");
  const inFront = agents
    .filter(({ upstream }) => upstream)
    .map(({ url }) => url)
    .sort();
  const need = (base: string, path: string, start = path): NeededRoute => {
    const url = new URL(base + path);
    const whole = inFront.find((each) => `${url.href}/`.startsWith(`${each}/`));
    if (whole === undefined) return { url, patterns: [bare(`${base}${start}*`)] };
    // `HOST/PATH/*` does not match `HOST/PATH` itself.
    return { url, patterns: [...(whole === url.origin ? [] : [whole]), `${whole}/*`].map(bare) };
  };
  const ofAgents = agents.flatMap(({ url, card, upstream, gated }) => {
    const interfaces = upstream ? card.supportedInterfaces.map((entry) => entry.url) : [];
    return [
      need(url, WELL_KNOWN.card, "/.well-known/agent-card"),
      ...[WELL_KNOWN.olderCard, paths.jwks, CARD_CALLS["1.0"].path].map((path) => need(url, path)),
      // A request that is not routed to the Worker would go round its gate.
      ...(gated && upstream ? [url, `${url}/`, ...interfaces] : []).flatMap((each) =>
        each.startsWith(`${new URL(url).origin}/`) ? need(each, "") : [],
      ),
      ...(hasCatalog ? [need(url, WELL_KNOWN.cardFromCard)] : []),
      ...interfaces
        .filter((each) => `${each}/`.startsWith(`${url}/`))
        .map((each) => need(url, each.slice(url.length))),
    ];
  });
  const ofSite = [`${paths.admin}/`, ...(hasCatalog ? Object.values(CATALOG) : [])].map((path) =>
    need(site, path),
  );
  // The route of a top-level agent's card covers this too.
  const trust = hasCatalog ? [need(site, TRUST_PATH)] : [];
  return [...ofAgents, ...ofSite, ...trust].filter(({ url }) => !isWorkersDev(url));
}

export function patternsOf(routes: readonly NeededRoute[]): string[] {
  return [...new Set(routes.flatMap(({ patterns }) => patterns))];
}
