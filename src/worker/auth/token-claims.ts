import { quote } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { SECOND } from "../../base/time.ts";
import type { TokenAuth } from "../../config/auth-schema.ts";
import type { Denial } from "../../tenants/refusal.ts";
import { type Claims, claimAt, describeClaim, hasClaim, namesIn, scopesIn } from "./claims.ts";
import { otherKindOf } from "./token-kind.ts";

export interface CheckedToken {
  subject: string;
  /** The scopes, as the token names them. */
  scopes: string[];
  expiresAt: number;
  claims: Claims;
}

/** A provider's clock may run ahead of ours. Expiry gets no such slack. */
const CLOCK_SLACK = 60 * SECOND;

/** The rules that a JWT's claims and an introspection's answer share. `type` is a JWT's `typ` header. */
export function checkClaims(
  claims: Claims,
  auth: TokenAuth,
  now: number,
  type?: string,
): CheckedToken | Denial {
  const deny = (reason: string, claim: string, fix: string): Denial => ({
    reason,
    fix: `${describeClaim(claims, claim)} ${fix}`,
  });
  const kind = otherKindOf(claims, type);
  if (kind)
    return { reason: `${kind}, not an access token`, fix: "Send the access_token of the provider's answer." };
  // The provider itself vouches for an introspected token, each time that it is asked.
  const exp = claims.exp ?? (auth.type === "introspection" ? Number.POSITIVE_INFINITY : undefined);
  if (typeof exp !== "number")
    return deny("token without exp", "exp", "Have the provider give its tokens a lifetime.");
  if (exp * SECOND <= now) return deny("expired token", "exp", "That time has passed. Get a new token.");
  for (const name of ["nbf", "iat"]) {
    const start = claims[name] ?? 0;
    if (typeof start !== "number" || start * SECOND > now + CLOCK_SLACK)
      return deny(
        "token not yet valid",
        name,
        "It must be a time in seconds, at most a minute ahead. Check the provider's clock.",
      );
  }
  if (claims.cnf !== undefined)
    return deny(
      "sender-constrained token",
      "cnf",
      "cardseal checks no proof of possession, so ask for a plain Bearer token.",
    );

  if (!hasClaim(claims, auth.audienceClaim, auth.audience)) {
    const fix = `Ask the provider for a token for ${auth.audience.map(quote).join(" or ")}, or correct audience or audienceClaim.`;
    return deny("wrong audience", auth.audienceClaim, fix);
  }
  for (const [name, values] of Object.entries(auth.claims ?? {})) {
    if (!hasClaim(claims, name, values))
      return deny(
        `claim ${name} does not match`,
        name,
        `The entry's claims ask for ${values.map((value) => JSON.stringify(value)).join(" or ")}.`,
      );
  }

  const [subject, another] = namesIn(claimAt(claims, auth.tenantClaim)) ?? [];
  if (another !== undefined)
    return deny(
      "a tenant claim that names several",
      auth.tenantClaim,
      "Ask the provider for a token for one of them.",
    );
  if (!subject) {
    const fix = `Set tenantClaim to a claim that holds one name or whole number. The token has ${Object.keys(claims).slice(0, 40).map(quote).join(", ")}.`;
    return deny("no tenant claim", auth.tenantClaim, fix);
  }
  if (subject.length > LIMITS.subjectLength)
    return deny(
      "a tenant claim that is too long to be anyone's",
      auth.tenantClaim,
      `The limit is ${LIMITS.subjectLength} characters.`,
    );
  const scopes = auth.scopeClaim?.flatMap((name) => scopesIn(claimAt(claims, name)));
  return { claims, subject, scopes: scopes ?? scopesIn(claims.scope ?? claims.scp), expiresAt: exp * SECOND };
}
