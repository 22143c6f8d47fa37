import { errors, flattenedVerify, type JWK, type ProtectedHeaderParameters } from "jose";
import { sha256Base64url, toBase64url } from "#encoding";
import { type Bytes, utf8 } from "../base/bytes.ts";
import { asText, formatPath, type JsonObject, type Path, quote } from "../base/json.ts";
import { iso, SECOND } from "../base/time.ts";
import { CALLER } from "../card/calls.ts";
import { withoutSlash } from "../card/urls.ts";
import { DIALECTS, type Dialect, payloadOf } from "../signing/dialects.ts";
import { ASYMMETRIC, CARD_DIGEST } from "../signing/jws.ts";
import { agentUrl } from "./agent-url.ts";
import { coverageOf } from "./coverage.ts";
import { CardError, type CardErrorCode } from "./errors.ts";
import { type KeyCache, KeySets } from "./key-sets.ts";
import { type CardInput, ReceivedCard, readHeader, type Signature } from "./received.ts";
import { type Trust, type TrustOptions, trustedKey } from "./trust.ts";

export interface VerifyOptions extends TrustOptions {
  /** The tenant whose extended card this must be. Without it, only a public card passes. */
  tenant?: string | undefined;
  /** Accept a card although its signature leaves out security or interface fields. They are dropped. */
  allowPartial?: boolean | undefined;
  /** Default: the asymmetric algorithms of RFC 7518 and RFC 8037. A symmetric one never passes. */
  algorithms?: readonly string[] | undefined;
  /** Verify as of this time. */
  now?: Date | undefined;
}

export interface VerifiedCard {
  /** What the signature covers, in the generation that it was sent in, without `signatures`. */
  card: JsonObject;
  /** The card as received. */
  text: string;
  kid: string;
  alg: string;
  key: JWK;
  /** Where the signature says that its key is published. */
  jku: string | undefined;
  /** The URL of the agent whose card the signature says that it is. */
  agent: string | undefined;
  trust: Trust;
  /** Undefined if the signature never expires. */
  expiresAt: Date | undefined;
  tenant: string | undefined;
  dialect: Dialect;
  /** The fields that the signature leaves out. `card` lacks them, except for requirements without scopes. */
  uncovered: Path[];
  verifiedAt: Date;
}

/**
 * When every signature fails, the error of the one that got furthest is thrown. A code that is not listed,
 * such as a failed fetch of the keys, outranks them all, because that signature might have passed.
 */
const BY_PROGRESS: readonly CardErrorCode[] = [
  "malformed",
  "algorithm",
  "unpinned_key",
  "untrusted_jku",
  "unknown_key",
  "bad_signature",
  "schemes_unsigned",
  "altered",
  "wrong_agent",
  "expired",
  "wrong_audience",
  "partly_signed",
];

/** Verifies a card as it was received. Give it the raw bytes: an SDK's parsed card has lost fields. */
export function verifyCard(card: CardInput, options: VerifyOptions): Promise<VerifiedCard> {
  return verifyWithCache(card, options, undefined);
}

export async function verifyWithCache(
  card: CardInput,
  options: VerifyOptions,
  cache: KeyCache | undefined,
): Promise<VerifiedCard> {
  const received = new ReceivedCard(card);
  const sets = new KeySets(cache);
  const rank = ({ code }: CardError): number =>
    BY_PROGRESS.includes(code) ? BY_PROGRESS.indexOf(code) : BY_PROGRESS.length;
  let failure: CardError | undefined;
  for (const signature of received.signatures) {
    try {
      return await verifyOne(received, signature, options, sets);
    } catch (error) {
      if (!(error instanceof CardError)) throw error;
      if (!failure || rank(error) > rank(failure)) failure = error;
    }
  }
  throw failure ?? new CardError("unsigned", "The card has no signature.");
}

async function verifyOne(
  received: ReceivedCard,
  signature: Signature,
  options: VerifyOptions,
  sets: KeySets,
): Promise<VerifiedCard> {
  const header = readHeader(signature);
  const { alg, kid } = header;
  if (!ASYMMETRIC.includes(alg) || !(options.algorithms ?? ASYMMETRIC).includes(alg)) {
    throw new CardError("algorithm", `The algorithm ${quote(alg)} is not allowed.`);
  }
  if (header.typ === CALLER.type)
    throw new CardError("malformed", "This is a caller's token, and not a card's signature.");
  const { key, trust } = await trustedKey(kid, header.jku, options, sets);

  // If the header has the card's digest, the signature covers every field, even where its payload leaves some out.
  const isWhole = header[CARD_DIGEST] !== undefined;
  const dialect = await findDialect(received, header[CARD_DIGEST], (payload) =>
    isSignatureOf(payload, signature, key),
  );
  const verifiedAt = options.now ?? new Date();
  const agent = checkAgent(header.sub, options.url);
  const expiresAt = checkClaims(header, options.tenant, verifiedAt);
  const { covered, uncovered, critical } =
    isWhole || dialect === "exact"
      ? { covered: received.content, uncovered: [], critical: [] }
      : coverageOf(received.content, dialect);
  if (critical.length > 0 && !options.allowPartial) {
    const message = `The card is only partly signed: anyone could have changed ${critical.slice(0, 10).map(formatPath).join(", ")}.`;
    throw new CardError("partly_signed", message, { uncovered });
  }
  return {
    card: covered,
    text: received.text,
    kid,
    alg,
    key,
    jku: header.jku,
    agent,
    trust,
    expiresAt,
    tenant: options.tenant,
    dialect,
    uncovered,
    verifiedAt,
  };
}

export async function isSignatureOf(payload: Bytes, signature: Signature, key: JWK): Promise<boolean> {
  try {
    await flattenedVerify({ ...signature, payload: toBase64url(payload) }, key, { algorithms: ASYMMETRIC });
    return true;
  } catch (cause) {
    if (cause instanceof errors.JWSSignatureVerificationFailed || cause instanceof errors.JWSInvalid)
      return false;
    throw new CardError(
      "malformed",
      `The key ${JSON.stringify(key.kid)} cannot check this signature: ${(cause as Error).message}`,
      { cause },
    );
  }
}

async function findDialect(
  received: ReceivedCard,
  digest: unknown,
  signs: (payload: Bytes) => Promise<boolean>,
): Promise<Dialect> {
  if (digest !== undefined && digest !== (await sha256Base64url(received.payload("exact")))) {
    throw new CardError(
      "altered",
      "The card is not the one that was signed: something was changed, added or removed.",
    );
  }
  for (const dialect of DIALECTS) if (await signs(received.payload(dialect))) return dialect;
  const { securitySchemes, ...rest } = received.content;
  if (securitySchemes && (await signs(utf8(payloadOf(rest, "pruned"))))) {
    const message =
      "The signature leaves out securitySchemes, so anyone could swap a tokenUrl. The JS SDK signs like this when it is handed a parsed card; the agent must sign the plain JSON.";
    throw new CardError("schemes_unsigned", message);
  }
  throw new CardError("bad_signature", "The signature does not match the card in any dialect.");
}

/**
 * Checks that the signature names the agent that was asked for. The agents of one site share their keys, so only `sub`
 * tells their cards apart. Other signers may put a name there that is no URL.
 */
export function checkAgent(sub: unknown, asked: string | URL | undefined): string | undefined {
  const url = /^https?:/i.test(asText(sub)) ? URL.parse(asText(sub)) : null;
  const signed = url && withoutSlash(url);
  const expected = asked && withoutSlash(agentUrl(asked).base);
  if (!signed || !expected || signed === expected) return signed ?? undefined;
  throw new CardError(
    "wrong_agent",
    `This is the card of the agent at ${quote(signed)}, and not of ${expected}.`,
  );
}

function checkClaims(
  { exp, aud }: ProtectedHeaderParameters,
  tenant: string | undefined,
  now: Date,
): Date | undefined {
  const expiresAt = typeof exp === "number" ? new Date(exp * SECOND) : undefined;
  if (expiresAt && !(now < expiresAt))
    throw new CardError("expired", `The signature expired at ${iso(expiresAt.getTime())}.`);
  if (aud !== tenant) {
    const is =
      aud === undefined
        ? "a public card"
        : `the card of the tenant ${quote(asText(aud) || JSON.stringify(aud))}`;
    const expected =
      tenant === undefined
        ? "a public card was expected. If that tenant is you, pass it as tenant, or as --tenant to a command"
        : `that of ${quote(tenant)} was expected`;
    throw new CardError("wrong_audience", `This is ${is}, but ${expected}.`);
  }
  return expiresAt;
}
