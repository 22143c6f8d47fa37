import { type Finding, Report } from "../base/findings.ts";
import { type Json, mergePatch, own, type Path, sameJson } from "../base/json.ts";
import { parseWith } from "../base/parse.ts";
import { findSecrets } from "../card/rules/check.ts";
import { SECRET } from "../card/rules/errors.ts";
import { accessChanges } from "./access-changes.ts";
import { faultsOf, sharedCredentials } from "./check.ts";
import type { Composers } from "./composer.ts";
import type { Directory, Listing } from "./directory.ts";
import { OTHER_ENVIRONMENT } from "./foreign-hosts.ts";
import { UNANSWERED } from "./interfaces.ts";
import { ended, merged, type TenantRecord, written } from "./record.ts";
import { checkSize, REMOVES_NOTHING, sharingDetector, UNKNOWN_AGENT, UNUSED_OVERLAY } from "./rules.ts";
import { type Tenant, tenantIdSchema, tenantSchema } from "./schema.ts";
import { overlaysIn, placeOf } from "./site.ts";
import { slipsIn } from "./slips.ts";

export type Change =
  /**
   * Replaces a tenant. Without `apiKeys` it keeps its keys, and `apply` also keeps its `disabled`. Findings are placed
   * under `path`.
   */
  | { type: "put" | "apply"; id: string; tenant: Tenant; path: Path }
  /** Applies a JSON Merge Patch. An absent tenant counts as empty. */
  | { type: "patch"; id: string; patch: Json; path: Path }
  /** `was` is undefined for a tenant that did not exist. */
  | { type: "revert"; id: string; was: Listing | undefined; path: Path }
  | { type: "delete" | "forget" | "release"; id: string }
  /**
   * `restoredAt` is the time of a revocation that comes from a backup. Such a revocation does not make the record
   * newer.
   */
  | { type: "revoke-key"; id: string; digest: string; restoredAt?: number }
  | { type: "restore"; id: string; saved: TenantRecord };

export interface Step {
  change: Change;
  old: TenantRecord | undefined;
  /** Undefined if the change leaves the record as it is. */
  next: TenantRecord | undefined;
  access: string[];
}

export interface Plan {
  /** The revision that the store will have. */
  revision: number;
  steps: Step[];
  /** How many more living tenants there will be. */
  growth: number;
  /** If any finding is an error, nothing may be written. */
  findings: Finding[];
}

/** What the planner sees of the store and the config. */
export interface Planning {
  directory: Directory;
  composers: Composers;
  tenants: { get(id: string): TenantRecord | undefined; nextRevision: number };
}

/** Decides what a set of changes does to the stored tenants, and checks it as a whole. Every write goes through here. */
export function planChanges(changes: readonly Change[], { directory, composers, tenants }: Planning): Plan {
  const { site } = directory;
  const revision = tenants.nextRevision;
  const report = new Report();
  const changing = new Set(changes.map(({ id }) => id));
  const detectSharing = sharingDetector(site.subjectScheme, report);

  function write(
    id: string,
    given: Tenant,
    old: TenantRecord | undefined,
    path: Path,
  ): TenantRecord | undefined {
    const living = old?.state === "living" ? old.tenant : undefined;
    const tenant = directory.withoutRevokedKeys(given);
    // A tenant that a deploy has broken can still be suspended.
    const onlySuspends =
      living && tenant.disabled && !living.disabled && sameJson({ ...living, disabled: true }, tenant);
    if (!onlySuspends && checkSize(id, tenant, path, report)) check(id, tenant, living, path);
    return sameJson(living, tenant) ? undefined : written(id, tenant, old, revision);
  }

  function check(id: string, tenant: Tenant, living: Tenant | undefined, path: Path): void {
    if (!site.lint.ignore.includes(SECRET.id)) report.include(path, findSecrets(tenant));
    // A mistake that is already stored must not stand in the way of a new key or another profile.
    const overlays = overlaysIn(tenant);
    const isAsStored = living && sameJson([overlaysIn(living), living.subjects], [overlays, tenant.subjects]);
    if (!isAsStored) report.include(path, slipsIn(tenant, living ? "" : id));
    report.run([UNKNOWN_AGENT, UNUSED_OVERLAY], { site, tenant, stored: living }, path);
    report.include(path, faultsOf(id, tenant, directory, composers, changing));
    const rules: (typeof OTHER_ENVIRONMENT)[] = [
      REMOVES_NOTHING,
      ...(isAsStored ? [] : [UNANSWERED, OTHER_ENVIRONMENT]),
    ].filter((rule) => !site.lint.ignore.includes(rule.id));
    for (const [name, overlay] of Object.entries(overlays)) {
      const agent = site.agents.find((each) => each.name === name);
      if (agent) report.run(rules, { site, agent, overlay }, [...path, ...placeOf(name), "card"]);
    }
    detectSharing(id, tenant, path);
  }

  function decide(change: Change, old: TenantRecord | undefined): TenantRecord | undefined {
    const { id } = change;
    const living = old?.state === "living" ? old.tenant : undefined;
    switch (change.type) {
      case "put":
      case "apply": {
        const { apiKeys, disabled } = living ?? {};
        const kept = {
          ...(apiKeys && { apiKeys }),
          ...(change.type === "apply" && disabled !== undefined && { disabled }),
        };
        return write(id, { ...kept, ...change.tenant }, old, change.path);
      }
      case "patch": {
        const tenant = parseWith(tenantSchema, mergePatch(living as Json, change.patch), change.path, report);
        return tenant && write(id, tenant, old, change.path);
      }
      case "revert": {
        const { state = "released", tenant = {} } = change.was ?? {};
        if (state === "living") return write(id, tenant, old, change.path);
        if (state === (old?.state ?? "released")) return undefined;
        return { ...ended(id, state, old, revision), tenant };
      }
      case "forget":
        return ended(id, "deleted", old, revision);
      case "delete":
        return living || directory.unlisted(id) ? ended(id, "deleted", old, revision) : undefined;
      case "release":
        // The config's tenant takes over with its credentials, which another tenant may have been given meanwhile.
        report.include([], sharedCredentials(id, own(site.tenants, id) ?? {}, directory));
        return ended(id, "released", old, revision);
      case "revoke-key": {
        const apiKeys = living?.apiKeys?.filter(({ digest }) => digest !== change.digest);
        return change.restoredAt
          ? undefined
          : living && apiKeys && written(id, { ...living, apiKeys }, old, revision);
      }
      case "restore": {
        // A restored tenant is not checked: refusing it would lose it. `status` lists it if it is broken.
        if (change.saved.state === "living" && own(site.tenants, id)) return undefined;
        const record = old ? merged(old, change.saved) : change.saved;
        const next = { ...record, tenant: directory.withoutRevokedKeys(record.tenant) };
        return sameJson(old, next) ? undefined : next;
      }
    }
  }

  const steps = changes.map((change): Step => {
    const old = tenants.get(change.id);
    const next = decide(change, old);
    // A caller that only `unlistedTenants` admits has access to lose too.
    const unlisted = directory.unlisted(change.id);
    const before = unlisted
      ? written(change.id, unlisted, undefined, 0)
      : old && { ...old, tenant: directory.withoutRevokedKeys(old.tenant) };
    const access = next ? accessChanges(before, next, site) : [];
    if (change.type === "revert" && old?.state === "living" && next?.state === "released")
      access.push("is removed, since it did not exist then");
    return { change, old, next, access };
  });
  const living = (record: TenantRecord | undefined): number => Number(record?.state === "living");
  const growth = steps.reduce((sum, { old, next = old }) => sum + living(next) - living(old), 0);
  return { revision, steps, growth, findings: report.findings };
}

type Entries = readonly { id: string; tenant?: unknown }[];

/** Reads the entries of a batch. Their faults go into `report`, under `put` or `patch` and their index. */
export function changesIn(
  { put = [], patch = [] }: { put?: Entries; patch?: Entries },
  report: Report,
): Change[] {
  return Object.entries({ put, patch }).flatMap(([list, entries]) =>
    entries.flatMap((entry, i): Change[] => {
      const id = parseWith(tenantIdSchema, entry.id, [list, i, "id"], report);
      const given = (entry.tenant ?? {}) as Json;
      const path = [list, i, "tenant"];
      if (list === "patch") return id === undefined ? [] : [{ type: "patch", id, patch: given, path }];
      const tenant = parseWith(tenantSchema, given, path, report);
      return id !== undefined && tenant ? [{ type: "apply", id, tenant, path }] : [];
    }),
  );
}
