import type { Document } from "../../api/publication.ts";
import { own } from "../../base/json.ts";
import { KiB } from "../../base/limits.ts";
import { filesOf, TIMESTAMP } from "../../signing/repository.ts";
import type { Replica } from "../memory/replica.ts";
import { Outage } from "../outage.ts";
import type { Visit } from "../visit.ts";
import { Prepared } from "./prepared.ts";
import { notFound, refuseMethod } from "./responses.ts";

/** Serves the metadata for pinned customers, out of the publication's one document `trust`. */
export class TrustRoutes {
  #unpacked: { from: Document; files: Record<string, string> } | undefined;

  constructor(private readonly replica: Replica) {}

  async handle(name: string, request: Request, visit: Visit): Promise<Response> {
    const refusal = refuseMethod(request);
    if (refusal) return refusal;
    const { replica } = this;
    // A client treats a timestamp older than one it has seen as an attack, and may have learned a file's name at
    // another location. So the object is asked first for the timestamp and for unknown files, and no location is ever
    // behind another.
    if (name === TIMESTAMP || this.#file(name) === undefined || !replica.knows("trust", visit, Date.now())) {
      visit.bytesHeld = 4 * KiB;
      replica.publication.want("trust");
      await replica.confirm(visit, 0).catch(() => {});
    }
    const publication = replica.publication.current;
    const body = this.#file(name);
    const now = Date.now();
    const document = publication?.documents.trust;
    if (!document && replica.isUnreachable) throw new Outage("the store cannot be reached");
    if (!document)
      return notFound(
        "This site has no root of trust. Its operator makes one with `cardseal trust init`, or puts it back with `cardseal trust renew`.",
      );
    if (body === undefined) return notFound();
    return new Prepared({ ...document, body }, publication, now).respond(request);
  }

  #file(name: string): string | undefined {
    const from = this.replica.publication.current?.documents.trust;
    if (from && this.#unpacked?.from !== from)
      this.#unpacked = { from, files: filesOf(JSON.parse(from.body)) };
    return from && own(this.#unpacked?.files, name);
  }
}
