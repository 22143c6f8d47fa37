import type { Json } from "../base/json.ts";
import { asText, isObject } from "../base/json.ts";
import { moveUrls } from "../card/move-urls.ts";
import type { Card } from "../card/types.ts";
import { isPrivateHost, parseUrl } from "../card/urls.ts";

/**
 * Moves the URLs in a card that an agent served to the agent's public `url`. It moves those under the upstream, under
 * `from`, and under any private host that the card's interfaces name.
 */
export function withPublicUrls(
  card: Card,
  url: string,
  upstream: Json | undefined,
  from: URL | undefined,
): Card {
  const { origin, path } = isObject(upstream) ? upstream : { origin: upstream, path: undefined };
  const own = card.supportedInterfaces.flatMap((entry) => parseUrl(entry.url) ?? []).filter(isPrivateHost);
  const origins = [from, parseUrl(asText(origin)), ...own].flatMap((each) => each?.origin ?? []);
  // Through an upstream that has no path, paths are unchanged.
  const inner = typeof path === "string" ? path : upstream || !from ? new URL(url).pathname : from.pathname;
  return moveUrls(
    card,
    origins.map((each) => each + inner),
    url,
  );
}
