import type { Listing } from "../tenants/directory.ts";
import { shortDigest } from "../tenants/schema.ts";
import type { Database } from "./database.ts";

/** Who makes a change, and what the audit calls it. */
export interface Cause {
  actor: string;
  action: string;
}

/** One version of a tenant, in the store or in the config. A tenant that leaves the config is `released`. */
export type Version = Listing & Cause & { at: number; inConfig: boolean };

type VersionRow = Record<"id" | "tenant" | "actor" | "action", string> & {
  at: number;
  in_config: number;
  state: Listing["state"];
};

const FORGET = "tenant.forget";
/** If a tenant's first version has one of these actions, the tenant had an earlier past that the store does not know. */
const GAPS = ["upgrade", "restore", FORGET];

function fromRow({ tenant, in_config, ...row }: VersionRow): Version {
  return { ...row, tenant: JSON.parse(tenant), inConfig: in_config === 1 };
}

/** Every version of every tenant. Only `forget` ever takes one away. */
export class Versions {
  constructor(private readonly db: Database) {}

  /**
   * Adds a version. Call it inside the transaction that makes the change. One tenant's times always rise, whatever the
   * clock does.
   */
  add({ id, state, tenant }: Listing, { actor, action }: Cause, inConfig = false): void {
    const insert =
      "INSERT INTO versions VALUES (?1, max(?2, coalesce((SELECT max(at) FROM versions WHERE id = ?1), 0) + 1), ?3, ?4, ?5, ?6, ?7)";
    this.db.run(insert, id, Date.now(), Number(inConfig), state, JSON.stringify(tenant), actor, action);
  }

  /** The last version up to a time, in the store or else in the config. */
  upTo(id: string, time: number, inConfig: boolean): Version | undefined {
    const query =
      "SELECT * FROM versions WHERE id = ? AND at <= ? AND in_config = ? ORDER BY at DESC LIMIT 1";
    const row = this.db.first<VersionRow>(query, id, time, Number(inConfig));
    return row && fromRow(row);
  }

  /** A tenant's versions before a time, newest first. */
  *before(id: string, time: number): Generator<Version> {
    for (const row of this.db.each<VersionRow>(
      "SELECT * FROM versions WHERE id = ? AND at < ? ORDER BY at DESC",
      id,
      time,
    ))
      yield fromRow(row);
  }

  /** Whether the store cannot say what a tenant was at a time. */
  isUnknown(id: string, time: number): boolean {
    const first = this.db.first<VersionRow>(
      "SELECT at, action FROM versions WHERE id = ? AND NOT in_config ORDER BY at LIMIT 1",
      id,
    );
    return first !== undefined && time < first.at && GAPS.includes(first.action);
  }

  /** Erases all that came before a tenant was last forgotten. A restore may have brought some of it back. */
  eraseForgotten(id: string): void {
    this.db.run(
      "DELETE FROM versions WHERE id = ?1 AND at < (SELECT max(at) FROM versions WHERE id = ?1 AND action = ?2)",
      id,
      FORGET,
    );
  }

  /** A version and the one before it, as the audit shows them. Digests are cut to the start that tells them apart. */
  detailOf(version: Version): { before: object | null; after: object | null } {
    const shown = (
      { state, tenant }: Pick<Version, "state" | "tenant"> = { state: "released", tenant: {} },
    ): object | null => {
      const apiKeys = tenant.apiKeys?.map((key) => ({ ...key, digest: shortDigest(key.digest) }));
      return state === "living" ? { ...tenant, ...(apiKeys && { apiKeys }) } : null;
    };
    return { before: shown(this.upTo(version.id, version.at - 1, version.inConfig)), after: shown(version) };
  }
}
