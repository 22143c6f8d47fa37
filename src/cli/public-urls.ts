import type { Json } from "../base/json.ts";
import { asText, distinct, isObject } from "../base/json.ts";
import { moveUrls } from "../card/move-urls.ts";
import type { Card } from "../card/types.ts";
import { isPrivateHost, parseUrl } from "../card/urls.ts";

/** The origins of a card's interfaces that customers cannot reach, such as localhost. */
export function privateOrigins({ supportedInterfaces }: Card): string[] {
  const urls = supportedInterfaces.flatMap((entry) => parseUrl(entry.url) ?? []);
  return distinct(urls.filter(isPrivateHost).map(({ origin }) => origin));
}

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
  const named = [from, parseUrl(asText(origin))].flatMap((each) => each?.origin ?? []);
  const origins = [...named, ...privateOrigins(card)];
  // Through an upstream that has no path, paths are unchanged.
  const inner = typeof path === "string" ? path : upstream || !from ? new URL(url).pathname : from.pathname;
  return moveUrls(
    card,
    origins.map((each) => each + inner),
    url,
  );
}
