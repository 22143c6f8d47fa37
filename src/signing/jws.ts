import { CompactSign, FlattenedSign } from "jose";
import { sha256Base64url, utf8 } from "../base/bytes.ts";
import type { JsonObject } from "../base/json.ts";
import { seconds } from "../base/time.ts";
import { CALLER } from "../card/calls.ts";
import type { Period } from "../keys/ring.ts";
import type { Signer } from "../keys/vault.ts";
import { payloadsToSign } from "./dialects.ts";

/**
 * The algorithms that are accepted from others, on cards and on tokens. A symmetric algorithm is never accepted, and
 * neither is `none`.
 */
export const ASYMMETRIC = [
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
];

/** The header member that holds the SHA-256 of the exact payload, whichever payload was signed. */
export const CARD_DIGEST = "card#S256";

/** What each signature's header says about the card, besides its digest. */
export interface SignatureClaims {
  jku: string;
  /** The agent's URL. All agents of a site share their keys, so only this tells whose card it is. */
  sub: string;
  iat: number;
  exp: number;
  aud?: string;
}

export interface SignedCard {
  payload: string;
  digest: string;
  /** The signatures, as a JSON array. */
  signatures: string;
}

/** The claims for an agent's signatures. The addresses in them come from the config, and never from a request. */
export function claimsFor(
  { url, jku }: { url: string; jku: string },
  { issuedAt, expiresAt }: Pick<Period, "issuedAt" | "expiresAt">,
): SignatureClaims {
  return { jku, sub: url, iat: seconds(issuedAt), exp: seconds(expiresAt) };
}

/** Signs each distinct payload with each key, in the order given. */
export async function signCard(
  card: JsonObject,
  signers: readonly Signer[],
  claims: SignatureClaims,
): Promise<SignedCard> {
  const [payload = "", ...others] = payloadsToSign(card);
  const exact = utf8(payload);
  const payloads = [exact, ...others.map(utf8)];
  const digest = await sha256Base64url(exact);
  const signatures = signers.flatMap(({ kid, alg, privateKey }) => {
    const header = { alg, typ: "JOSE", kid, ...claims, [CARD_DIGEST]: digest };
    return payloads.map(async (bytes) => {
      const jws = await new FlattenedSign(bytes).setProtectedHeader(header).sign(privateKey);
      return { protected: jws.protected, signature: jws.signature };
    });
  });
  return { payload, digest, signatures: JSON.stringify(await Promise.all(signatures)) };
}

/** The card as served: its exact payload with the signatures last, so that a plain JWS library can verify it. */
export function servedText({ payload, signatures }: Omit<SignedCard, "digest">): string {
  return `${payload.slice(0, -1)},"signatures":${signatures}}`;
}

/** The claims are not in canonical order, so that no verifier can take this for a card's signature. */
export function signCallerToken(
  { iss, aud, ...claims }: { iss: string; aud: string },
  { kid, alg, privateKey }: Signer,
): Promise<string> {
  const payload = utf8(JSON.stringify({ iss, aud, ...claims }));
  return new CompactSign(payload).setProtectedHeader({ alg, kid, typ: CALLER.type }).sign(privateKey);
}
