import { sameJson } from "../base/json.ts";
import { byAge, type Key, RECENT_KEYS } from "../keys/ring.ts";
import type { Database } from "./database.ts";

/** The ring holds one more ended key than the history lists, which shows whether there are older ones. */
export const ENDED_IN_RING = RECENT_KEYS + 1;

/** Every key that there has been. Ended keys pile up for good, so only the recent ones are ever loaded together. */
export class KeyTable {
  constructor(private readonly db: Database) {}

  get(kid: string): Key | undefined {
    return this.#select("kid = ?", kid)[0];
  }

  ring(): Key[] {
    return [
      ...this.#select("key ->> 'endedAt' IS NULL"),
      ...this.endedBefore(Number.MAX_SAFE_INTEGER, "", ENDED_IN_RING),
    ].sort(byAge);
  }

  /** A page of ended keys, in the order of `endedKeys`. */
  endedBefore(endedAt: number, kid: string, count: number): Key[] {
    return this.#select(
      "(key ->> 'endedAt', kid) < (?, ?) ORDER BY key ->> 'endedAt' DESC, kid DESC LIMIT ?",
      endedAt,
      kid,
      count,
    );
  }

  /** Writes the keys that differ from those in `before`, and says how many did. */
  save(keys: readonly Key[], before: readonly Key[]): number {
    const old = new Map(before.map((key) => [key.kid, key]));
    const changed = keys.filter((key) => !sameJson(key, old.get(key.kid)));
    for (const key of changed)
      this.db.run("INSERT OR REPLACE INTO keys VALUES (?, ?)", key.kid, JSON.stringify(key));
    return changed.length;
  }

  #select(where: string, ...values: SqlStorageValue[]): Key[] {
    return this.db
      .all<{ key: string }>(`SELECT key FROM keys WHERE ${where}`, ...values)
      .map((row) => JSON.parse(row.key));
  }
}
