import { asText } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { CARD_MEDIA_TYPE } from "../card/catalog.ts";
import { CATALOG, isPrivateHost, parseUrl } from "../card/urls.ts";
import { agentUrl, below } from "./agent-url.ts";
import { CardError } from "./errors.ts";
import type { Fetch } from "./http.ts";
import { download, requireOk, shown } from "./http.ts";
import { objects } from "./negotiate.ts";
import { decodeObject } from "./parse.ts";

/** One agent, as the catalog describes it. */
export interface CatalogEntry {
  identifier: string;
  name: string;
  description: string;
  /** The URL of the agent's card. */
  url: string;
}

/**
 * Fetches a site's catalog. It leaves out entries that are no agent's card, and those that would lead a client into
 * its own network.
 */
export async function fetchCatalog(site: string | URL, fetch: Fetch | undefined): Promise<CatalogEntry[]> {
  const url = below(agentUrl(site).base, CATALOG.ai);
  const answer = await download(url, { limit: LIMITS.configFileBytes, fetch });
  requireOk(answer, url);
  const { entries } = decodeObject(answer.bytes, shown(url));
  if (!Array.isArray(entries))
    throw new CardError("malformed", `${shown(url)} is not a catalog: it has no entries.`);
  return objects(entries).flatMap((entry) => {
    const card = parseUrl(asText(entry.url));
    const isSafe =
      card && (card.origin === url.origin || (card.protocol === "https:" && !isPrivateHost(card)));
    if (!isSafe || entry.type !== CARD_MEDIA_TYPE) return [];
    const { identifier, displayName, description } = entry;
    return {
      identifier: asText(identifier),
      name: asText(displayName),
      description: asText(description),
      url: card.href,
    };
  });
}
