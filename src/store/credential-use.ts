import type { Result } from "../api/results.ts";
import { DAY, iso } from "../base/time.ts";
import { type CredentialName, credentialsOf } from "../tenants/credentials.ts";
import type { Directory } from "../tenants/directory.ts";
import type { Tenant } from "../tenants/schema.ts";
import type { Database } from "./database.ts";

/** A row is written only if its day changes. */
const SAVE = `INSERT INTO credential_use SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(?) WHERE true
  ON CONFLICT DO UPDATE SET day = excluded.day WHERE day < excluded.day`;
const MOST_UNSAVED = 5000;

/** The day on which each tenant's credentials were last presented. It is saved a little later, so that no caller waits for a write. */
export class CredentialUse {
  #unsaved: [tenant: string, handle: string, day: number][] = [];

  constructor(private readonly db: Database) {
    if (db.get("useSince") === undefined) db.set("useSince", Date.now());
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.length > 0;
  }

  /** Records that these credentials were presented. One that belongs to no tenant is not recorded. */
  note(used: readonly CredentialName[], directory: Directory): void {
    const day = Math.floor(Date.now() / DAY);
    for (const credential of used)
      for (const { id } of directory.ownersOf(credential))
        this.#unsaved.push([id, credential.name + credential.scheme, day]);
    if (this.#unsaved.length > MOST_UNSAVED) this.save();
  }

  save(): void {
    if (this.hasUnsaved) this.db.run(SAVE, JSON.stringify(this.#unsaved.splice(0)));
  }

  of(id: string, tenant: Tenant, subjectScheme: string | undefined): Result<"tenantUse"> {
    const rows = this.db.all<{ handle: string; day: number }>(
      "SELECT handle, day FROM credential_use WHERE tenant = ?",
      id,
    );
    const days = new Map(rows.map(({ handle, day }) => [handle, iso(day * DAY).slice(0, 10)]));
    const credentials = credentialsOf(id, tenant, subjectScheme).map(({ name, scheme, subject }) => ({
      credential: subject ?? name.slice(name.indexOf(":") + 1),
      scheme,
      lastUsed: days.get(name + scheme) ?? null,
    }));
    return { since: iso(this.db.get<number>("useSince") ?? 0), credentials };
  }
}
