import { decodeProtectedHeader } from "jose";
import type { AdminRequest } from "../../api/operations.ts";
import { Problem } from "../../api/problem.ts";
import { own, quote, sameJson } from "../../base/json.ts";
import { iso } from "../../base/time.ts";
import { baseOfKeys, isLoopback } from "../../card/urls.ts";
import { isPublished, type Key } from "../../keys/ring.ts";
import { fateOf } from "../../keys/transitions.ts";
import { SealError } from "../../keys/vault.ts";
import { planChanges } from "../../tenants/planner.ts";
import { digestsOf } from "../../tenants/record.ts";
import { shortDigest } from "../../tenants/schema.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import { record } from "../audit.ts";
import type { Row } from "../database.ts";
import type { Handlers, Store } from "../store.ts";
import { fromRow, type TenantRow } from "../tenant-table.ts";
import type { Account, Merge } from "./backup.ts";
import { BACKUP_FORMAT, keyOf, type Part, TABLES, vaultOf } from "./backup.ts";
import { mergeTrust } from "./trust.ts";

export const restore: Handlers<"restore">["restore"] = async (store, request) => {
  const { dryRun, withKeys, moved } = request.params;
  const part = await open(store, request.body);
  const { backup, index, last, table, rows } = part;
  const site = store.config.publicUrl;
  const origins = originsOf(part, site);
  if (!moved && origins.length > 0 && !origins.includes(site)) {
    const detail = `This is a backup of ${origins.at(-1)}, not of ${site}. If the site has moved, pass --moved (moved=true).`;
    throw new Problem(409, "backup_of_another_site", detail);
  }
  const account: Account = { counts: { restored: 0, kept: 0, skipped: 0, same: 0 }, notes: [] };
  const merge = own({ keys: mergeKeys, tenants: mergeTenants, meta: mergeTrust }, table) ?? mergeRows;
  const write = merge(store, part, account, request);
  if (!dryRun) {
    if (index === 0) record(store.db, request.actor, "restore", { backup, withKeys });
    await write();
  }
  return { body: { backup, index, last, table, rows: rows.length, ...account } };
};

async function open(store: Store, { format, part }: AdminRequest<"restore">["body"]): Promise<Part> {
  if (format > BACKUP_FORMAT)
    throw new Problem(
      422,
      "backup_format",
      `The backup has format ${format}, and this cardseal reads up to ${BACKUP_FORMAT}. Upgrade the Worker.`,
    );
  try {
    const opened: Part = JSON.parse(await vaultOf(store).unseal(part, `backup/${format}`));
    // Format 1 knows one agent only.
    if (opened.table === "publications") for (const row of opened.rows) row.agent ??= DEFAULT_AGENT;
    return opened;
  } catch (error) {
    if (!(error instanceof SealError)) throw error;
    throw new Problem(
      422,
      "backup_unreadable",
      `The backup cannot be opened: ${error.message}. It needs a whole copy, and its master key in CARDSEAL_MASTER_KEY.`,
    );
  }
}

/**
 * The sites that a part says it is from. In format 1 only its signatures say so, and signatures made under `dev` do
 * not.
 */
function originsOf({ site, table, rows }: Part, likely: string): string[] {
  if (site !== undefined) return [site];
  return (table === "publications" ? rows : []).flatMap(({ signatures }) => {
    const jku = new URL(decodeProtectedHeader(JSON.parse(signatures as string)[0]).jku as string);
    return isLoopback(jku) ? [] : baseOfKeys(jku, new URL(likely)).href.slice(0, -1);
  });
}

const mergeKeys: Merge = ({ publisher }, { rows }, { counts, notes }, { actor, params: { withKeys } }) => {
  const keys = rows.map((row): Key => JSON.parse(row.key as string));
  for (const key of keys) {
    const fate = fateOf(key, publisher.keys.get(key.kid), withKeys);
    const name = `The signing key ${key.kid}`;
    counts[fate === "known" ? "same" : fate === "withheld" ? "skipped" : "restored"]++;
    if (fate === "revoked") notes.push({ outcome: "restored", message: `${name} is revoked.` });
    if (fate === "withheld")
      notes.push({
        outcome: "skipped",
        message: `${name} enters the key history, but signs only with --with-keys.`,
      });
    if (fate === "restored" && isPublished(key)) {
      const message = `${name}, made at ${iso(key.createdAt)}, will be published${key.sealed ? " and sign" : ""} again. This store cannot know whether it was revoked after the backup.`;
      notes.push({ outcome: "warning", message });
    }
  }
  return () => publisher.change({ type: "restore", keys, withKeys }, { actor });
};

const mergeTenants: Merge = (store, { rows }, { counts, notes }, { actor }) => {
  const changes = rows.map((row) => ({
    type: "restore" as const,
    id: row.id as string,
    saved: fromRow(row as TenantRow),
  }));
  const plan = planChanges(changes, store);
  for (const [i, { old, next = old, access }] of plan.steps.entries()) {
    const { id, saved } = changes[i] as (typeof changes)[number];
    const name = `The tenant ${quote(id)}`;
    const note = (outcome: Exclude<keyof typeof counts, "same">, message: string): void => {
      counts[outcome]++;
      notes.push({ outcome, message });
    };
    const isLike = (other: typeof old): boolean =>
      next?.state === other?.state && sameJson(next?.tenant, other?.tenant);
    if (next === undefined || (saved.state === "living" && own(store.config.tenants, id))) {
      note("skipped", `${name} is in the config now.`);
      continue;
    }
    const regained = old
      ? digestsOf(next.tenant).filter((digest) => !digestsOf(old.tenant).includes(digest))
      : [];
    const news = new Set([
      ...access,
      ...regained.map((digest) => `gets back the API key ${shortDigest(digest)}`),
    ]);
    if (!isLike(old)) note("restored", `${name} ${[...news].join(", ") || "is as in the backup"}.`);
    else if (isLike(saved)) counts.same++;
    else note("kept", `${name} stays as it is: this store's record is the later one.`);
    if (
      saved.state === "deleted" &&
      old?.state === "living" &&
      next.state === "living" &&
      old.changed.since < saved.revision
    ) {
      const message = `${name} was deleted before the backup, but has been put in this store since. If that was a slip, delete it again.`;
      notes.push({ outcome: "warning", message });
    }
    for (const digest of digestsOf(saved.tenant).filter((each) => !digestsOf(next.tenant).includes(each)))
      notes.push({
        outcome: "skipped",
        message: `The API key ${shortDigest(digest)} of ${quote(id)} stays off: it is revoked, or a later record rules it out.`,
      });
  }
  return () => store.tenants.commit(plan, { actor, action: "restore" }, () => store.recheck.goOnAfter(""));
};

/**
 * Merges a table whose rows never change. Its names are safe to put in SQL, because the part was authenticated when it
 * was opened.
 */
const mergeRows: Merge = (store, { table, rows }, { counts, notes }, { actor }) => {
  const { db } = store;
  const [, columns] = TABLES.find(([name]) => name === table) ?? TABLES[0];
  const missing = rows.filter((row) => {
    const key = keyOf(row, columns);
    return !db.first(`SELECT 1 FROM ${table} WHERE (${columns}) = (${key.map(() => "?")})`, ...key);
  });
  counts.restored = missing.length;
  counts.same = rows.length - missing.length;
  if (table !== "revoked_api_keys") {
    const insert = (row: Row): void =>
      db.run(
        `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).fill("?")})`,
        ...Object.values(row),
      );
    const ids = new Set(table === "versions" ? missing.map(({ id }) => String(id)) : []);
    return () =>
      db.transaction(() => {
        missing.forEach(insert);
        for (const id of ids) store.versions.eraseForgotten(id);
      });
  }
  const changes = missing.map(({ digest, tenant, at }) => ({
    type: "revoke-key" as const,
    id: String(tenant),
    digest: String(digest),
    restoredAt: Number(at),
  }));
  for (const { id, digest } of changes)
    notes.push({
      outcome: "restored",
      message: `The API key ${shortDigest(digest)} of ${quote(id)} is revoked.`,
    });
  return () => store.tenants.commit(planChanges(changes, store), { actor, action: "restore" });
};
