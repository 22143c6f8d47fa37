import { MiB } from "../base/limits.ts";
import { credentialsOf, nameOf, namesOf } from "../tenants/credentials.ts";
import type { Listing, Lookup } from "../tenants/directory.ts";
import type { Plan } from "../tenants/planner.ts";
import type { TenantRecord } from "../tenants/record.ts";
import type { Tenant } from "../tenants/schema.ts";
import type { Database } from "./database.ts";
import type { Cause, Versions } from "./versions.ts";

/** Format 1 has no `changed`. */
export type TenantRow = {
  id: string;
  tenant: string;
  deleted: number;
  revision: number;
  changed: string | null;
};

/** A record's state, by the value of the column `deleted`. */
const STATES = ["living", "deleted", "released"] as const;

export function fromRow(row: TenantRow): TenantRecord {
  const { revision, changed } = row;
  return {
    ...listingOf(row),
    revision,
    // A record of format 1 does not say which keys were taken off, so every key that it lacks counts as taken off when
    // it was written.
    changed: changed ? JSON.parse(changed) : { at: {}, since: revision },
  };
}

/**
 * The query for the tenants under a name. A row of `handles` is a credential's name and then its scheme. A subject's
 * name also holds a tenant id, as JSON.
 */
const idsUnder = (name: string): string => `
  SELECT tenant FROM handles WHERE handle >= ${name} AND handle < ${name} || char(1114111)
  UNION ALL SELECT substr(${name}, 9, length(${name}) - 9) ->> '$' WHERE ${name} LIKE 'subject:%'`;
const NAMED = `WITH ids (id) AS (${idsUnder("?1")}) SELECT id, tenant, deleted FROM ids CROSS JOIN tenants USING (id)`;
const LOOK_UP = `SELECT lookups.key AS lookup, tenants.id, tenant, deleted
  FROM json_each(?) lookups CROSS JOIN json_each(lookups.value) names CROSS JOIN tenants ON tenants.id IN (${idsUnder("names.value")})`;

function listingOf({ id, tenant, deleted }: TenantRow): Listing {
  return { id, tenant: JSON.parse(tenant), state: STATES[deleted] ?? "deleted" };
}

const ANSWER_CHARACTERS = MiB;
/** An isolate that has missed more writes than this, or more names, drops all that it knows of tenants. */
const KEPT_CHANGES = 1000;
const MAX_CHANGED = 5000;

interface Tally {
  /** Rises with every change that could alter a caller's answer. Isolates compare it. */
  revision: number;
  living: number;
}

/** The stored tenants, and the index from their credentials to them. */
export class TenantTable implements Lookup {
  #tally: Tally;

  constructor(
    private readonly db: Database,
    private readonly versions: Versions,
  ) {
    this.#tally = db.get<Tally>("tenants") ?? { revision: 0, living: 0 };
  }

  get revision(): number {
    return this.#tally.revision;
  }

  get nextRevision(): number {
    return Math.max(this.revision + 1, Date.now());
  }

  get living(): number {
    return this.#tally.living;
  }

  get(id: string): TenantRecord | undefined {
    const row = this.db.first<TenantRow>("SELECT * FROM tenants WHERE id = ?", id);
    return row && fromRow(row);
  }

  /** The tenants after this id, in the order of their ids. Deleted tenants are included. */
  after(id: string): Iterable<TenantRow> {
    return this.db.each<TenantRow>("SELECT * FROM tenants WHERE id > ? ORDER BY id", id);
  }

  named(name: string): Listing[] {
    return this.db.all<TenantRow>(NAMED, name).map(listingOf);
  }

  /** The tenants that the names lead to, for as many of the lookups as fit in one answer. */
  lookUp(lookups: readonly string[][]): { listings: Listing[]; answered: number } {
    const listings = new Map<string, Listing>();
    let size = 0;
    let last = 0;
    for (const { lookup, ...row } of this.db.each<TenantRow & { lookup: number }>(
      LOOK_UP,
      JSON.stringify(lookups),
    )) {
      if (size > ANSWER_CHARACTERS && lookup > last)
        return { listings: [...listings.values()], answered: lookup };
      if (listings.has(row.id)) continue;
      listings.set(row.id, listingOf(row));
      size += row.tenant.length;
      last = lookup;
    }
    return { listings: [...listings.values()], answered: lookups.length };
  }

  /** The digests of the revoked API keys among these names. */
  revokedAmong(names: readonly string[]): string[] {
    const query = "SELECT digest FROM json_each(?) CROSS JOIN revoked_api_keys ON digest = substr(value, 5)";
    return this.db.all<{ digest: string }>(query, JSON.stringify(names)).map(({ digest }) => digest);
  }

  /** The names whose tenants have changed since a revision, or undefined if that is too long ago or too many. */
  changedSince(revision: number): string[] | undefined {
    if (revision === this.revision) return [];
    const changed: string[] = [];
    for (const { previous, names } of this.db.each<{ previous: number; names: string | null }>(
      "SELECT * FROM changes WHERE previous >= ?",
      revision,
    )) {
      if (
        names === null ||
        (changed.length === 0 && previous !== revision) ||
        changed.push(...JSON.parse(names)) > MAX_CHANGED
      )
        return undefined;
    }
    return changed.length > 0 ? changed : undefined;
  }

  /** The stored API keys that expire between two times, soonest first. */
  expiring(from: number, until: number, limit: number): { id: string; digest: string; expires: number }[] {
    const query =
      "SELECT tenant AS id, substr(handle, 5) AS digest, expires FROM handles WHERE expires > ? AND expires <= ? ORDER BY expires LIMIT ?";
    return this.db.all(query, from, until, limit);
  }

  isRevoked(digest: string): boolean {
    return this.db.first("SELECT 1 FROM revoked_api_keys WHERE digest = ?", digest) !== undefined;
  }

  /** Writes a plan, in one transaction with `alongside`. Nothing may be awaited between making the plan and this call. */
  commit({ steps, revision, growth }: Plan, cause: Cause, alongside?: () => void): void {
    const db = this.db;
    const tally = { revision, living: this.living + growth };
    const changed: string[] = [];
    db.transaction(() => {
      for (const { change, old, next } of steps) {
        if (change.type === "revoke-key") {
          db.run(
            "INSERT OR IGNORE INTO revoked_api_keys VALUES (?, ?, ?)",
            change.digest,
            change.id,
            change.restoredAt ?? Date.now(),
          );
          changed.push(nameOf.apiKey(change.digest));
        }
        if (next === undefined) continue;
        this.#write(next, old);
        this.versions.add(next, cause);
        changed.push(...new Set([...namesOf(next), ...namesOf(old ?? next)]));
        // A backup may come from a clock that ran ahead, and later writes must still be the later ones.
        tally.revision = Math.max(tally.revision, next.revision);
      }
      alongside?.();
      if (changed.length === 0) return;
      const names = JSON.stringify(changed);
      db.run(
        "INSERT INTO changes VALUES (?, ?)",
        this.revision,
        names.length > ANSWER_CHARACTERS / 4 ? null : names,
      );
      db.run(
        "DELETE FROM changes WHERE previous < (SELECT previous FROM changes ORDER BY previous DESC LIMIT 1 OFFSET ?)",
        KEPT_CHANGES,
      );
      db.set("tenants", tally);
    });
    if (changed.length > 0) this.#tally = tally;
  }

  #write({ id, state, tenant, revision, changed }: TenantRecord, old: TenantRecord | undefined): void {
    const row = [id, JSON.stringify(tenant), STATES.indexOf(state), revision, JSON.stringify(changed)];
    this.db.run("INSERT OR REPLACE INTO tenants VALUES (?, ?, ?, ?, ?)", ...row);
    const before = handlesOf(id, old?.tenant ?? {});
    const after = handlesOf(id, tenant);
    for (const handle of before.keys())
      if (!after.has(handle)) this.db.run("DELETE FROM handles WHERE handle = ? AND tenant = ?", handle, id);
    for (const [handle, expires] of after)
      if (before.get(handle) !== expires)
        this.db.run("INSERT OR REPLACE INTO handles VALUES (?, ?, ?)", handle, id, expires);
  }
}

/** A tenant's rows in `handles`, each with its expiry. */
function handlesOf(id: string, tenant: Tenant): Map<string, number | null> {
  const handles = new Map<string, number | null>(
    credentialsOf(id, tenant).map(({ name, scheme }) => [name + scheme, null]),
  );
  for (const { digest, expires } of tenant.apiKeys ?? [])
    if (expires) handles.set(nameOf.apiKey(digest), Date.parse(expires));
  return handles;
}
