import type { StoredTenants, TenantRecord } from "../config/directory.ts";
import { listedClaims } from "../config/handles.ts";
import type { Tenant } from "../config/tenant.ts";
import type { Database } from "./database.ts";

export type TenantRow = { id: string; tenant: string; deleted: number; revision: number };

export interface StoredTenant extends TenantRecord {
  id: string;
  revision: number;
}

export function fromRow({ id, tenant, deleted, revision }: TenantRow): StoredTenant {
  return { id, revision, tenant: JSON.parse(tenant), deleted: deleted === 1 };
}

interface Tally {
  /** Rises with every change that could alter a caller's answer. Isolates compare it. */
  revision: number;
  living: number;
}

/** The stored tenants, and the index from their credentials to them. */
export class TenantTable implements StoredTenants {
  /** The survey sets this. */
  areAllSound = false;
  readonly #db: Database;
  #tally: Tally;

  constructor(db: Database) {
    this.#db = db;
    this.#tally = db.get<Tally>("tenants") ?? { revision: 0, living: 0 };
  }

  get revision(): number {
    return this.#tally.revision;
  }

  get living(): number {
    return this.#tally.living;
  }

  get(id: string): StoredTenant | undefined {
    const row = this.#db.first<TenantRow>("SELECT * FROM tenants WHERE id = ?", id);
    return row && fromRow(row);
  }

  /** Deleted ones too, in the order of their ids. */
  after(id: string): Iterable<TenantRow> {
    return this.#db.each<TenantRow>("SELECT * FROM tenants WHERE id > ? ORDER BY id", id);
  }

  ownersOf(handle: string): string[] {
    return this.#db
      .all<{ tenant: string }>("SELECT tenant FROM handles WHERE handle = ?", handle)
      .map(({ tenant }) => tenant);
  }

  hasHandleWithPrefix(prefix: string): boolean {
    const row = this.#db.first<{ handle: string }>(
      "SELECT handle FROM handles WHERE handle >= ? ORDER BY handle LIMIT 1",
      prefix,
    );
    return row?.handle.startsWith(prefix) ?? false;
  }

  isRevoked(digest: string): boolean {
    return this.#db.first("SELECT 1 FROM revoked_api_keys WHERE digest = ?", digest) !== undefined;
  }

  /** Runs writes as one transaction under a new revision. */
  change(work: (revision: number) => void): void {
    const before = this.#tally;
    this.#tally = { ...before, revision: Math.max(before.revision + 1, Date.now()) };
    try {
      this.#db.transaction(() => {
        work(this.revision);
        this.#db.set("tenants", this.#tally);
      });
    } catch (error) {
      this.#tally = before;
      throw error;
    }
  }

  /** Within `change`: replaces `old` with `record`. */
  write(record: StoredTenant, old: StoredTenant | undefined): void {
    const { id, tenant, deleted, revision } = record;
    if (old) this.erase(old);
    this.#db.run(
      "INSERT INTO tenants VALUES (?, ?, ?, ?)",
      id,
      JSON.stringify(tenant),
      Number(deleted),
      revision,
    );
    for (const { handle } of listedClaims(tenant)) {
      this.#db.run("INSERT OR IGNORE INTO handles VALUES (?, ?)", handle, id);
    }
    if (!deleted) this.#tally.living++;
  }

  /** Within `change`: leaves no trace of a tenant, so it locks nobody out. */
  erase({ id, tenant, deleted }: StoredTenant): void {
    this.#db.run("DELETE FROM tenants WHERE id = ?", id);
    for (const { handle } of listedClaims(tenant))
      this.#db.run("DELETE FROM handles WHERE handle = ? AND tenant = ?", handle, id);
    if (!deleted) this.#tally.living--;
  }

  /** Within `change`. */
  revokeApiKey(digest: string, tenant: string, at: number): void {
    this.#db.run("INSERT OR IGNORE INTO revoked_api_keys VALUES (?, ?, ?)", digest, tenant, at);
  }

  withoutRevokedKeys(tenant: Tenant): Tenant {
    return tenant.apiKeys
      ? { ...tenant, apiKeys: tenant.apiKeys.filter(({ digest }) => !this.isRevoked(digest)) }
      : tenant;
  }
}
