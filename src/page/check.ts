import type { Card } from "../card/types.ts";
import type { CardError } from "../client/errors.ts";
import type { Jwks } from "../client/key-sets.ts";
import type { ReceivedCard } from "../client/received.ts";
import { type VerifiedCard, verifyCard } from "../client/verify.ts";
import type { Fetched } from "./fetching.ts";

/** What the browser has found out about the card. `card` is set if the page may draw it. */
export type Check =
  | { state: "verified"; card: Card; signers: VerifiedCard[]; expiresAt: Date | undefined }
  | { state: "other-host"; card: Card }
  | { state: "no-keys"; card: Card; failure: string }
  | { state: "no-card"; card?: undefined; failure: string }
  | { state: "refused"; card?: undefined; error: CardError };

/** Tells a check that failed from one that could not be made. `url` is the agent's. */
export async function check(
  url: string,
  received: Fetched<ReceivedCard>,
  keys: Fetched<Jwks>,
): Promise<Check> {
  if (!received.value) return { state: "no-card", failure: received.failure };
  const { text, content } = received.value;
  // Another host's keys say nothing about the agent, and the CSP keeps the page from fetching the right ones.
  if (new URL(url).origin !== location.origin) return { state: "other-host", card: content as Card };
  if (!keys.value) return { state: "no-keys", card: content as Card, failure: keys.failure };

  const verifyWith = (jwks: Jwks): Promise<VerifiedCard> => verifyCard(text, { url, jwks: async () => jwks });
  try {
    const { card, expiresAt } = await verifyWith(keys.value);
    // The verifier stops at the first good signature, so each key is also tried alone.
    const each = keys.value.keys.map((key) => verifyWith({ keys: [key] }).catch(() => []));
    return { state: "verified", card: card as Card, signers: (await Promise.all(each)).flat(), expiresAt };
  } catch (error) {
    return { state: "refused", error: error as CardError };
  }
}
