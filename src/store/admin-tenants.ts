import type { AdminRequest } from "../api/operations.ts";
import { invalid, MAX_FINDINGS, Problem } from "../api/problem.ts";
import type { Result } from "../api/results.ts";
import { Report } from "../card/findings.ts";
import { own, quote } from "../card/json.ts";
import { parseWith } from "../config/parse.ts";
import { type Tenant, tenantIdSchema, tenantSchema } from "../config/tenant.ts";
import { record } from "./audit.ts";
import { badCursor, takePage } from "./paging.ts";
import type { Answer, Handlers, Parts } from "./parts.ts";
import { etagOf, requireMatch } from "./precondition.ts";
import { fromRow } from "./tenant-table.ts";
import { commitWrites, type Put, planWrites } from "./tenant-writes.ts";

type Names =
  | "listTenants"
  | "applyTenants"
  | "getTenant"
  | "putTenant"
  | "deleteTenant"
  | "tenantCard"
  | "addApiKey"
  | "revokeApiKey";
type Asked = Pick<AdminRequest<"getTenant">, "params" | "ifMatch" | "actor">;

function lookUp({ tenants, config }: Parts, id: string): Required<Answer<Tenant>> | undefined {
  const stored = tenants.get(id);
  const tenant = stored?.tenant ?? own(config.tenants, id);
  if (tenant === undefined || stored?.deleted) return undefined;
  return { body: tenants.withoutRevokedKeys(tenant), etag: etagOf(stored?.revision ?? config.id) };
}

function find(parts: Parts, { params: { id }, ifMatch }: Asked): Required<Answer<Tenant>> {
  const found = lookUp(parts, id);
  if (!found)
    throw new Problem(
      404,
      "not_found",
      `There is no tenant ${quote(id)}. \`cardseal tenants list\` shows them.`,
    );
  requireMatch(ifMatch, found.etag);
  return found;
}

function refuseConfigured({ config }: Parts, id: string): void {
  if (own(config.tenants, id)) {
    throw new Problem(
      409,
      "tenant_in_config",
      `The tenant ${quote(id)} is in the config. Change it there and deploy.`,
    );
  }
}

function put(
  parts: Parts,
  { params: { id }, actor }: Asked,
  tenant: Tenant,
  action: string,
  detail = {},
): Answer<Tenant> {
  commitWrites(parts, planWrites(parts, [{ id, tenant, path: [] }], []), () =>
    record(parts.db, actor, action, { id, ...detail }),
  );
  return find(parts, { params: { id }, actor, ifMatch: null });
}

function* listed(
  { config, tenants }: Parts,
  cursor = "config:",
): Generator<Result<"listTenants">["tenants"][number]> {
  const [, source, after = ""] = /^(config|store):(.*)$/s.exec(cursor) ?? [];
  if (source === undefined) throw badCursor();
  const configured = source === "config" ? Object.keys(config.tenants).sort() : [];
  for (const id of configured.filter((name) => name > after)) {
    yield { id, source: "config" as const, tenant: tenants.withoutRevokedKeys(config.tenants[id] ?? {}) };
  }
  for (const row of tenants.after(source === "store" ? after : "")) {
    if (!row.deleted)
      yield { id: row.id, source: "store" as const, tenant: tenants.withoutRevokedKeys(fromRow(row).tenant) };
  }
}

export const TENANT_HANDLERS: Handlers<Names> = {
  listTenants(parts, { params }) {
    const { rows, more } = takePage(listed(parts, params.cursor), params.limit);
    const last = rows.at(-1);
    return { body: { tenants: rows, next: more && last ? `${last.source}:${last.id}` : null } };
  },

  applyTenants(parts, { params, body, actor }) {
    const report = new Report();
    const puts = body.put.flatMap((entry, i): Put[] => {
      const id = parseWith(tenantIdSchema, entry.id, ["put", i, "id"], report);
      const path = ["put", i, "tenant"];
      const tenant = parseWith(tenantSchema, entry.tenant ?? {}, path, report);
      return id !== undefined && tenant ? [{ id, tenant, path }] : [];
    });
    for (const id of body.delete) refuseConfigured(parts, id);
    const plan = planWrites(parts, puts, body.delete, report.findings);
    const ids = (deleted: boolean): string[] =>
      plan.writes.filter((write) => write.deleted === deleted).map(({ id }) => id);
    if (!params.dryRun)
      commitWrites(parts, plan, () =>
        record(parts.db, actor, "tenants.apply", { put: ids(false), deleted: ids(true) }),
      );
    return {
      body: {
        ...plan.counts,
        warnings: plan.warnings.slice(0, MAX_FINDINGS),
        subjectScheme: parts.directory.subjectScheme ?? null,
      },
    };
  },

  getTenant: find,

  putTenant(parts, request) {
    refuseConfigured(parts, request.params.id);
    requireMatch(request.ifMatch, lookUp(parts, request.params.id)?.etag);
    return put(parts, request, request.body, "tenant.put");
  },

  deleteTenant(parts, request) {
    const { tenants, config, db } = parts;
    const { id, release } = request.params;
    const audit = (): void => record(db, request.actor, release ? "tenant.release" : "tenant.delete", { id });
    const stored = tenants.get(id);
    if (!release) {
      refuseConfigured(parts, id);
      find(parts, request);
      commitWrites(parts, planWrites(parts, [], [id]), audit);
    } else if (stored && own(config.tenants, id)) {
      requireMatch(request.ifMatch, etagOf(stored.revision));
      tenants.change(() => {
        tenants.erase(stored);
        audit();
      });
    } else {
      throw new Problem(
        409,
        "nothing_to_release",
        `${quote(id)} is not both in the config and in the store.`,
      );
    }
    return { body: { deleted: id } };
  },

  tenantCard(parts, request) {
    const { composer } = parts.directory;
    const tenant = find(parts, request).body;
    const scopes = request.params.scope?.split(" ") ?? tenant.scopes ?? [];
    const { card, findings } = composer.compose(
      composer.profilesFor(tenant, (scope) => scopes.includes(scope)),
      tenant.card,
      ["card"],
    );
    if (!card) throw invalid(findings);
    return { body: card };
  },

  addApiKey(parts, request) {
    const { body: key } = request;
    refuseConfigured(parts, request.params.id);
    const tenant = find(parts, request).body;
    if (parts.tenants.isRevoked(key.digest))
      throw new Problem(409, "key_revoked", "That key was revoked, which is for good. Issue another.");
    const apiKeys = [...(tenant.apiKeys ?? []).filter(({ digest }) => digest !== key.digest), key];
    const report = new Report();
    const grown = parseWith(tenantSchema, { ...tenant, apiKeys }, [], report);
    if (!grown) throw invalid(report.findings);
    return put(parts, request, grown, "tenant.add-key", { key: shortDigest(key.digest), label: key.label });
  },

  revokeApiKey(parts, request) {
    const { tenants, config, db } = parts;
    const { id } = request.params;
    const { key } = request.body;
    const start = `sha256:${key.toLowerCase().replace(/^sha256:/, "")}`;
    // A key must be revocable even while its id is both in the config and in the store.
    const all = [
      ...(find(parts, request).body.apiKeys ?? []),
      ...(tenants.withoutRevokedKeys(own(config.tenants, id) ?? {}).apiKeys ?? []),
    ];
    const isMeant = ({ digest, label }: (typeof all)[number]): boolean =>
      label === key || (start.length >= 15 && digest.startsWith(start));
    const [digest, another] = new Set(all.filter(isMeant).map((match) => match.digest));
    if (digest === undefined)
      throw new Problem(
        404,
        "not_found",
        `${quote(id)} has no live key with that label or digest. \`cardseal tenants show\` lists them.`,
      );
    if (another)
      throw new Problem(
        409,
        "ambiguous",
        `Several keys match, such as ${shortDigest(digest)} and ${shortDigest(another)}; the first is the older. Name one by its digest.`,
      );
    const stored = tenants.get(id);
    tenants.change((revision) => {
      tenants.revokeApiKey(digest, id, Date.now());
      if (stored)
        tenants.write({ ...stored, revision, tenant: tenants.withoutRevokedKeys(stored.tenant) }, stored);
      record(db, request.actor, "tenant.revoke-key", { id, key: shortDigest(digest) });
    });
    return { body: { revoked: digest } };
  },
};

function shortDigest(digest: string): string {
  return digest.slice(0, 19);
}
