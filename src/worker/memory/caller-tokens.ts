import { LRUCache } from "lru-cache";
import { KiB, LIMITS, MiB } from "../../base/limits.ts";
import type { Lease } from "../../base/time.ts";
import { holds, MINUTE, SECOND, seconds } from "../../base/time.ts";
import type { Signer } from "../../keys/vault.ts";
import { signCallerToken } from "../../signing/jws.ts";
import type { CallerClaims } from "../../tenants/caller-token.ts";
import type { Composers } from "../../tenants/composer.ts";
import { interfaceHosts, interfacePaths } from "../../tenants/interfaces.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import { REFUSALS } from "../../tenants/refusal.ts";
import type { Agent, Site } from "../../tenants/site.ts";
import type { Admission } from "./gate.ts";
import type { Replica, Signing } from "./replica.ts";

/** What lets one admitted caller's requests through to one agent. */
export interface Pass extends Lease {
  token: string;
  /** The hosts and the paths of the interfaces on the caller's card. */
  hosts: string[];
  paths: string[];
  signing: Signing;
}

/** A token starts a little early, for an agent whose clock is behind, and is replaced while half of its life is left. */
const TOKEN = { early: 30 * SECOND, life: 5 * MINUTE, reuse: 2 * MINUTE };

/** Signs the tokens that tell agents who is calling. Each is kept for its grant, so a returning caller costs no signature. */
export class CallerTokens {
  readonly #kept = new LRUCache<number, Pass>({ max: 5000, maxSize: 8 * MiB });

  constructor(
    private readonly site: Site,
    private readonly composers: Composers,
    private readonly replica: Replica,
  ) {}

  /** Returns the pass for a caller that the gate has just admitted to this agent. */
  passFor(agent: Agent, grant: Admission): Promise<Pass | Refusal> {
    return this.replica.sign((signing) => {
      const kept = this.#kept.get(grant.serial);
      return kept?.signing === signing && holds(kept, Date.now()) ? kept : this.#make(agent, grant, signing);
    });
  }

  async #make(
    agent: Agent,
    { id, tenant, profiles, scopes, serial }: Admission,
    signing: Signing,
  ): Promise<Pass | Refusal> {
    const { card } = this.composers.of(agent).cardOf(id, tenant, profiles);
    if (!card) return REFUSALS.brokenCard;
    const from = Date.now();
    const claims: CallerClaims = {
      iss: this.site.url,
      aud: agent.url,
      sub: id,
      iat: seconds(from - TOKEN.early),
      // The key stays in the JWKS for as long as the period's signatures last.
      exp: seconds(Math.min(from - TOKEN.early + TOKEN.life, signing.period.expiresAt)),
      scope: scopes.join(" "),
      profiles,
      skills: card.skills.map((skill) => skill.id),
    };
    // The active key is the last of the signers.
    const token = await signCallerToken(claims, signing.signers.at(-1) as Signer);
    if (token.length > LIMITS.callerTokenBytes)
      return { status: 503, reason: "the caller's token would pass 8 KB" };
    const pass = {
      token,
      signing,
      hosts: interfaceHosts(card),
      paths: interfacePaths(card),
      from,
      until: from + TOKEN.reuse,
    };
    this.#kept.set(serial, pass, { size: token.length + KiB / 2 });
    return pass;
  }
}
