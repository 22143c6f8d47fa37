import { LIMITS } from "../base/limits.ts";
import { holds, type Lease } from "../base/time.ts";
import { HTTP_BINDINGS } from "../card/calls.ts";
import type { AgentInterface } from "../card/types.ts";
import { agentUrl } from "./agent-url.ts";
import { BoundedMap } from "./bounded-map.ts";
import { cardCall, parseEnvelope, resultOf } from "./card-call.ts";
import type { CatalogEntry } from "./catalog.ts";
import { fetchCatalog } from "./catalog.ts";
import { discover } from "./discover.ts";
import { CardError } from "./errors.ts";
import { download, freshFor, requireOk } from "./http.ts";
import type { KeyCache } from "./key-sets.ts";
import { interfacesOf } from "./negotiate.ts";
import { type VerifiedCard, type VerifyOptions, verifyWithCache } from "./verify.ts";

export type ResolverOptions = Omit<VerifyOptions, "url" | "tenant" | "now">;

export interface ResolvedCard extends VerifiedCard {
  /** The agent's base URL. */
  url: string;
}

export interface ExtendedOptions {
  /** Your tenant id. Leave it out only for an agent that does not bind its extended cards. */
  tenant?: string | undefined;
  /** Your credentials. They are sent only to the origin that you asked for. */
  headers: Record<string, string>;
}

export interface Resolver {
  /** The verified public card. While it is fresh, this costs no request and no signature check. */
  resolve(url: string | URL): Promise<ResolvedCard>;
  /** The verified extended card. It is never kept, so it cannot reach another credential. */
  extended(url: string | URL, options: ExtendedOptions): Promise<ResolvedCard>;
  /**
   * The agents that a site's catalog lists. The catalog is not signed, so rely only on what `resolve` returns for each
   * `url`.
   */
  list(site: string | URL): Promise<CatalogEntry[]>;
}

interface Kept extends Lease {
  resolved: ResolvedCard;
  etag: string | null;
}

export function createResolver(options: ResolverOptions = {}): Resolver {
  const cards = new BoundedMap<string, Kept>(256);
  const keys: KeyCache = new BoundedMap(256);
  const limits = { limit: LIMITS.signedCardBytes, fetch: options.fetch };

  async function load(
    asked: string,
    kept: Kept | undefined,
    extra: Record<string, string>,
  ): Promise<ResolvedCard> {
    const { base } = agentUrl(asked);
    const askedAt = Date.now();
    const headers = { "a2a-version": "1.0", ...(kept?.etag && { "if-none-match": kept.etag }), ...extra };
    const { url, answer } = await discover(asked, { ...limits, init: { headers } });
    const unchanged = answer.status === 304 ? kept : undefined;
    if (!unchanged) requireOk(answer, url);
    cards.delete(asked);
    // Even an unchanged card is verified again, because its key may have been revoked.
    const received = unchanged?.resolved.text ?? answer.bytes;
    const verified = await verifyWithCache(received, { ...options, url: asked }, keys);
    const resolved = { ...verified, url: base.href };
    if (!/\bno-store\b/i.test(answer.headers.get("cache-control") ?? "")) {
      const expiry = verified.expiresAt?.getTime() ?? Number.POSITIVE_INFINITY;
      const until = Math.min(askedAt + freshFor(answer.headers), expiry);
      const etag = answer.headers.get("etag") ?? unchanged?.etag ?? null;
      cards.set(asked, { resolved, from: askedAt, until, etag });
    }
    return resolved;
  }

  async function resolve(url: string | URL): Promise<ResolvedCard> {
    const kept = cards.get(String(url));
    if (kept && holds(kept, Date.now())) return kept.resolved;
    try {
      return await load(String(url), kept, {});
    } catch (error) {
      // A cache on the way may still hold a card whose key has gone.
      if (!(error instanceof CardError) || (error.code !== "unknown_key" && error.code !== "expired"))
        throw error;
      return load(String(url), undefined, { "cache-control": "no-cache" });
    }
  }

  /**
   * A private agent has no public card that names its interfaces. Its well-known card is the caller's own extended
   * card.
   */
  async function callFor(
    asked: string | URL,
    headers: Record<string, string>,
  ): Promise<ReturnType<typeof cardCall>> {
    const { base, card: wellKnown } = agentUrl(asked);
    const open = await resolve(asked).catch((error: CardError) => {
      if (error.status !== 401 && error.code !== "wrong_audience") throw error;
    });
    if (!open) return { url: wellKnown, init: { headers: { ...headers, "a2a-version": "1.0" } } };
    const isHere = ({ url, protocolBinding }: AgentInterface): boolean =>
      HTTP_BINDINGS.includes(protocolBinding) && URL.canParse(url) && new URL(url).origin === base.origin;
    const entry = interfacesOf(open.card).find(isHere) ?? {
      url: base.href,
      protocolBinding: "HTTP+JSON",
      protocolVersion: "1.0",
    };
    return cardCall(entry, headers);
  }

  async function extended(asked: string | URL, { tenant, headers }: ExtendedOptions): Promise<ResolvedCard> {
    const { url, init } = await callFor(asked, headers);
    // An API key that travels in the query is given on the asked URL, and goes along with this call.
    url.search ||= new URL(asked).search;
    const answer = await download(url, { ...limits, init });
    requireOk(answer, url);
    const received = init.body ? resultOf(parseEnvelope(answer.bytes)) : answer.bytes;
    return {
      ...(await verifyWithCache(received, { ...options, url: asked, tenant }, keys)),
      url: agentUrl(asked).base.href,
    };
  }

  return { resolve, extended, list: (site) => fetchCatalog(site, options.fetch) };
}
