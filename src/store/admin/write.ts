import type { AdminRequest } from "../../api/operations.ts";
import { forbidden, invalid, MAX_FINDINGS, Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { type Finding, isError } from "../../base/findings.ts";
import { quote, sameJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { type Change, type Plan, planChanges } from "../../tenants/planner.ts";
import { digestsOf, type TenantRecord } from "../../tenants/record.ts";
import type { Tenant } from "../../tenants/schema.ts";
import { overlaysIn } from "../../tenants/site.ts";
import { record } from "../audit.ts";
import type { Store } from "../store.ts";

type Writer = Pick<AdminRequest, "actor" | "role">;

/** Plans the changes, and throws if the plan or the `earlier` findings have an error. It writes nothing. */
function checked(
  store: Store,
  changes: readonly Change[],
  { role }: Writer,
  earlier: readonly Finding[] = [],
): Plan {
  const plan = planChanges(changes, store);
  // The role is checked against the plan, and not against the request, so that no route can get round this.
  if (role === "customers") {
    for (const { change, old, next } of plan.steps) {
      if (next?.state !== "living" || sameJson(overlaysIn(next.tenant), overlaysIn(lastLiving(store, old))))
        continue;
      const advice = " Use profiles and vars. PATCH keeps an overlay that is there.";
      throw forbidden(role, "admin", `Changing the overlay of ${quote(change.id)}`, advice);
    }
  }
  const findings = [...earlier, ...plan.findings];
  if (findings.some(isError)) throw invalid(findings);
  if (plan.growth > 0 && store.tenants.living + plan.growth > LIMITS.storedTenants)
    throw new Problem(409, "limit", `The store holds at most ${LIMITS.storedTenants} tenants.`);
  return plan;
}

/**
 * A tenant as it last was before any deletion. So deleting a tenant and putting it again cannot change its overlays
 * unnoticed.
 */
function lastLiving({ versions }: Store, record: TenantRecord | undefined): Tenant {
  if (!record || record.state === "living") return record?.tenant ?? {};
  for (const version of versions.before(record.id, Number.MAX_SAFE_INTEGER))
    if (version.state === "living" && !version.inConfig) return version.tenant;
  return {};
}

export function writeTenant(store: Store, change: Change, writer: Writer, action: string, detail = {}): void {
  const { id } = change;
  const { actor } = writer;
  const plan = checked(store, [change], writer);
  store.tenants.commit(plan, { actor, action }, () => {
    if (change.type === "forget") erase(store, id);
    const versionAt = plan.steps[0]?.next && store.versions.upTo(id, Number.MAX_SAFE_INTEGER, false)?.at;
    record(store.db, actor, action, { id, versionAt, ...detail });
  });
  // The list of changes holds the digests of the tenant's keys, so its names are erased too. Each isolate then forgets
  // all tenants once.
  if (change.type === "forget") store.db.run("UPDATE changes SET names = NULL");
}

function erase({ db, versions }: Store, id: string): void {
  versions.eraseForgotten(id);
  db.run("DELETE FROM credential_use WHERE tenant = ?", id);
  db.run(
    "UPDATE audit SET detail = json_object('id', ?1) WHERE action LIKE 'tenant.%' AND detail ->> 'id' = ?1",
    id,
  );
}

/**
 * Writes all of the changes or none. With `checkedAt`, it refuses a change of access that the dry run at that revision
 * did not show.
 */
export function writeBatch(
  store: Store,
  changes: readonly Change[],
  request: Writer & { params: { dryRun: boolean; checkedAt?: number | undefined } },
  action: string,
  earlier?: readonly Finding[],
): Omit<Result<"applyTenants">, "subjectScheme"> {
  if (new Set(changes.map(({ id }) => id)).size < changes.length)
    throw new Problem(422, "invalid", "One id appears twice in this request.");
  const plan = checked(store, changes, request, earlier);
  const {
    actor,
    params: { dryRun, checkedAt = Number.POSITIVE_INFINITY },
  } = request;
  const counts = { created: 0, updated: 0, unchanged: 0, revokedKeysSkipped: 0 };
  const written = { put: [] as string[], deleted: [] as string[] };
  const accessChanges = plan.steps.flatMap(({ change, old, next, access }) => {
    const { id } = change;
    if (access.length > 0 && (old?.revision ?? 0) > checkedAt) {
      const detail = `The tenant ${quote(id)} has changed since the check, and now ${access[0]}. Check again.`;
      throw new Problem(412, "changed", detail);
    }
    if (next) written[next.state === "living" ? "put" : "deleted"].push(id);
    if (next?.state === "living") counts[old?.state === "living" ? "updated" : "created"]++;
    if (!next && change.type !== "delete") counts.unchanged++;
    const given =
      change.type === "apply" ? change.tenant : change.type === "revert" ? change.was?.tenant : undefined;
    if (given)
      counts.revokedKeysSkipped += digestsOf(given).filter(
        (digest) => !digestsOf((next ?? old)?.tenant ?? {}).includes(digest),
      ).length;
    return access.map((what) => ({ id, change: what }));
  });
  if (!dryRun && changes.length > 0)
    store.tenants.commit(plan, { actor, action }, () => record(store.db, actor, action, written));
  const warnings = plan.findings.slice(0, MAX_FINDINGS);
  return {
    ...counts,
    deleted: written.deleted.length,
    accessChanges,
    revision: store.tenants.revision,
    warnings,
  };
}
