import type { JWK } from "jose";
import { quote } from "../base/json.ts";
import { isUnder, WELL_KNOWN } from "../card/urls.ts";
import { agentUrl, below } from "./agent-url.ts";
import { CardError } from "./errors.ts";
import { type Fetch, secureUrl, shown } from "./http.ts";
import { asJwks, type Jwks, type KeySets } from "./key-sets.ts";

/**
 * Returns the keys to trust now, and fetches them again if `kid` is not among them. `followRoot` in cardseal/trust
 * makes one.
 */
export type KeySource = (kid: string) => Promise<Jwks>;

export interface TrustOptions {
  /** The agent's address as you asked for it. Keys are trusted only from below it. */
  url?: string | URL | undefined;
  /**
   * Keys that you have pinned. With `url`, a key must also still be in the agent's own JWKS.
   * Given as a URL or a function, that key set alone is trusted.
   */
  jwks?: Jwks | KeySource | string | URL | undefined;
  fetch?: Fetch | undefined;
}

/** Why a key is trusted. */
export type Trust =
  | { by: "origin" | "pin-and-origin" | "jwks-url"; jwksUrl: string }
  | { by: "pin" | "root"; jwksUrl?: undefined };

export interface TrustedKey {
  key: JWK;
  trust: Trust;
}

const MATERIAL = ["kty", "crv", "x", "y", "n", "e"] as const;

/**
 * Finds the key for a signature. The verifier chooses whom to trust, and not the card: `jku` only picks among the
 * places that the verifier allows.
 */
export async function trustedKey(
  kid: string,
  jku: string | undefined,
  options: TrustOptions,
  sets: KeySets,
): Promise<TrustedKey> {
  const { url, jwks, fetch } = options;
  if (typeof jwks === "function")
    return { key: pick(await jwks(kid), kid, "the keys that your root vouches for"), trust: { by: "root" } };
  if (typeof jwks === "string" || jwks instanceof URL) {
    const from = secureUrl(jwks);
    const key = pick(await sets.withKey(from, kid, { fetch }), kid, shown(from));
    return { key, trust: { by: "jwks-url", jwksUrl: shown(from) } };
  }
  const pinned = jwks && asJwks(jwks, "The pinned key set").keys.find((key) => key.kid === kid);
  if (jwks && !pinned)
    throw new CardError(
      "unpinned_key",
      `The card is signed by ${quote(kid)}, which is not among the pinned keys.`,
    );
  if (url === undefined) {
    if (pinned) return { key: pinned, trust: { by: "pin" } };
    throw new CardError("no_trust", "Say whom to trust: give the agent's url, or its keys as jwks.");
  }

  const { base, card } = agentUrl(url);
  const named = jku !== undefined && URL.canParse(jku) ? new URL(jku) : undefined;
  if (jku !== undefined && !(named && isUnder(named, base) && !named.search && !named.username)) {
    const message = `The card's keys are at ${quote(jku)}, which is not under ${base.href}. Ask for the agent at the URL that its keys are under or, if you trust them, name them as jwks.`;
    throw new CardError("untrusted_jku", message);
  }
  // The agent's users may be able to put files outside /.well-known/. So keys there count only if the agent's live card
  // names them too.
  const isElsewhere = named && !isUnder(named, below(base, "/.well-known"));
  if (jku && isElsewhere && !(await sets.isNamedBy(card, jku, { fetch }))) {
    const message = `The card's keys are at ${quote(jku)}, which is outside /.well-known/, and the card at ${shown(card)} does not use them. If you trust them, name them as jwks.`;
    throw new CardError("untrusted_jku", message);
  }
  const from = named ?? below(base, WELL_KNOWN.jwks);
  const published = await sets.withKey(from, kid, { fetch, mayFollow: (to) => isUnder(to, base) });
  const key = pick(published, kid, from.href);
  if (pinned && MATERIAL.some((member) => pinned[member] !== key[member])) {
    throw new CardError("unpinned_key", `The agent's key ${quote(kid)} is not the pinned key of that name.`);
  }
  return { key, trust: { by: pinned ? "pin-and-origin" : "origin", jwksUrl: from.href } };
}

function pick({ keys }: Jwks, kid: string, where: string): JWK {
  const key = keys.find((candidate) => candidate.kid === kid);
  if (key) return key;
  throw new CardError(
    "unknown_key",
    `The key ${quote(kid)} is not in ${where}. It may have been revoked or retired.`,
  );
}
