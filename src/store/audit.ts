import type { Result } from "../api/results.ts";
import { iso } from "../base/time.ts";
import type { Database } from "./database.ts";
import { log } from "./log.ts";
import { idBelow, type PageRequest, takePage } from "./paging.ts";
import type { Versions } from "./versions.ts";

/** The actor of what the store does by itself. */
export const SCHEDULE = "schedule";

/**
 * Adds an audit entry. Call it inside the transaction that makes the change. Ids follow the clock, so a restore
 * interleaves two stores' entries.
 */
export function record(db: Database, actor: string, action: string, detail: Record<string, unknown>): void {
  const now = Date.now();
  const insert =
    "INSERT INTO audit VALUES (max(coalesce((SELECT max(id) FROM audit), 0) + 1, ?), ?, ?, ?, ?)";
  db.run(insert, now * 1000, now, actor, action, JSON.stringify(detail));
  if (!action.startsWith("tenant")) log(action, { actor, ...detail });
}

export function readAudit(db: Database, versions: Versions, { cursor, limit }: PageRequest): Result<"audit"> {
  type Entry = { id: number; at: number; actor: string; action: string; detail: string };
  const found = db.each<Entry>("SELECT * FROM audit WHERE id < ? ORDER BY id DESC", idBelow(cursor));
  // An entry holds only its tenant's id and the time of a version, so that a tenant can be forgotten. This fills in the
  // rest.
  function* withVersions(): Generator<Omit<Entry, "detail"> & { detail: Record<string, unknown> }> {
    for (const row of found) {
      const { versionAt, ...detail } = JSON.parse(row.detail);
      const version = versionAt && versions.upTo(detail.id, versionAt, false);
      yield { ...row, detail: { ...detail, ...(version && versions.detailOf(version)) } };
    }
  }
  const { rows, more } = takePage(withVersions(), limit);
  const entries = rows.map(({ id: _, ...row }) => ({ ...row, at: iso(row.at) }));
  return { entries, next: more ? String(rows.at(-1)?.id) : null };
}
