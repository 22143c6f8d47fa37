import { type Finding, isError, Report } from "../card/findings.ts";
import { own, quote } from "../card/json.ts";
import { Composer } from "./composer.ts";
import { type Config, defaultSubjectScheme } from "./config.ts";
import { allClaims, type Claim, handleOf, hasDefaultSubject, listedClaims } from "./handles.ts";
import { isTenantId, type Tenant } from "./tenant.ts";
import { checkTenant } from "./tenant-check.ts";
import { CONFIGURED_TENANT, REMOVES_NOTHING, reportShared } from "./tenant-rules.ts";

/** A deleted tenant keeps its subjects, so that `unlistedTenants` cannot let them back in. */
export interface TenantRecord {
  tenant: Tenant;
  deleted: boolean;
}

/** What the directory needs to know of the store. */
export interface StoredTenants {
  /** Whether every one is known to fit the config and to clash with none, which saves a check on each call. */
  readonly areAllSound: boolean;
  get(id: string): TenantRecord | undefined;
  /** Deleted ones too. */
  ownersOf(handle: string): string[];
  hasHandleWithPrefix(prefix: string): boolean;
  isRevoked(digest: string): boolean;
}

/** The tenants of the config and of the store, seen as one. */
export class Directory {
  readonly config: Config;
  readonly stored: StoredTenants;
  readonly composer: Composer;
  readonly subjectScheme: string | undefined;
  readonly #configured = new Map<string, string>();

  constructor(config: Config, stored: StoredTenants) {
    this.config = config;
    this.stored = stored;
    this.composer = new Composer(config);
    this.subjectScheme = defaultSubjectScheme(config);
    for (const [id, tenant] of Object.entries(config.tenants)) {
      for (const { handle } of listedClaims(tenant)) this.#configured.set(handle, id);
    }
  }

  /** The store's record comes first, so that rolling the config back revives no deleted tenant. */
  find(id: string): TenantRecord | undefined {
    const tenant = own(this.config.tenants, id);
    return this.stored.get(id) ?? (tenant && { tenant, deleted: false });
  }

  /** The living tenants that a handle leads to. More than one is a clash. */
  ownersOf({ handle, subject, scheme }: Omit<Claim, "path">): Map<string, Tenant> {
    const owners = new Map<string, Tenant>();
    const namesake = subject !== undefined && scheme === this.subjectScheme ? this.find(subject) : undefined;
    if (
      subject !== undefined &&
      namesake &&
      !namesake.deleted &&
      hasDefaultSubject(namesake.tenant, scheme)
    ) {
      owners.set(subject, namesake.tenant);
      if (this.stored.areAllSound) return owners;
    }
    for (const id of [this.#configured.get(handle), ...this.stored.ownersOf(handle)]) {
      const record = id === undefined ? undefined : this.find(id);
      if (id !== undefined && record && !record.deleted) owners.set(id, record.tenant);
    }
    return owners;
  }

  /** What a subject that leads to no tenant is admitted as. It may not take a known tenant's id or subject. */
  unlisted(subject: string): Tenant | undefined {
    const { unlistedTenants } = this.config;
    if (!unlistedTenants || !isTenantId(subject) || this.find(subject)) return undefined;
    const prefix = handleOf.subject(subject, "");
    const isKnown =
      this.#configured.has(prefix + this.subjectScheme) || this.stored.hasHandleWithPrefix(prefix);
    return isKnown ? undefined : unlistedTenants;
  }

  /** How a stored tenant clashes with the config or with another. Owners in `rewritten` do not count. */
  clashes(id: string, tenant: Tenant, rewritten?: ReadonlySet<string>): Finding[] {
    const report = new Report();
    if (own(this.config.tenants, id))
      report.add(CONFIGURED_TENANT, [], `The config has a tenant ${quote(id)}.`);
    for (const claim of allClaims(id, tenant, this.subjectScheme)) {
      for (const owner of this.ownersOf(claim).keys()) {
        if (owner !== id && !rewritten?.has(owner)) reportShared(claim, owner, [], report);
      }
    }
    return report.findings;
  }

  /** Warns of each skill or extension that a tenant's overlay removes, but that nothing declares. */
  idleRemovals({ card = {} }: Tenant): Finding[] {
    const rules = this.config.lint.ignore.includes(REMOVES_NOTHING.id) ? [] : [REMOVES_NOTHING];
    return new Report().run(rules, { config: this.config, overlay: card }).findings;
  }

  /** Every error that keeps a stored tenant from being served, at its place in the tenant. */
  faults(id: string, tenant: Tenant, rewritten?: ReadonlySet<string>): Finding[] {
    const errors = checkTenant(tenant, ["tenant"], this.config, this.composer).filter(isError);
    const placed = errors.map((error) => ({
      ...error,
      path: error.path[0] === "tenant" ? error.path.slice(1) : ["profiles"],
    }));
    return this.clashes(id, tenant, rewritten).concat(placed);
  }
}
