import { calculateJwkThumbprint, type JWK } from "jose";
import type { KeyHistoryEntry } from "../api/publication.ts";
import { isObject, quote, sameJson } from "../card/json.ts";
import { LIMITS } from "../card/limits.ts";
import type { AgentInterface } from "../card/types.ts";
import { WELL_KNOWN } from "../card/urls.ts";
import { MINUTE } from "../signing/time.ts";
import { agentUrl, below } from "./agent-url.ts";
import { CardError } from "./errors.ts";
import { download, type Fetch, requireOk } from "./http.ts";
import { interfacesOf } from "./negotiate.ts";
import { decodeText, parseObject } from "./parse.ts";
import type { ResolvedCard } from "./resolver.ts";
import type { Trust } from "./trust.ts";
import { type VerifiedCard, type VerifyOptions, verifyCard } from "./verify.ts";

export const RECEIPT_FORMAT = 1;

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
  url: string;
  /** Set if the agent has revoked the key. A thief of the key could have forged the receipt. */
  revoked: { at: string; reason: string | null } | undefined;
  /** False if only `jwks` vouches for the key, and the agent could not say whether it was revoked. */
  revocationChecked: boolean;
}

/** Checks a receipt as of its own time. The receipt's word for its key counts for nothing: the agent or `jwks` must confirm it. */
export async function verifyReceipt(
  input: unknown,
  options: Omit<VerifyOptions, "url" | "tenant" | "now"> = {},
): Promise<CheckedReceipt> {
  const receipt = asReceipt(input);
  const { url, tenant, key } = receipt;
  const asOfThen = { ...options, tenant, now: new Date(receipt.fetchedAt) };
  const history = await fetchKeyHistory(url, options.fetch).catch((error: CardError) => {
    // Only cardseal publishes a history. Without one, the key must be pinned or still in the JWKS.
    if (options.jwks || error.status === 404 || error.code === "malformed") return undefined;
    throw error;
  });
  const thumbprint = await calculateJwkThumbprint(key).catch(() => undefined);
  const entry = history?.find(({ kid }) => kid === thumbprint);
  if (history && !entry && !options.jwks) {
    throw new CardError("unknown_key", `${url} has never had the key ${quote(String(key.kid))}.`);
  }
  const trust = options.jwks ? {} : entry ? { jwks: { keys: [key] } } : { url };
  const verified = await verifyCard(receipt.card, { ...asOfThen, ...trust });
  if (
    receipt.interface &&
    !interfacesOf(verified.card).some((offered) => sameJson(offered, receipt.interface))
  ) {
    throw new CardError("altered", "The receipt names an interface that its card does not have.");
  }
  if (entry && Date.parse(receipt.fetchedAt) < Date.parse(entry.from) - CLOCK_SLACK) {
    throw new CardError("altered", "The receipt is dated before its key existed.");
  }
  const known = history?.find(({ kid }) => kid === verified.kid);
  return {
    ...verified,
    ...(entry &&
      !options.jwks && {
        trust: { by: "origin", jwksUrl: below(agentUrl(url).base, WELL_KNOWN.keyHistory).href },
      }),
    url,
    revoked: known?.revokedAt ? { at: known.revokedAt, reason: known.reason } : undefined,
    revocationChecked: known !== undefined || verified.trust.by === "origin",
  };
}

export async function fetchKeyHistory(agent: string | URL, fetch?: Fetch): Promise<KeyHistoryEntry[]> {
  const url = below(agentUrl(agent).base, WELL_KNOWN.keyHistory);
  const answer = await download(url, { limit: LIMITS.configFileBytes, fetch });
  requireOk(answer, url);
  const { history } = parseObject(decodeText(answer.bytes, url.href), url.href);
  if (!Array.isArray(history) || !history.every(isObject))
    throw new CardError("malformed", `${url.href} is not a key history.`);
  return history as unknown as KeyHistoryEntry[];
}

function asReceipt(input: unknown): Receipt {
  if (!isObject(input) || input.cardsealReceipt !== RECEIPT_FORMAT) {
    throw new CardError(
      "malformed",
      `This is not a receipt of format ${RECEIPT_FORMAT}. A later format needs a later cardseal.`,
    );
  }
  const { url, fetchedAt, key, card, tenant = "" } = input;
  if (
    [url, card, tenant, fetchedAt].some((value) => typeof value !== "string") ||
    !isObject(key) ||
    !(Date.parse(fetchedAt as string) <= Date.now() + CLOCK_SLACK)
  ) {
    throw new CardError(
      "malformed",
      "The receipt is damaged: it needs url, key, card, and a fetchedAt in the past.",
    );
  }
  return input as unknown as Receipt;
}
