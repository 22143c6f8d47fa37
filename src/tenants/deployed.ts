import { distinct, own, sameJson } from "../base/json.ts";
import { type Change, diffCards } from "../card/diff.ts";
import type { Composer } from "./composer.ts";
import { choicesIn, isChosenByCaller, profilesFor, type Traits, traitsFor } from "./profiles.ts";
import type { Tenant } from "./schema.ts";
import type { Agent, CardSettings, Profile, Site, TenantSettings } from "./site.ts";

/** What one deploy says of cards. The store keeps each, so that any card of the past can be composed again. */
export interface Deployed<Agents = Agent[]> extends CardSettings, Pick<TenantSettings, "unlistedTenants"> {
  agents: Agents;
  /**
   * The ids of the config's tenants. The tenants themselves are kept with the stored tenants' versions, where they can
   * be forgotten.
   */
  tenantIds: string[];
}

export function deployedFrom(site: Site): Deployed {
  const { local, profiles, extensions, lint, unlistedTenants } = site;
  const agents = site.agents.map((agent): Agent => {
    const { name, url, movedFrom, jku, card, overlays, routes, requirements, gated, scopes } = agent;
    return {
      name,
      url,
      movedFrom,
      jku,
      private: agent.private,
      card,
      gated,
      overlays,
      routes,
      requirements,
      scopes,
    };
  });
  return { local, profiles, extensions, lint, unlistedTenants, tenantIds: Object.keys(site.tenants), agents };
}

/** Whether every caller who chose `before` also chooses `after`. */
function isStillChosen(before: Profile, after: Profile): boolean {
  const claims = Object.entries(after.claims ?? {});
  return (
    (after.scope ?? before.scope) === before.scope &&
    claims.every(([name, values]) => before.claims?.[name]?.every((value) => values.includes(value)))
  );
}

type Pair = [before: string[], after: string[]];

/** Compares the cards that tenants get from one agent under two configs. */
export class DeployDiff {
  /** For each kind of token, its traits under the old config and under the new. */
  readonly #tokens: [Traits, Traits][];
  /** By a tenant's profiles and scopes, the lists of profiles under which its card may change. */
  readonly #pairs = new Map<string, Pair[]>();

  constructor(
    private readonly before: Composer,
    private readonly after: Composer,
  ) {
    const was = before.settings;
    const is = after.settings;
    const isKept = (name: string): boolean => {
      const old = own(was.profiles, name);
      const now = own(is.profiles, name);
      return now !== undefined && (!old || !isChosenByCaller(old) || isStillChosen(old, now));
    };
    // A caller keeps the scopes that it had, whichever profiles those choose under the new config.
    this.#tokens = [...choicesIn(was), ...choicesIn(is)].map((names) => {
      const old = traitsFor(was, names);
      const now = traitsFor(is, names.filter(isKept));
      const twins = Object.keys(is.profiles).filter((name) =>
        names.some((each) => isTwin(own(was.profiles, each), own(is.profiles, name))),
      );
      return [
        old,
        {
          scopes: [...(old.scopes ?? []), ...(now.scopes ?? [])],
          claimed: [...(now.claimed ?? []), ...twins],
        },
      ];
    });
  }

  /** What changes for one tenant, with its API keys and with any kind of token. `next` is the tenant under the new config. */
  changesFor(id: string, tenant: Tenant, next: Tenant = tenant): { changes: Change[]; acceptable: boolean } {
    const changes = new Map<string, Change>();
    let acceptable = true;
    for (const [was, is] of this.#pairsFor(tenant, next)) {
      const old = this.before.cardOf(id, tenant, was).card;
      const now = this.after.cardOf(id, next, is).card;
      const diff = old && now ? diffCards(old, now) : undefined;
      for (const change of diff?.changes ?? []) changes.set(change.message, change);
      acceptable &&= diff?.acceptable ?? true;
    }
    return { changes: [...changes.values()], acceptable };
  }

  #pairsFor(tenant: Tenant, next: Tenant): Pair[] {
    const { before, after } = this;
    const key = JSON.stringify([
      tenant.profiles,
      tenant.scopes,
      tenant === next || [next.profiles, next.scopes],
    ]);
    let pairs = this.#pairs.get(key);
    if (pairs) return pairs;
    const partsOf = ({ agent }: Composer, names: readonly string[]): unknown => [
      agent.card,
      names.map((name) => own(agent.overlays, name)),
    ];
    const all = [[tenant, next] as const, ...this.#tokens].map(
      ([was, is]): Pair => [profilesFor(before.settings, tenant, was), profilesFor(after.settings, next, is)],
    );
    pairs = distinct(all).filter(
      ([was, is]) => tenant !== next || !sameJson(partsOf(before, was), partsOf(after, is)),
    );
    this.#pairs.set(key, pairs);
    return pairs;
  }
}

/** Whether the claims that chose one profile choose another too, as after a profile is renamed. */
function isTwin(before: Profile | undefined, after: Profile | undefined): boolean {
  return before?.claims !== undefined && after?.claims !== undefined && isStillChosen(before, after);
}
