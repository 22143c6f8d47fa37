import type { FallbackCopy, Publication } from "../api/publication.ts";
import { FALLBACK_KEY, PUBLICATION_FORMAT } from "../api/publication.ts";
import { MINUTE, SECOND } from "../base/time.ts";
import type { Database } from "./database.ts";
import { within } from "./deadline.ts";
import { messageOf, warn } from "./log.ts";
import type { Publisher } from "./publisher.ts";

const DEADLINE = 5 * SECOND;

/** Keeps a copy of the publication in KV, for when the object cannot be reached. */
export class Fallback {
  /** Why the last write failed, if it did. */
  error: string | undefined;
  #written: number;
  #failures = 0;
  #notBefore = 0;
  #writing: Promise<void> | undefined;

  constructor(
    private readonly kv: KVNamespace,
    private readonly db: Database,
    private readonly publisher: Publisher,
  ) {
    this.#written = db.get<number>("fallback") ?? 0;
  }

  get pending(): boolean {
    return this.#written < this.publisher.revision;
  }

  get dueAt(): number {
    return this.pending ? this.#notBefore : Number.POSITIVE_INFINITY;
  }

  /**
   * Writes the copy, and never rejects. Writes run one at a time, so that an older copy cannot land on top of a newer
   * one.
   */
  flush(): Promise<void> {
    if (!this.pending) return Promise.resolve();
    // While a write is under way, the alarm has nothing to do.
    this.#notBefore = Date.now() + DEADLINE;
    this.#writing ??= this.#write().finally(() => {
      this.#writing = undefined;
    });
    return this.#writing;
  }

  async #put(value: string): Promise<void> {
    const put = this.kv.put(FALLBACK_KEY, value);
    await within(DEADLINE, put).catch((error: unknown) => {
      // A write that was given up on may still land, on top of a newer one.
      put.then(
        () => this.#note(0),
        () => {},
      );
      throw error;
    });
  }

  #note(written: number): void {
    this.db.set("fallback", written);
    this.#written = written;
  }

  async #write(): Promise<void> {
    try {
      while (this.pending) {
        const { revision } = this.publisher;
        const { gone: _, ...publication } = this.publisher.publication() as Publication & { gone: unknown };
        const modifiedAt = Math.max(...Object.values(publication.documents).map((each) => each.modifiedAt));
        const copy: FallbackCopy = { format: PUBLICATION_FORMAT, modifiedAt, ...publication };
        await this.#put(JSON.stringify(copy));
        this.#note(revision);
      }
      this.#failures = 0;
      this.#notBefore = 0;
      this.error = undefined;
    } catch (error) {
      // KV takes one write a second to a key, so even a healthy one refuses a burst.
      this.#notBefore = Date.now() + Math.min(SECOND * 2 ** this.#failures++, MINUTE);
      this.error = messageOf(error);
      warn("fallback.failed", { cause: this.error });
    }
  }
}
