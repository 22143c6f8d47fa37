import { invalid, Problem } from "../api/problem.ts";
import type { Result } from "../api/results.ts";
import { findSecrets } from "../card/check.ts";
import { type Finding, Report, under } from "../card/findings.ts";
import { type Path, quote, sameJson } from "../card/json.ts";
import { formatBytes, isTooLarge, LIMITS } from "../card/limits.ts";
import { READING } from "../card/reading-rules.ts";
import { allClaims } from "../config/handles.ts";
import type { Tenant } from "../config/tenant.ts";
import { claimAll } from "../config/tenant-rules.ts";
import type { Parts } from "./parts.ts";
import type { StoredTenant } from "./tenant-table.ts";

export interface Put {
  id: string;
  tenant: Tenant;
  /** Where its findings are placed. */
  path: Path;
}

export interface Plan {
  writes: { id: string; tenant: Tenant; deleted: boolean; old: StoredTenant | undefined }[];
  counts: Omit<Result<"applyTenants">, "subjectScheme" | "warnings">;
  warnings: Finding[];
}

/** Checks a set of writes as a whole, on top of `findings`, and throws every fault. It writes nothing. */
export function planWrites(
  parts: Parts,
  puts: readonly Put[],
  deletes: readonly string[],
  findings: Finding[] = [],
): Plan {
  const { config, tenants, directory } = parts;
  const report = new Report();
  const rewritten = new Set([...puts.map(({ id }) => id), ...deletes]);
  if (rewritten.size < puts.length + deletes.length)
    throw new Problem(422, "invalid", "One id appears twice in this request.");
  const plan: Plan = {
    writes: [],
    warnings: [],
    counts: { created: 0, updated: 0, unchanged: 0, deleted: 0, revokedKeysSkipped: 0 },
  };
  const owners = new Map<string, string>();

  for (const { id, tenant: given, path } of puts) {
    const old = tenants.get(id);
    const living = old?.deleted ? undefined : old?.tenant;
    const apiKeys = given.apiKeys ?? living?.apiKeys;
    const tenant = tenants.withoutRevokedKeys(apiKeys ? { ...given, apiKeys } : given);
    if (isTooLarge(tenant)) {
      report.add(
        READING.limit,
        path,
        `The tenant ${quote(id)} is larger than the limit of ${formatBytes(LIMITS.cardBytes)}.`,
      );
      continue;
    }
    const secrets = config.lint.ignore.includes("secret") ? [] : findSecrets(given);
    const isUnchanged = sameJson(living, tenant);
    const faults = isUnchanged && tenants.areAllSound ? [] : directory.faults(id, tenant, rewritten);
    for (const fault of under(path, [...secrets, ...faults])) report.findings.push(fault);
    claimAll(id, allClaims(id, tenant, directory.subjectScheme), owners, path, report);

    const outcome = living === undefined ? "created" : isUnchanged ? "unchanged" : "updated";
    plan.counts[outcome]++;
    plan.warnings.push(...under([...path, "card"], directory.idleRemovals(tenant)));
    plan.counts.revokedKeysSkipped +=
      (given.apiKeys?.length ?? 0) - (given.apiKeys ? (tenant.apiKeys?.length ?? 0) : 0);
    if (outcome !== "unchanged") plan.writes.push({ id, tenant, deleted: false, old });
  }
  if (findings.length + report.findings.length > 0) throw invalid(findings.concat(report.findings));

  for (const id of deletes) {
    const old = tenants.get(id);
    if (old === undefined || old.deleted) continue;
    const { subjects } = old.tenant;
    plan.writes.push({ id, tenant: subjects ? { subjects } : {}, deleted: true, old });
    plan.counts.deleted++;
  }
  if (tenants.living + plan.counts.created - plan.counts.deleted > LIMITS.storedTenants) {
    throw new Problem(409, "limit", `The store holds at most ${LIMITS.storedTenants} tenants.`);
  }
  return plan;
}

/** Carries out a plan in the turn that made it, together with its audit entry. */
export function commitWrites({ tenants, db }: Parts, { writes }: Plan, audit: () => void): void {
  if (writes.length === 0) {
    db.transaction(audit);
    return;
  }
  tenants.change((revision) => {
    for (const { old, ...record } of writes) tenants.write({ ...record, revision }, old);
    audit();
  });
}
