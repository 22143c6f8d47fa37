import { forbidden, invalid, Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { Report } from "../../base/findings.ts";
import { type Json, own, quote } from "../../base/json.ts";
import { previewCard } from "../../tenants/check.ts";
import { changesIn } from "../../tenants/planner.ts";
import type { Tenant } from "../../tenants/schema.ts";
import { badCursor, takePage } from "../paging.ts";
import type { Handlers, Reply, Store } from "../store.ts";
import { findAgent } from "./agents.ts";
import { etagOf, requireMatch } from "./precondition.ts";
import { writeBatch, writeTenant } from "./write.ts";

function lookUp({ tenants, directory, config }: Store, id: string): Required<Reply<Tenant>> | undefined {
  const found = directory.find(id);
  if (found?.state !== "living") return undefined;
  const stored = tenants.get(id);
  return {
    body: directory.withoutRevokedKeys(found.tenant),
    etag: etagOf(stored?.state === "living" ? stored.revision : config.id),
  };
}

export function findTenant(store: Store, id: string, ifMatch: string | null = null): Reply<Tenant> {
  const found = lookUp(store, id);
  const detail = `There is no tenant ${quote(id)}. \`cardseal tenants list\` shows them, and \`cardseal tenants create\` makes one.`;
  if (!found) throw new Problem(404, "not_found", detail);
  requireMatch(ifMatch, found.etag);
  return found;
}

export function refuseConfigured({ config }: Store, id: string): void {
  const detail = `The tenant ${quote(id)} is in the config. Change it there and deploy.`;
  if (own(config.tenants, id)) throw new Problem(409, "tenant_in_config", detail);
}

type Listed = Result<"listTenants">["tenants"][number];

function* listed({ config, tenants, directory }: Store, cursor = "config:"): Generator<Listed> {
  const [, source, after = ""] = /^(config|store):(.*)$/s.exec(cursor) ?? [];
  if (source === undefined) throw badCursor();
  const configured = source === "config" ? Object.keys(config.tenants).sort() : [];
  for (const id of configured.filter((name) => name > after))
    yield { id, source: "config", tenant: directory.withoutRevokedKeys(config.tenants[id] ?? {}) };
  for (const { id, deleted, tenant } of tenants.after(source === "store" ? after : ""))
    if (!deleted) yield { id, source: "store", tenant: directory.withoutRevokedKeys(JSON.parse(tenant)) };
}

export const TENANT_HANDLERS: Handlers<
  `${"list" | "apply"}Tenants` | `${"get" | "put" | "patch" | "delete"}Tenant` | `tenant${"Card" | "Use"}`
> = {
  listTenants(store, { params }) {
    const { rows, more } = takePage(listed(store, params.cursor), params.limit);
    const last = rows.at(-1);
    return { body: { tenants: rows, next: more && last ? `${last.source}:${last.id}` : null } };
  },

  applyTenants(store, request) {
    const report = new Report();
    const changes = changesIn(request.body, report);
    // A late event from a billing system must not undo a deletion. After a dry run it may, because someone has then
    // seen the change.
    const { dryRun, checkedAt } = request.params;
    if (!dryRun && checkedAt === undefined) {
      for (const { id, type } of changes) {
        if (type === "patch" && store.tenants.get(id)?.state === "deleted")
          throw new Problem(
            409,
            "tenant_deleted",
            `The tenant ${quote(id)} was deleted, and a patch does not bring it back. Put it, or revert it.`,
          );
      }
    }
    for (const id of request.body.delete) {
      refuseConfigured(store, id);
      changes.push({ type: "delete", id });
    }
    const { warnings, ...applied } = writeBatch(store, changes, request, "tenants.apply", report.findings);
    return { body: { ...applied, warnings, subjectScheme: store.config.subjectScheme ?? null } };
  },

  getTenant: (store, { params, ifMatch }) => findTenant(store, params.id, ifMatch),

  putTenant(store, request) {
    const { id } = request.params;
    refuseConfigured(store, id);
    requireMatch(request.ifMatch, lookUp(store, id)?.etag);
    writeTenant(store, { type: "put", id, tenant: request.body, path: [] }, request, "tenant.put");
    return findTenant(store, id);
  },

  patchTenant(store, request) {
    const { id } = request.params;
    refuseConfigured(store, id);
    findTenant(store, id, request.ifMatch);
    writeTenant(store, { type: "patch", id, patch: request.body as Json, path: [] }, request, "tenant.patch");
    return findTenant(store, id);
  },

  deleteTenant(store, request) {
    const { id, release, forget } = request.params;
    const stored = store.tenants.get(id);
    if (release && forget)
      throw new Problem(422, "invalid", "A tenant can be released or forgotten, but not both.");
    if (forget && request.role !== "admin")
      throw forbidden(request.role, "admin", "Erasing a tenant's history");
    if (!release) {
      refuseConfigured(store, id);
      const isPast =
        forget && !lookUp(store, id) && !store.versions.before(id, Number.MAX_SAFE_INTEGER).next().done;
      if (isPast || store.directory.unlisted(id)) requireMatch(request.ifMatch, undefined);
      else findTenant(store, id, request.ifMatch);
    } else if (stored && stored.state !== "released" && own(store.config.tenants, id)) {
      requireMatch(request.ifMatch, etagOf(stored.revision));
    } else {
      const detail = `${quote(id)} is not both in the config and in the store.`;
      throw new Problem(409, "nothing_to_release", detail);
    }
    const type = release ? "release" : forget ? "forget" : "delete";
    writeTenant(store, { type, id }, request, `tenant.${type}`);
    return { body: { deleted: id } };
  },

  tenantUse: (store, { params: { id } }) => ({
    body: store.use.of(id, findTenant(store, id).body, store.config.subjectScheme),
  }),

  tenantCard(store, { params: { id, agent, scope } }) {
    const { card, findings } = previewCard(
      id,
      findTenant(store, id).body,
      scope?.split(" "),
      store.config,
      store.composers.of(findAgent(store, agent)),
    );
    if (!card) throw invalid(findings);
    return { body: card };
  },
};
