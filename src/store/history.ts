import { Problem } from "../api/problem.ts";
import type { Result } from "../api/results.ts";
import { iso } from "../base/time.ts";
import type { Signer } from "../keys/vault.ts";
import { servedText } from "../signing/jws.ts";
import type { Database } from "./database.ts";
import type { Edition } from "./documents.ts";
import { idBelow, type PageRequest, takePage } from "./paging.ts";

/** Keeps each distinct card once, and each publication's signatures, so the served bytes can be rebuilt. */
export function recordPublication(
  db: Database,
  {
    revision,
    at,
    expiresAt,
    signers,
  }: { revision: number; at: number; expiresAt: number; signers: readonly Signer[] },
  signed: Edition["signed"],
  withdrawn: readonly string[],
): void {
  const insert = "INSERT OR REPLACE INTO publications VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
  const kids = JSON.stringify(signers.map(({ kid }) => kid));
  for (const { agent, card } of signed) {
    const last = db.first(
      "SELECT digest, kids FROM publications WHERE agent = ? ORDER BY revision DESC LIMIT 1",
      agent.name,
    );
    const isNew = last?.digest !== card.digest || last.kids !== kids;
    if (last?.digest !== card.digest)
      db.run("INSERT OR IGNORE INTO cards VALUES (?, ?, ?)", card.digest, agent.card.version, card.payload);
    db.run(insert, agent.name, revision, at, expiresAt, card.digest, kids, card.signatures, Number(isNew));
  }
  // A row without a card ends the history of an agent that has been removed or made private.
  for (const agent of withdrawn) db.run(insert, agent, revision, at, at, "", "[]", "[]", 1);
}

type Entry = Record<"version" | "digest" | "kids", string> &
  Record<"revision" | "at", number> & { until: number | null };

export function readHistory(db: Database, agent: string, { cursor, limit }: PageRequest): Result<"history"> {
  const entries = db.each<Entry>(
    `SELECT revision, at, version, digest, kids,
       (SELECT at FROM publications WHERE agent = p.agent AND is_new AND revision > p.revision ORDER BY revision LIMIT 1) AS until
     FROM publications p JOIN cards USING (digest) WHERE agent = ? AND is_new AND revision < ? ORDER BY revision DESC`,
    agent,
    idBelow(cursor),
  );
  const { rows, more } = takePage(entries, limit);
  const history = rows.map(({ at, until, version, digest, kids }) => {
    return { from: iso(at), until: iso(until ?? undefined), version, digest, kids: JSON.parse(kids) };
  });
  return { history, next: more ? String(rows.at(-1)?.revision) : null };
}

export function cardAt(db: Database, agent: string, time: number): Result<"cardAt"> {
  const row = db.first<{ payload: string; signatures: string; expires_at: number }>(
    "SELECT payload, signatures, expires_at FROM publications LEFT JOIN cards USING (digest) WHERE agent = ? AND at <= ? ORDER BY revision DESC LIMIT 1",
    agent,
    time,
  );
  if (!row || row.expires_at <= time || time > Date.now())
    throw new Problem(404, "not_found", `No card was served at ${iso(time)}.`);
  return JSON.parse(servedText(row));
}
