import type { FallbackCopy, Publication } from "../../api/publication.ts";
import { agentOfCard, cardNames } from "../../api/publication.ts";
import type { Answer, Question } from "../../api/sync.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";

/** The part of the publication that an isolate has been asked for. So a cold isolate fetches one agent's card, and not all. */
export class HeldPublication {
  /** Replaced whole whenever anything in it changes. */
  current: Publication | undefined;
  readonly #wanted = new Set(["jwks", "keyHistory", ...cardNames(DEFAULT_AGENT)]);
  /** The names that the object last answered for. */
  #asked: ReadonlySet<string> = new Set();
  /** The question's list of ETags, which is made again only after a change. */
  #etags: string | undefined;

  serves(name: string, now: number): boolean {
    return this.current?.documents[name] !== undefined && now < this.current.expiresAt;
  }

  hasAskedFor(name: string): boolean {
    return this.#asked.has(name);
  }

  /** Asks for a document from now on. A card is always held together with its hybrid. */
  want(name: string): void {
    const agent = agentOfCard(name);
    for (const each of agent === undefined ? [name] : cardNames(agent)) this.#wanted.add(each);
    this.#etags = undefined;
  }

  /** Returns the publication's part of a question to the object, and the function that takes in the answer. */
  ask(): { question: Pick<Question, "publication" | "documents">; take(news: Answer["publication"]): void } {
    const { revision = 0, documents: held = {} } = this.current ?? {};
    const isSame = this.#asked.size === this.#wanted.size;
    const names = isSame ? this.#asked : new Set(this.#wanted);
    this.#etags ??= JSON.stringify(
      Object.fromEntries([...names].map((name) => [name, held[name]?.etag ?? ""])),
    );
    const take = (news: Answer["publication"]): void => {
      this.#asked = names;
      if (!news) return;
      const { gone, ...publication } = news;
      const documents = { ...held, ...publication.documents };
      for (const name of gone) delete documents[name];
      this.#replace({ ...publication, documents });
    };
    return { question: { publication: isSame ? revision : 0, documents: this.#etags }, take };
  }

  /**
   * Takes KV's copy unless that is older, and returns whether it was newer. The copy has every document, so all are
   * kept current from then on.
   */
  takeCopy({ revision, expiresAt, maxAge, modifiedAt, documents }: FallbackCopy): boolean {
    const mine = this.current?.revision ?? 0;
    if (revision < mine) return false;
    for (const [name, document] of Object.entries(documents)) {
      document.modifiedAt ??= modifiedAt;
      this.want(name);
    }
    this.#replace({ revision, expiresAt, maxAge, documents });
    return revision > mine;
  }

  #replace(publication: Publication): void {
    this.current = publication;
    this.#etags = undefined;
  }
}
