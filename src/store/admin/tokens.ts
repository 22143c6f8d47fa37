import { Problem } from "../../api/problem.ts";
import { fingerprint } from "../../base/bytes.ts";
import { ADMIN_TOKEN } from "../../keys/secrets.ts";
import { record, SCHEDULE } from "../audit.ts";
import type { Database } from "../database.ts";

function isRetired(db: Database, token: string): boolean {
  return db.first("SELECT 1 FROM retired_admin_tokens WHERE fingerprint = ?", token) !== undefined;
}

/**
 * Records which admin tokens have left the Worker's secret. Secrets belong to a Worker's version, so a rollback would
 * otherwise bring old tokens back.
 */
export async function noteAdminTokens(db: Database, secret = ""): Promise<void> {
  const entries = secret.split(",").map((entry) => entry.trim());
  const current = await Promise.all(entries.filter(Boolean).map(fingerprint));
  // Every token that there has been, oldest first. The secret itself lists the newest first.
  const before = db.get<string[]>("adminTokens") ?? [];
  const seen = [...new Set([...before, ...current.toReversed()])];
  // A retired token in the secret means that there was a rollback. The newer tokens that it displaced are not retired,
  // because nobody chose to remove them.
  const isRollback = current.some((token) => isRetired(db, token));
  const judged = isRollback
    ? seen.slice(
        0,
        seen.findLastIndex((token) => current.includes(token)),
      )
    : seen;
  db.transaction(() => {
    for (const token of judged.filter((each) => !current.includes(each) && !isRetired(db, each))) {
      db.run("INSERT INTO retired_admin_tokens VALUES (?, ?)", token, Date.now());
      record(db, SCHEDULE, "admin-token.retired", { token });
    }
    if (seen.length > before.length) db.set("adminTokens", seen);
  });
}

/** `actor` is `token:` and a fingerprint. */
export function refuseRetiredToken(db: Database, actor: string): void {
  if (!isRetired(db, actor.replace("token:", ""))) return;
  const detail = `This token was once taken out of ${ADMIN_TOKEN}, so it stays refused, even after a rollback. Set a new one with \`wrangler secret put ${ADMIN_TOKEN}\`.`;
  throw new Problem(401, "token_retired", detail);
}
