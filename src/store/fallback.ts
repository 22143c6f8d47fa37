import { FALLBACK_KEY } from "../api/publication.ts";
import { MINUTE, SECOND } from "../signing/time.ts";
import type { Database } from "./database.ts";
import { log, messageOf } from "./log.ts";
import type { Publisher } from "./publisher.ts";

/** Keeps a copy of the publication in KV, for when the object cannot be reached. */
export class Fallback {
  /** Why the last write failed, if it did. */
  error: string | undefined;
  readonly #kv: KVNamespace;
  readonly #db: Database;
  readonly #publisher: Publisher;
  #written: number;
  #failures = 0;
  #notBefore = 0;
  #writing: Promise<void> | undefined;

  constructor(kv: KVNamespace, db: Database, publisher: Publisher) {
    this.#kv = kv;
    this.#db = db;
    this.#publisher = publisher;
    this.#written = db.get<number>("fallback") ?? 0;
  }

  get pending(): boolean {
    return this.#written < this.#publisher.revision;
  }

  get dueAt(): number {
    return this.pending ? this.#notBefore : Number.POSITIVE_INFINITY;
  }

  /** Never rejects. One write at a time, so that an older copy cannot land on top of a newer one. */
  flush(): Promise<void> {
    if (!this.pending) return Promise.resolve();
    // If the write hangs, the alarm looks again later and not in a loop.
    this.#notBefore = Date.now() + 5 * SECOND;
    this.#writing ??= this.#write().finally(() => {
      this.#writing = undefined;
    });
    return this.#writing;
  }

  async #write(): Promise<void> {
    try {
      while (this.pending) {
        const { revision } = this.#publisher;
        await this.#kv.put(FALLBACK_KEY, JSON.stringify(this.#publisher.publication()));
        this.#db.set("fallback", revision);
        this.#written = revision;
      }
      this.#failures = 0;
      this.#notBefore = 0;
      this.error = undefined;
    } catch (error) {
      // KV takes one write a second to a key, so even a healthy one refuses a burst.
      this.#notBefore = Date.now() + Math.min(SECOND * 2 ** this.#failures++, MINUTE);
      this.error = messageOf(error);
      log("fallback.failed", { cause: this.error });
    }
  }
}
