import { WELL_KNOWN } from "../card/urls.ts";
import { secureUrl } from "./http.ts";

export interface AgentUrl {
  /** The agent's URL, with a slash at its end. A `jku` must lie under it. */
  base: URL;
  card: URL;
}

/** Takes an agent's base URL, or the URL of its card or page. */
export function agentUrl(asked: string | URL): AgentUrl {
  const url = secureUrl(asked);
  const isCard = url.pathname.endsWith(".json");
  const path = url.pathname.replace(/(\/\.well-known)?\/[^/]*\.(json|html)$|\/extendedAgentCard$|\/+$/, "");
  const base = new URL(`${url.origin}${path}/`);
  return { base, card: isCard ? url : below(base, WELL_KNOWN.card) };
}

export function below(base: URL, path: string): URL {
  return new URL(base.origin + base.pathname.replace(/\/$/, "") + path);
}
