import { LRUCache } from "lru-cache";
import { KiB, MiB } from "../../base/limits.ts";
import { type Generation, hybridOf } from "../../card/hybrid.ts";
import { claimsFor, servedText, signCard } from "../../signing/jws.ts";
import type { Grant } from "../../tenants/admit.ts";
import type { Composers } from "../../tenants/composer.ts";
import { REFUSALS, type Refusal } from "../../tenants/refusal.ts";
import type { Agent } from "../../tenants/site.ts";
import { CardBody } from "./card-body.ts";
import type { Admission } from "./gate.ts";
import type { Replica, Signing } from "./replica.ts";

export interface TenantCard {
  /** Undefined if the call is 0.3 and this card has no 0.x interface. */
  body: CardBody | undefined;
  etag: string;
  digest: string | undefined;
  /** The first few clients to which this card has been issued. */
  clients: string[];
  /** The `tenant` values on the card's interfaces, and the URIs of its extensions. */
  routes: string[];
  extensions: string[];
}

type Cards = Partial<Record<Generation, TenantCard | Refusal>>;

/** Composes and signs the extended cards of all agents. Each is kept for as long as its grant and its signing keys stand. */
export class TenantCards {
  readonly #kept = new LRUCache<number, Cards>({ max: 5000, maxSize: 42 * MiB });
  #keptFor: Signing | undefined;

  constructor(
    private readonly composers: Composers,
    private readonly replica: Replica,
  ) {}

  /**
   * Returns the card for a caller that the gate has just admitted to this agent. The gate has also confirmed the
   * replica, so the signing keys are fresh.
   */
  cardFor(agent: Agent, grant: Admission, generation: Generation): Promise<TenantCard | Refusal> {
    return this.replica.sign((signing) => {
      if (signing !== this.#keptFor) this.#kept.clear();
      this.#keptFor = signing;
      return this.#kept.get(grant.serial)?.[generation] ?? this.#make(agent, grant, generation, signing);
    });
  }

  async #make(
    agent: Agent,
    grant: Admission,
    generation: Generation,
    signing: Signing,
  ): Promise<TenantCard | Refusal> {
    const card = await this.#sign(agent, grant, generation, signing);
    if (signing !== this.#keptFor) return card;
    const cards: Cards = { ...this.#kept.get(grant.serial), [generation]: card };
    const size = Object.values(cards).reduce(
      (sum, each) => sum + ("body" in each ? (each.body?.size ?? 0) : 0),
      KiB,
    );
    this.#kept.set(grant.serial, cards, { size });
    return card;
  }

  async #sign(
    agent: Agent,
    { id, tenant, profiles }: Grant,
    generation: Generation,
    { period, signers }: Signing,
  ): Promise<TenantCard | Refusal> {
    const { card } = this.composers.of(agent).cardOf(id, tenant, profiles);
    if (!card) return REFUSALS.brokenCard;
    const form = generation === "0.3" ? hybridOf(card) : card;
    const signed = form && (await signCard(form, signers, { ...claimsFor(agent, period), aud: id }));
    return {
      body: signed && new CardBody(servedText(signed)),
      etag: `W/"${signed?.digest.slice(0, 16)}.${period.revision}.${encodeURIComponent(id)}"`,
      digest: signed?.digest,
      clients: [],
      routes: card.supportedInterfaces.flatMap((entry) => entry.tenant ?? []),
      extensions: card.capabilities.extensions?.map(({ uri }) => uri) ?? [],
    };
  }
}
