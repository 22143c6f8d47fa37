import { asText } from "../../base/json.ts";
import type { Claims } from "./claims.ts";

/** The claims in which providers name a token's kind: RFC 7662's, Hydra's and Cognito's, Keycloak's, ForgeRock's. */
const KIND_CLAIMS = ["token_type", "token_use", "typ", "tokenName"];
const OTHER_KIND = /refresh|offline|logout|secevent|cardseal-caller|(^|\/)(id|rt)([-_+ ]|token|$)/i;
const ACCESS_KIND = /^(bearer|access([-_ ]?token)?|(application\/)?at\+jwt)$/i;

/** If a token's own marks show that it is not an access token, says what it is. `type` is a JWT's `typ` header. */
export function otherKindOf(claims: Claims, type?: string): string | undefined {
  const kinds = [type, ...KIND_CLAIMS.map((name) => claims[name])].filter((kind) => typeof kind === "string");
  const other = kinds.find((kind) => OTHER_KIND.test(kind));
  if (other !== undefined) return `a token of the kind ${JSON.stringify(other.slice(0, 40))}`;
  const has = (...names: string[]): boolean => names.some((name) => claims[name] !== undefined);
  if (has("events")) return "a logout or event token";
  if (has("at_hash", "c_hash", "s_hash")) return "an ID token";
  // Okta starts a token's id with its kind, and calls every kind Bearer when it is asked.
  if (asText(claims.jti).startsWith("ID.")) return "an ID token";
  if (has("scope", "scp") || kinds.some((kind) => ACCESS_KIND.test(kind))) return undefined;
  // Keycloak and Azure AD B2C copy the nonce into access tokens too, but those have one of the marks above.
  if (has("nonce")) return "an ID token";
  // Entra names the directory in both iss and tid, and the calling application only in access tokens.
  const isEntra = typeof claims.tid === "string" && asText(claims.iss).includes(`/${claims.tid}/`);
  return isEntra && !has("azp", "appid") ? "an ID token" : undefined;
}
