import { credentialDigest } from "../../base/bytes.ts";
import { LIMITS } from "../../base/limits.ts";
import { type Lease, MINUTE, SECOND } from "../../base/time.ts";
import type { ServedAgent } from "../../config/config.ts";
import { type Config, type Scheme, tokenNamesFor } from "../../config/config.ts";
import { ADMIN_TOKEN, ADMIN_TOKEN_PREFIX, API_KEY_PREFIX, readSecretList } from "../../keys/secrets.ts";
import type { Proof } from "../../tenants/admit.ts";
import type { Denial, Refusal } from "../../tenants/refusal.ts";
import type { Agent } from "../../tenants/site.ts";
import type { Surroundings } from "../surroundings.ts";
import { matchAdminToken } from "./admin-token.ts";
import { hasClaim } from "./claims.ts";
import { Introspector } from "./introspection.ts";
import { JwtChecker, parseJwt } from "./jwt.ts";
import type { CheckedToken } from "./token-claims.ts";

/**
 * Whoever presented one set of credentials, as far as the Worker can tell without the object. The lease says how long
 * that check holds.
 */
export interface Caller extends Lease {
  proofs: Proof[];
  /** An id that is the same for callers who must get the same answer, such as two tokens of one tenant. */
  id: string;
  /** Set if a credential is wrong. */
  refusal?: Refusal;
}

/**
 * How long the result of a check is reused. A provider can withdraw a token or its key, and a wrong token can become
 * valid once its time comes or its key is published.
 */
const RECHECK = { introspection: 30 * SECOND, jwt: 5 * MINUTE, wrong: SECOND };

/** A credential that has passed one scheme. */
export interface Passed {
  proof: Proof;
  token?: CheckedToken;
  until?: number;
}

export class Authenticator {
  readonly #checkers = new Map<string, JwtChecker | Introspector>();

  /** `observe` is told what each scheme makes of its value. */
  constructor(
    private readonly config: Config,
    private readonly observe?: (scheme: Scheme, outcome: Passed | Denial) => void,
  ) {
    for (const [name, auth] of Object.entries(config.auth)) {
      if (auth.type === "jwt") this.#checkers.set(name, new JwtChecker(auth));
      if (auth.type === "introspection") this.#checkers.set(name, new Introspector(auth));
    }
  }

  /** Checks the presented values. Each must pass some scheme, but need not pass every scheme that reads the same header. */
  async authenticate(
    agent: ServedAgent,
    values: readonly string[],
    surroundings: Surroundings,
  ): Promise<Caller> {
    const from = Date.now();
    const wrong = (reason: string): Caller => ({
      proofs: [],
      id: "",
      from,
      until: Date.now() + RECHECK.wrong,
      refusal: { status: 401, reason },
    });
    if (values.some((value) => value.length > LIMITS.credentialLength))
      return wrong("credential over the limit of 16 KiB");
    const adminTokens = readSecretList(ADMIN_TOKEN, surroundings.secret(ADMIN_TOKEN)).values ?? [];
    const proofs: Proof[] = [];
    const reasons: string[] = [];
    const unproven = new Set(values.filter(Boolean));
    let until = Number.POSITIVE_INFINITY;
    for (const [i, scheme] of agent.schemes.entries()) {
      const value = values[i];
      if (!value) continue;
      // The admin token opens no card, and must not be shown to an introspection endpoint.
      if (
        adminTokens.some(({ length }) => length === value.length) &&
        (await matchAdminToken(value, adminTokens))
      )
        return wrong("the admin token, as a caller's");
      const checked = await this.#check(agent, scheme, value, from, surroundings);
      this.observe?.(scheme, checked);
      if ("reason" in checked) {
        reasons.push(`${scheme.name}: ${checked.reason}`);
      } else {
        proofs.push(checked.proof);
        unproven.delete(value);
        until = Math.min(until, checked.until ?? until);
      }
    }
    return unproven.size === 0
      ? { proofs, from, until, id: JSON.stringify(proofs) }
      : wrong(reasons.join("; "));
  }

  async #check(
    agent: Agent,
    { name: scheme, auth }: Scheme,
    value: string,
    now: number,
    surroundings: Surroundings,
  ): Promise<Passed | Denial> {
    if (auth.type === "mtls") return { proof: { scheme, kind: "certificate", digest: `sha256:${value}` } };
    const jwt = auth.type === "jwt" ? undefined : parseJwt(value);
    if (
      jwt &&
      [...this.#checkers.values()].some((checker) => checker instanceof JwtChecker && checker.isIssuerOf(jwt))
    )
      return {
        reason: "another scheme's token",
        fix: "Its issuer belongs to a jwt entry, which alone checks it.",
      };
    if (auth.type === "apiKey")
      return { proof: { scheme, kind: "apiKey", digest: await credentialDigest(value) } };
    if (value.startsWith(ADMIN_TOKEN_PREFIX))
      return { reason: "an admin token", fix: "It opens the admin API only." };
    if (value.startsWith(API_KEY_PREFIX))
      return { reason: "an API key", fix: "Send it where the card's API key scheme says." };

    const token = await (this.#checkers.get(scheme) as JwtChecker | Introspector).check(value, surroundings);
    if ("reason" in token) return token;
    const scopes = agent.scopes.filter((scope) =>
      tokenNamesFor(scope, auth).some((name) => token.scopes.includes(name)),
    );
    const claimed = Object.entries(this.config.profiles)
      .filter(
        ([, { claims }]) =>
          claims && Object.entries(claims).every(([name, values]) => hasClaim(token.claims, name, values)),
      )
      .map(([name]) => name);
    return {
      token,
      proof: { scheme, kind: "token", subject: token.subject, scopes, claimed },
      until: Math.min(token.expiresAt, now + RECHECK[auth.type]),
    };
  }
}
