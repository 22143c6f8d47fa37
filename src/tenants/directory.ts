import { INVISIBLE, own } from "../base/json.ts";
import { type CredentialName, credentialsOf, nameOf, namesOf } from "./credentials.ts";
import type { TenantRecord } from "./record.ts";
import { isTenantId, type Tenant } from "./schema.ts";
import type { Site, TenantSettings } from "./site.ts";

/** A record without the fields that only a restore needs. */
export type Listing = Pick<TenantRecord, "id" | "state" | "tenant">;

export interface Lookup {
  /** The tenants that a name leads to, including deleted ones. */
  named(name: string): readonly Listing[];
  isRevoked(digest: string): boolean;
}

/** A lookup over tenants that are at hand. */
export function lookupIn(listings: Iterable<Listing>, revoked: readonly string[] = []): Lookup {
  const index = new Map<string, Listing[]>();
  for (const listing of listings)
    for (const name of namesOf(listing)) index.set(name, [...(index.get(name) ?? []), listing]);
  const digests = new Set(revoked);
  return { named: (name) => index.get(name) ?? [], isRevoked: (digest) => digests.has(digest) };
}

export function configuredIn({ tenants }: TenantSettings): Lookup {
  return lookupIn(Object.entries(tenants).map(([id, tenant]) => ({ id, tenant, state: "living" })));
}

/** The tenants of the config and of the store, seen as one. */
export class Directory {
  constructor(
    readonly site: Site,
    readonly stored: Lookup,
    readonly configured: Lookup = configuredIn(site),
  ) {}

  /**
   * Finds a tenant by its id. The store's record comes first, so that rolling the config back revives no deleted
   * tenant.
   */
  find(id: string): Listing | undefined {
    const record = this.stored
      .named(nameOf.subject(id))
      .find((each) => each.id === id && each.state !== "released");
    const tenant = own(this.site.tenants, id);
    return record ?? (tenant && { id, tenant, state: "living" });
  }

  /** The living tenants that have a credential. The caller must refuse the credential if there is more than one. */
  ownersOf({ name, scheme }: CredentialName): Listing[] {
    const has = ({ id, tenant, state }: Listing): boolean =>
      state === "living" &&
      credentialsOf(id, tenant, this.site.subjectScheme).some(
        (each) => each.name === name && each.scheme === scheme,
      );
    const configured = this.configured
      .named(name)
      .filter(has)
      .flatMap(({ id }) => this.find(id) ?? []);
    const owners = [...configured, ...this.stored.named(name).filter(has)].filter(
      ({ state }) => state === "living",
    );
    return [...new Map(owners.map((owner) => [owner.id, owner])).values()];
  }

  /** The tenant as which an unlisted subject is admitted, if any. It may not take a known tenant's id or subject. */
  unlisted(subject: string): Tenant | undefined {
    const { unlistedTenants } = this.site;
    if (!unlistedTenants || !isTenantId(subject) || subject.search(INVISIBLE) >= 0) return undefined;
    const known = [this.configured, this.stored].flatMap((lookup) => lookup.named(nameOf.subject(subject)));
    return known.some(({ state }) => state !== "released") ? undefined : unlistedTenants;
  }

  withoutRevokedKeys(tenant: Tenant): Tenant {
    const apiKeys = tenant.apiKeys?.filter(({ digest }) => !this.stored.isRevoked(digest));
    return apiKeys ? { ...tenant, apiKeys } : tenant;
  }
}
