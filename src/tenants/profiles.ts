import { own } from "../base/json.ts";
import type { Tenant } from "./schema.ts";
import type { CardSettings, Profile } from "./site.ts";

/** What a caller's credentials bring: scopes, and the names of the profiles whose `claims` its token has. */
export interface Traits {
  scopes?: readonly string[] | undefined;
  claimed?: readonly string[];
}

export function isChosenByCaller({ scope, claims }: Profile): boolean {
  return scope !== undefined || claims !== undefined;
}

/** The tenant's own profiles in order, then those that the caller's traits choose. */
export function profilesFor(
  { profiles }: Pick<CardSettings, "profiles">,
  tenant: Tenant,
  { scopes = [], claimed = [] }: Traits,
): string[] {
  const names = new Set(tenant.profiles?.filter((name) => own(profiles, name)));
  for (const [name, profile] of Object.entries(profiles)) {
    const { scope, claims } = profile;
    if (
      isChosenByCaller(profile) &&
      (!scope || scopes.includes(scope)) &&
      (!claims || claimed.includes(name))
    )
      names.add(name);
  }
  return [...names];
}

/** The traits of a caller who has all that these profiles ask for. */
export function traitsFor(
  { profiles }: Pick<CardSettings, "profiles">,
  names: readonly string[] = Object.keys(profiles),
): Traits {
  return { scopes: names.flatMap((name) => own(profiles, name)?.scope ?? []), claimed: names };
}

/** The kinds of token that stand for all: one that chooses no profile, one for each profile alone, and one that chooses them all. */
export function choicesIn({ profiles }: Pick<CardSettings, "profiles">): string[][] {
  const names = Object.entries(profiles).flatMap(([name, profile]) =>
    isChosenByCaller(profile) ? name : [],
  );
  return [[], ...names.map((name) => [name]), ...(names.length > 1 ? [names] : [])];
}
