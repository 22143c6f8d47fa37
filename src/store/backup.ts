import type { AdminRequest } from "../api/operations.ts";
import { Problem } from "../api/problem.ts";
import type { Key } from "../signing/key-ring.ts";
import { SealError, type Vault } from "../signing/vault.ts";
import { record } from "./audit.ts";
import type { Row } from "./database.ts";
import { badCursor, takePage } from "./paging.ts";
import type { Handlers, Parts } from "./parts.ts";
import { fromRow, type StoredTenant, type TenantRow } from "./tenant-table.ts";

const BACKUP_FORMAT = 1;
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
    const rest = after === null ? [] : [after];
    const found = parts.db.each(
      `SELECT * FROM ${table} ${after === null ? "" : `WHERE ${column} > ?`} ORDER BY ${column}`,
      ...rest,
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
  if (index === 0) record(db, actor, "restore", { backup, withKeys: params.withKeys });
  if (table === "keys") {
    const keys = rows.map((row): Key => JSON.parse(row.key as string));
    return publisher.change({ type: "restore", keys, withKeys: params.withKeys }, { actor });
  }
  tenants.change(() => {
    if (table === "tenants") {
      for (const row of rows) mergeTenant(parts, fromRow(row as TenantRow));
      return survey.restart();
    }
    // The names are ours: the part was authenticated when it was opened.
    for (const row of rows) {
      const columns = Object.keys(row);
      db.run(
        `INSERT OR IGNORE INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`,
        ...Object.values(row),
      );
    }
  });
}

/** The later write wins, except that a deleted tenant stays deleted. */
function mergeTenant({ tenants, config }: Parts, saved: StoredTenant): void {
  const mine = tenants.get(saved.id);
  const isOutdated = mine !== undefined && (mine.deleted || mine.revision >= saved.revision);
  const hasMovedToConfig = !saved.deleted && Object.hasOwn(config.tenants, saved.id);
  if (!isOutdated && !hasMovedToConfig) tenants.write(saved, mine);
}
