import type { Card } from "./types.ts";
import { WELL_KNOWN } from "./urls.ts";

export const CARD_MEDIA_TYPE = "application/a2a-agent-card+json";

/** What to call a site: the organization that its agents' cards name, if they agree, and otherwise its host. */
export function siteTitle(hostname: string, agents: readonly { card: Card }[]): string {
  const [provider, another] = new Set(agents.flatMap(({ card }) => card.provider?.organization ?? []));
  return (!another && provider) || hostname;
}

/** One document that meets both drafts: AI Catalog 0.9 and Agentic Resource Discovery (ARD) 0.91. */
export function catalogOf(
  hostname: string,
  agents: readonly { name: string; url: string; card: Card }[],
): object {
  return {
    specVersion: "0.9",
    host: { displayName: siteTitle(hostname, agents) },
    entries: agents.map(({ name, url, card }) => ({
      identifier: `urn:air:${hostname}:agent:${name}`,
      displayName: card.name,
      description: card.description,
      type: CARD_MEDIA_TYPE,
      url: url + WELL_KNOWN.card,
      representativeQueries: queriesOf(card),
    })),
  };
}

/**
 * The examples for a catalog entry. ARD wants two to five, or none. Each skill's first example comes before any
 * skill's second.
 */
function queriesOf({ skills }: Card): string[] | undefined {
  const examples = [0, 1, 2, 3, 4].flatMap((i) => skills.flatMap(({ examples }) => examples?.[i] ?? []));
  const queries = [...new Set(examples)].slice(0, 5);
  return queries.length > 1 ? queries : undefined;
}
