import type { AdminRequest } from "../api/operations.ts";
import { Problem } from "../api/problem.ts";
import type { Key } from "../signing/key-ring.ts";
import { SealError, type Vault } from "../signing/vault.ts";
import { record } from "./audit.ts";
import type { Row } from "./database.ts";
import { badCursor, takePage } from "./paging.ts";
import type { Handlers, Parts } from "./parts.ts";
import { fromRow, type TenantRow } from "./tenant-table.ts";

export const BACKUP_FORMAT = 1;
const PURPOSE = `backup/${BACKUP_FORMAT}`;
const PART_ROWS = 2000;

/** Each table and the column that orders it. Revocations come first, so a restore cut short revives nothing. */
const TABLES = [
  ["keys", "kid"],
  ["revoked_api_keys", "digest"],
  ["tenants", "id"],
  ["cards", "digest"],
  ["publications", "revision"],
  ["audit", "id"],
] as const;

/** Encrypted as a whole, so its place in its backup cannot be forged. */
interface Part {
  backup: string;
  index: number;
  last: boolean;
  table: (typeof TABLES)[number][0];
  rows: Row[];
}

type Position = [backup: string, index: number, table: number, after: string | number | null];

function vaultOf({ publisher }: Parts): Vault {
  if (!publisher.vault) throw new Problem(503, "master_key", publisher.fault ?? "");
  return publisher.vault;
}

async function positionAt(cursor: string | undefined, vault: Vault): Promise<Position> {
  if (cursor === undefined) return [crypto.randomUUID(), 0, 0, null];
  return JSON.parse(await vault.unseal(cursor, "cursor").catch(() => Promise.reject(badCursor())));
}

export const BACKUP_HANDLERS: Handlers<"backup" | "restore"> = {
  async backup(parts, { params, actor }) {
    const vault = vaultOf(parts);
    if (parts.publisher.fault) throw new Problem(503, "master_key", parts.publisher.fault);
    const [backup, index, at, after] = await positionAt(params.cursor, vault);
    const [table, column] = TABLES[at] ?? TABLES[0];
    if (index === 0) record(parts.db, actor, "backup", { backup });
    const found = parts.db.each(
      `SELECT * FROM ${table} WHERE ${column} > coalesce(?, -1) ORDER BY ${column}`,
      after,
    );
    const { rows, more } = takePage(found, PART_ROWS);
    const last = !more && at === TABLES.length - 1;
    const next: Position = more
      ? [backup, index + 1, at, rows.at(-1)?.[column] as string]
      : [backup, index + 1, at + 1, null];
    const part = await vault.seal(
      JSON.stringify({ backup, index, last, table, rows } satisfies Part),
      PURPOSE,
    );
    return {
      body: {
        format: BACKUP_FORMAT,
        part,
        next: last ? null : await vault.seal(JSON.stringify(next), "cursor"),
      },
    };
  },

  async restore(parts, request) {
    const { format, part: sealed } = request.body;
    if (format !== BACKUP_FORMAT) {
      throw new Problem(
        422,
        "backup_format",
        `The backup has format ${format}, and this cardseal reads ${BACKUP_FORMAT}. Upgrade the Worker.`,
      );
    }
    const text = await vaultOf(parts)
      .unseal(sealed, PURPOSE)
      .catch((error: unknown) => {
        if (!(error instanceof SealError)) throw error;
        throw new Problem(
          422,
          "backup_unreadable",
          `The backup cannot be opened: ${error.message}. It needs a whole copy, and its master key in CARDSEAL_MASTER_KEY.`,
        );
      });
    const part: Part = JSON.parse(text);
    if (!request.params.dryRun) await merge(parts, part, request);
    return { body: { ...part, rows: part.rows.length } };
  },
};

async function merge(
  parts: Parts,
  { backup, index, table, rows }: Part,
  { actor, params }: AdminRequest<"restore">,
): Promise<void> {
  const { db, tenants, publisher, survey } = parts;
  if (table === "keys") {
    const keys = rows.map((row): Key => JSON.parse(row.key as string));
    await publisher.change({ type: "restore", keys, withKeys: params.withKeys }, { actor });
  }
  tenants.change(() => {
    for (const row of table === "keys" ? [] : rows) {
      if (table === "tenants") mergeTenant(parts, row as TenantRow);
      else
        db.run(
          `INSERT OR IGNORE INTO ${table} VALUES (${Object.keys(row)
            .map(() => "?")
            .join()})`,
          ...Object.values(row),
        );
    }
    if (table === "tenants") survey.restart();
    if (index === 0) record(db, actor, "restore", { backup, withKeys: params.withKeys });
  });
}

/** The later write wins, except that a deleted tenant stays deleted and a living one keeps its credentials. */
function mergeTenant({ tenants, config }: Parts, row: TenantRow): void {
  const mine = tenants.get(row.id);
  if (
    mine
      ? mine.deleted || mine.revision >= row.revision
      : Object.hasOwn(config.tenants, row.id) && !row.deleted
  )
    return;
  tenants.write(fromRow(row), mine, (handle) => {
    const owner = tenants.ownerOf(handle);
    return owner === undefined || (!row.deleted && tenants.get(owner)?.deleted === true);
  });
}
