import { Problem, summarize } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { own, quote, sameJson } from "../../base/json.ts";
import type { Change } from "../../tenants/planner.ts";
import { takePage } from "../paging.ts";
import type { Handlers, Store } from "../store.ts";
import { writeBatch } from "./write.ts";

const PAGE = 500;

type Skipped = Result<"revertTenants">["skipped"];

/** The changes that put these tenants back as they were at `to`. Those that cannot be put back go into `skipped`. */
function* changesFor(
  { tenants, versions, config }: Store,
  ids: Iterable<string>,
  to: number,
  skipped: Skipped,
): Generator<Change> {
  for (const id of ids) {
    const now = tenants.get(id);
    const was = versions.upTo(id, to, false);
    if (own(config.tenants, id))
      skipped.push({ id, reason: "It is in the config, so a deploy puts it back." });
    else if (!now) throw new Problem(404, "not_found", `The store has never had a tenant ${quote(id)}.`);
    else if (!was && versions.isUnknown(id, to))
      skipped.push({ id, reason: "The store has no record of it at that time." });
    else if (now.state !== was?.state || !sameJson(now.tenant, was.tenant))
      yield { type: "revert", id, was, path: [id] };
  }
}

export const revertTenants: Handlers<"revertTenants">["revertTenants"] = (store, request) => {
  const { ids: named, to } = request.body;
  const query = "SELECT id FROM tenants WHERE id > ? ORDER BY id LIMIT ?";
  const ids =
    named ?? store.db.all<{ id: string }>(query, request.params.cursor ?? "", PAGE).map(({ id }) => id);
  const skipped: Skipped = [];
  const pending = changesFor(store, new Set(ids), Date.parse(to), skipped);
  // Named tenants are put back together, so that a credential can move between them.
  let { rows: changes, more } = named ? { rows: [...pending], more: false } : takePage(pending, PAGE);
  const next = (more ? changes.at(-1)?.id : !named && ids.length === PAGE ? ids.at(-1) : null) ?? null;
  for (;;) {
    try {
      const { warnings: _, ...applied } = writeBatch(store, changes, request, "tenants.revert");
      return { body: { ...applied, skipped, next } };
    } catch (error) {
      // If one tenant's old version no longer fits the config, the others must still come back.
      const findings = error instanceof Problem && !named ? (error.body.findings ?? []) : [];
      const faults = new Map(findings.map((finding) => [String(finding.path[0]), finding]));
      if (!changes.some(({ id }) => faults.has(id))) throw error;
      for (const [id, fault] of faults)
        skipped.push({ id, reason: summarize({ ...fault, path: fault.path.slice(1) }) });
      changes = changes.filter(({ id }) => !faults.has(id));
    }
  }
};
