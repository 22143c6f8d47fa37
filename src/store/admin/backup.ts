import type { AdminRequest } from "../../api/operations.ts";
import { Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import type { Vault } from "../../keys/vault.ts";
import { record } from "../audit.ts";
import type { Row } from "../database.ts";
import { badCursor, takePage } from "../paging.ts";
import type { Handlers, Store } from "../store.ts";
import { TRUST_ROW } from "../trust.ts";
import { NOT_REVOKED } from "./named-tokens.ts";

export const BACKUP_FORMAT = 2;
const PART_ROWS = 2000;

/**
 * The tables of a backup, each with the columns that order it and the rows to take. Revocations come before tenants,
 * so a restore that is cut short revives nothing. Admin tokens come last, since the token that restores may be among
 * them.
 */
export const TABLES = [
  ["keys", "kid", "key ->> 'endedAt' IS NULL"],
  ["keys", "kid", "key ->> 'endedAt' IS NOT NULL"],
  ["meta", "name", `name = '${TRUST_ROW}'`],
  ["revoked_api_keys", "digest"],
  ["versions", "id, at"],
  ["tenants", "id"],
  ["configs", "digest, part"],
  ["deploys", "at"],
  ["cards", "digest"],
  ["publications", "agent, revision"],
  ["audit", "id"],
  ["admin_tokens", "digest", NOT_REVOKED],
  ["retired_admin_tokens", "fingerprint"],
] as const;

/** One part of a backup. It is encrypted as a whole, so its place in the backup cannot be forged. */
export interface Part {
  backup: string;
  /** The `url` that the backup was made under. Format 1 does not have this. */
  site?: string;
  index: number;
  last: boolean;
  table: (typeof TABLES)[number][0];
  rows: Row[];
}

type Position = [backup: string, index: number, table: number, after: SqlStorageValue[]];

export function keyOf(row: Row, columns: string): SqlStorageValue[] {
  return columns.split(", ").map((column) => row[column] ?? null);
}

export function vaultOf({ publisher }: Store): Vault {
  if (!publisher.vault || publisher.fault) throw new Problem(503, "master_key", publisher.fault ?? "");
  return publisher.vault;
}

async function positionAt(cursor: string | undefined, vault: Vault): Promise<Position> {
  if (cursor === undefined) return [crypto.randomUUID(), 0, 0, []];
  return JSON.parse(await vault.unseal(cursor, "cursor").catch(() => Promise.reject(badCursor())));
}

export const backup: Handlers<"backup">["backup"] = async (store, { params, actor }) => {
  const vault = vaultOf(store);
  const [backup, index, at, after] = await positionAt(params.cursor, vault);
  const [table, columns, where = "true"] = TABLES[at] ?? TABLES[0];
  if (index === 0) record(store.db, actor, "backup", { backup });
  const found = store.db.each(
    `SELECT * FROM ${table} WHERE ${where} ${after.length > 0 ? `AND (${columns}) > (${after.map(() => "?")})` : ""} ORDER BY ${columns}`,
    ...after,
  );
  const { rows, more } = takePage(found, PART_ROWS);
  const last = !more && at === TABLES.length - 1;
  const next: Position = more
    ? [backup, index + 1, at, keyOf(rows.at(-1) ?? {}, columns)]
    : [backup, index + 1, at + 1, []];
  const part: Part = { backup, site: store.config.publicUrl, index, last, table, rows };
  return {
    body: {
      format: BACKUP_FORMAT,
      part: await vault.seal(JSON.stringify(part), `backup/${BACKUP_FORMAT}`),
      next: last ? null : await vault.seal(JSON.stringify(next), "cursor"),
    },
  };
};

export type Account = Pick<Result<"restore">, "counts" | "notes">;

/** Works out what restoring one part would do, writes that in `account`, and returns the function that does it. */
export type Merge = (
  store: Store,
  part: Part,
  account: Account,
  request: AdminRequest<"restore">,
) => () => void | Promise<void>;
