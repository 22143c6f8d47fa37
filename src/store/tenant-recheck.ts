import { release } from "#built";
import { summarize } from "../api/problem.ts";
import { own } from "../base/json.ts";
import { faultsOf } from "../tenants/check.ts";
import type { Planning } from "../tenants/planner.ts";
import type { TenantRecord } from "../tenants/record.ts";
import type { Database } from "./database.ts";
import { takePage } from "./paging.ts";
import { fromRow, type TenantTable } from "./tenant-table.ts";

const STEP = 500;
const LISTED = 100;

/** After a deploy, an upgrade or a restore, finds the stored tenants that are broken, a few at a time. Only `status` relies on it. */
export class TenantRecheck {
  /** The last id that was checked, or null when all have been. */
  #after: string | null;

  constructor(
    private readonly db: Database,
    private readonly configId: string,
    private readonly store: Planning & { tenants: TenantTable },
  ) {
    const saved = db.get<{ against: string; after: string | null }>("recheck");
    this.#after = saved?.against === configId + release ? saved.after : "";
  }

  get done(): boolean {
    return this.#after === null;
  }

  /** Sets where the check goes on. With "", it starts over. */
  goOnAfter(after: string | null): void {
    this.db.set("recheck", { against: this.configId + release, after });
    this.#after = after;
  }

  step(): void {
    if (this.#after === null) return;
    const { rows, more } = takePage(this.store.tenants.after(this.#after), STEP);
    for (const row of rows)
      if (this.#faultOf(fromRow(row))) this.db.run("INSERT OR IGNORE INTO broken_tenants VALUES (?)", row.id);
    this.goOnAfter(more ? (rows.at(-1)?.id ?? null) : null);
  }

  /** The first few tenants that are still broken. Those that have been mended since are dropped from the list. */
  broken(): { id: string; message: string }[] {
    const found: { id: string; message: string }[] = [];
    const mended: string[] = [];
    for (const { id } of this.db.each<{ id: string }>("SELECT id FROM broken_tenants ORDER BY id")) {
      const message = this.#faultOf(this.store.tenants.get(id));
      if (message === undefined) mended.push(id);
      else if (found.push({ id, message }) === LISTED) break;
    }
    for (const id of mended) this.db.run("DELETE FROM broken_tenants WHERE id = ?", id);
    return found;
  }

  #faultOf(record: TenantRecord | undefined): string | undefined {
    const { directory, composers } = this.store;
    if (record?.state === "deleted" && own(directory.site.tenants, record.id))
      return "It is in the config, but was deleted and stays locked out. To admit it, run `cardseal tenants delete ID --release`.";
    const [fault] =
      record?.state === "living" ? faultsOf(record.id, record.tenant, directory, composers) : [];
    return fault && summarize(fault);
  }
}
