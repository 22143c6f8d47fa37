import {
  compactVerify,
  decodeJwt,
  decodeProtectedHeader,
  type JWSHeaderParameters,
  type JWTPayload,
} from "jose";
import { asText, quote } from "../../base/json.ts";
import type { JwtAuth } from "../../config/auth-schema.ts";
import { ASYMMETRIC } from "../../signing/jws.ts";
import type { Denial } from "../../tenants/refusal.ts";
import type { Surroundings } from "../surroundings.ts";
import { describeClaim } from "./claims.ts";
import { ProviderKeys } from "./provider-keys.ts";
import { type CheckedToken, checkClaims } from "./token-claims.ts";

interface Jwt {
  header: JWSHeaderParameters;
  claims: JWTPayload;
}

const NO_KEY: Denial = {
  reason: "signed by no key that the provider publishes",
  fix: "Get a new token, and check that jwksUrl, or else the first issuer, leads to the provider's keys.",
};
const OTHER_ISSUERS_KEY: Denial = {
  reason: "a key that is published for another issuer",
  fix: "The provider's key set names an issuer for each key. If that is another spelling of the token's, add it to issuer.",
};
const WRONG_SIGNATURE: Denial = {
  reason: "wrong signature",
  fix: "The token was changed or cut short on its way. Send it exactly as the provider gave it.",
};

/** Splits a JWT into its parts, and verifies nothing. */
export function parseJwt(token: string): Jwt | undefined {
  try {
    return token.includes(".")
      ? { header: decodeProtectedHeader(token), claims: decodeJwt(token) }
      : undefined;
  } catch {
    return undefined;
  }
}

/** An issuer with the token's `tid` in place of `{tenantid}`. Undefined if the token has no usable `tid`. */
function filled(issuer: string, { tid }: JWTPayload): string | undefined {
  if (!issuer.includes("{tenantid}")) return issuer;
  return typeof tid === "string" && /^[\w-]+$/.test(tid) ? issuer.replace("{tenantid}", tid) : undefined;
}

/** RFC 7515 4.1.9: case does not matter, and "application/" may be left out. */
function mediaType(type: unknown): string {
  return typeof type === "string" ? type.toLowerCase().replace(/^application\//, "") : "";
}

/** Checks the JWTs of one provider. */
export class JwtChecker {
  readonly #keys: ProviderKeys;

  constructor(private readonly auth: JwtAuth) {
    this.#keys = new ProviderKeys(auth);
  }

  isIssuerOf({ claims }: Jwt): boolean {
    return this.#isListed(claims.iss, claims);
  }

  /** Checks a token. The claims are checked first, so that an expired token causes no fetch of the keys. */
  async check(token: string, surroundings: Surroundings): Promise<CheckedToken | Denial> {
    const { issuer, tokenType } = this.auth;
    const jwt = parseJwt(token);
    if (!jwt) {
      const fix =
        "Send the whole token. If the provider's tokens are opaque, use type: introspection, or ask it for a JWT by naming an audience.";
      return { reason: "not a JWT", fix };
    }
    const { header, claims } = jwt;
    if (!this.isIssuerOf(jwt)) {
      const fix = `${describeClaim(claims, "iss")} The entry wants exactly ${JSON.stringify(issuer)}. If that is your provider too, add it to issuer.`;
      return { reason: "wrong issuer", fix };
    }
    if (!ASYMMETRIC.includes(header.alg ?? "") || header.crit) {
      const fix = `${describeClaim(header, header.crit ? "crit" : "alg")} Have the provider sign with RS256, ES256 or EdDSA, and with no crit.`;
      return { reason: "an algorithm or a critical header that is not allowed", fix };
    }
    if (tokenType !== undefined && mediaType(header.typ) !== mediaType(tokenType))
      return {
        reason: "wrong token type",
        fix: `${describeClaim(header, "typ")} The entry's tokenType is ${quote(tokenType)}.`,
      };
    const checked = checkClaims(claims, this.auth, Date.now(), header.typ);
    if ("reason" in checked) return checked;

    let denial = NO_KEY;
    const isSigned = await this.#keys.some(header, surroundings, async (key, issuers) => {
      const isForIssuer = issuers.every((each) => this.#signsFor(each, claims));
      denial = isForIssuer ? WRONG_SIGNATURE : OTHER_ISSUERS_KEY;
      return isForIssuer && compactVerify(token, key).then(Boolean, () => false);
    });
    return isSigned ? checked : denial;
  }

  #isListed(name: string | undefined, claims: JWTPayload): boolean {
    return name !== undefined && this.auth.issuer.some((issuer) => filled(issuer, claims) === name);
  }

  /**
   * Whether a key may sign for the token's issuer. Entra's keys name their issuer, and some are for one directory
   * only. They spell the issuer as v2 tokens do.
   */
  #signsFor(keyIssuer: string, claims: JWTPayload): boolean {
    const name = filled(keyIssuer, claims);
    const isOfDirectory = (issuer?: string): boolean => issuer?.includes(`/${asText(claims.tid)}/`) === true;
    return (
      name === claims.iss ||
      (this.#isListed(name, claims) && isOfDirectory(name) && isOfDirectory(claims.iss))
    );
  }
}
