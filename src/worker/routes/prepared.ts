import { release } from "#built";
import { listsEtag } from "../../api/etag.ts";
import type { Document, Publication } from "../../api/publication.ts";
import { type Bytes, utf8 } from "../../base/bytes.ts";
import { SECOND, seconds } from "../../base/time.ts";
import { maxAgeAt } from "../../keys/ring.ts";
import { OPEN_CORS } from "./responses.ts";

/** How a document is shown. */
export interface Form {
  /**
   * Set for a page, which is served in place of the document. `configId` is the id of the config that the page is made
   * from.
   */
  page?: { html(): string; configId: string };
  headers?: Record<string, string>;
}

/** A burst of changes runs ahead of the clock, and RFC 9110 8.8.2.1 allows no date in the future. */
function lastModified({ modifiedAt }: Document, now: number): number {
  return Math.min(modifiedAt, seconds(now) * SECOND);
}

/** A public document with its headers, ready to send, so that a request only copies it. */
export class Prepared {
  readonly #bytes: Bytes;
  readonly #etag: string;
  readonly #maxAge: number;
  readonly #lastModified: number;
  readonly #ok: ResponseInit;
  readonly #notModified: ResponseInit;

  constructor(
    private readonly document: Document,
    publication: Publication,
    now: number,
    { page, headers }: Form = {},
    hasHybrid = false,
  ) {
    this.#bytes = utf8(page ? page.html() : document.body);
    this.#etag = page
      ? `"${release.slice(0, 8)}${page.configId.slice(0, 8)}${document.etag.slice(1)}`
      : document.etag;
    this.#maxAge = maxAgeAt(publication, now);
    this.#lastModified = lastModified(document, now);
    const caching = {
      etag: this.#etag,
      "last-modified": new Date(this.#lastModified).toUTCString(),
      "cache-control": `public, max-age=${this.#maxAge}, must-revalidate`,
      ...OPEN_CORS,
      ...(hasHybrid && { vary: "A2A-Version" }),
    };
    const content = { "content-type": "application/json", "x-content-type-options": "nosniff", ...headers };
    this.#ok = { headers: new Headers({ ...content, ...caching }) };
    this.#notModified = { status: 304, headers: new Headers(caching) };
  }

  /** Whether preparing `document` now would give the same bytes and headers. */
  isCurrent(document: Document, publication: Publication, now: number): boolean {
    return (
      document === this.document &&
      maxAgeAt(publication, now) === this.#maxAge &&
      lastModified(document, now) === this.#lastModified
    );
  }

  respond({ headers }: Request): Response {
    return this.#isUnchanged(headers)
      ? new Response(null, this.#notModified)
      : new Response(this.#bytes, this.#ok);
  }

  /** RFC 9110 13.2.2: If-Modified-Since counts only without If-None-Match. */
  #isUnchanged(headers: Headers): boolean {
    const tags = headers.get("if-none-match");
    if (tags !== null) return listsEtag(tags, this.#etag);
    const since = headers.get("if-modified-since");
    return since !== null && Date.parse(since) >= this.document.modifiedAt;
  }
}
