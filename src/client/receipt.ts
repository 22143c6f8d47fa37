import { calculateJwkThumbprint, type JWK } from "jose";
import { isObject, sameJson } from "../base/json.ts";
import { MINUTE } from "../base/time.ts";
import type { AgentInterface } from "../card/types.ts";
import { baseOfKeys, parseUrl, WELL_KNOWN } from "../card/urls.ts";
import { VERIFIER_CACHE } from "../keys/ring.ts";
import { agentUrl, below } from "./agent-url.ts";
import { CardError } from "./errors.ts";
import { fetchKeyEntry } from "./key-history.ts";
import { interfacesOf } from "./negotiate.ts";
import type { ResolvedCard } from "./resolver.ts";
import type { Trust } from "./trust.ts";
import { checkAgent, type VerifiedCard, type VerifyOptions, verifyCard } from "./verify.ts";

const RECEIPT_FORMAT = 1;

/** A receipt is dated by its maker's clock, which may differ from ours and from the agent's. */
const CLOCK_SLACK = 5 * MINUTE;

/** Which card was fetched when, from where and under which key. It holds no credential. */
export interface Receipt {
  cardsealReceipt: typeof RECEIPT_FORMAT;
  url: string;
  fetchedAt: string;
  tenant?: string;
  key: JWK;
  trust: Trust;
  interface?: AgentInterface;
  /** The card as received. */
  card: string;
}

export function createReceipt(
  { url, verifiedAt, tenant, key, trust, text }: ResolvedCard,
  chosen?: AgentInterface,
): Receipt {
  return {
    cardsealReceipt: RECEIPT_FORMAT,
    url,
    fetchedAt: verifiedAt.toISOString(),
    ...(tenant !== undefined && { tenant }),
    key,
    trust,
    ...(chosen && { interface: chosen }),
    card: text,
  };
}

export interface CheckedReceipt extends VerifiedCard {
  /** The agent that the card's signature names, whose key history was asked. */
  url: string;
  /** Set if the agent has revoked the key. A thief of the key could have forged the receipt. */
  revoked: { at: string; reason: string | null } | undefined;
  /** False if only `jwks` vouches for the key, and the agent could not say whether it was revoked. */
  revocationChecked: boolean;
}

/**
 * Checks a receipt as of the time when it was made. The key in the receipt is not trusted by itself: the agent or
 * `jwks` must confirm it.
 */
export async function verifyReceipt(
  input: unknown,
  options: Omit<VerifyOptions, "url" | "tenant" | "now"> = {},
): Promise<CheckedReceipt> {
  const receipt = asReceipt(input);
  const { tenant, key } = receipt;
  const asOfThen = { ...options, tenant, now: new Date(receipt.fetchedAt) };
  const signed = await verifyCard(receipt.card, { ...asOfThen, jwks: options.jwks ?? { keys: [key] } }).catch(
    (error: CardError) => {
      if (options.jwks || error.code !== "unpinned_key") throw error;
      throw new CardError("unknown_key", "The receipt's key is not the one that signed its card.");
    },
  );

  // Anyone can edit the receipt's url, whereas the sub and the jku are signed.
  checkAgent(signed.agent, receipt.url);
  const claimed = agentUrl(receipt.url).base;
  const jku = parseUrl(signed.jku ?? "");
  const url = (jku ? baseOfKeys(jku, claimed) : claimed).href;
  // A kid is whatever the signer wrote, so a key is looked up by its thumbprint.
  const thumbprint = await calculateJwkThumbprint(signed.key);
  let isByHistory = !options.jwks;
  const entry = await fetchKeyEntry(url, thumbprint, options.fetch).catch((error: CardError) => {
    // Only cardseal publishes a history. Without one, the key must be pinned or still in the JWKS.
    if (!options.jwks && error.status !== 404 && error.code !== "malformed") throw error;
    isByHistory = false;
    return undefined;
  });
  if (isByHistory && entry?.kid !== signed.kid) {
    throw new CardError(
      "unknown_key",
      `The receipt's key is damaged, or is not one that ${url} has ever had.`,
    );
  }
  const verified =
    options.jwks || isByHistory ? signed : await verifyCard(receipt.card, { ...asOfThen, url });
  const offered = interfacesOf(verified.card);
  if (receipt.interface && !offered.some((each) => sameJson(each, receipt.interface))) {
    throw new CardError("altered", "The receipt names an interface that its card does not have.");
  }
  const time = verified.verifiedAt.getTime();
  const isAfterRetirement =
    entry?.until && !entry.revokedAt && time > Date.parse(entry.until) + VERIFIER_CACHE + CLOCK_SLACK;
  if (entry && (time < Date.parse(entry.from) - CLOCK_SLACK || isAfterRetirement)) {
    throw new CardError("altered", "The receipt is dated at a time when its key was not published.");
  }
  return {
    ...verified,
    ...(isByHistory && {
      trust: { by: "origin", jwksUrl: below(agentUrl(url).base, WELL_KNOWN.keyHistory).href },
    }),
    url,
    revoked: entry?.revokedAt ? { at: entry.revokedAt, reason: entry.reason } : undefined,
    revocationChecked: entry !== undefined || verified.trust.by === "origin",
  };
}

function asReceipt(input: unknown): Receipt {
  if (!isObject(input) || input.cardsealReceipt !== RECEIPT_FORMAT) {
    throw new CardError(
      "malformed",
      `This cardseal reads receipts whose cardsealReceipt is the number ${RECEIPT_FORMAT}.`,
    );
  }
  const { url, fetchedAt, key, card, tenant = "" } = input;
  const hasTexts = [url, card, tenant, fetchedAt].every((value) => typeof value === "string");
  if (!hasTexts || !isObject(key) || !(Date.parse(fetchedAt as string) <= Date.now() + CLOCK_SLACK)) {
    throw new CardError(
      "malformed",
      "The receipt is damaged: it needs url, key, card, and a fetchedAt in the past.",
    );
  }
  return input as unknown as Receipt;
}
