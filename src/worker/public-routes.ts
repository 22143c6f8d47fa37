import { listsEtag } from "../api/etag.ts";
import { Problem } from "../api/problem.ts";
import type { Document, Publication } from "../api/publication.ts";
import { WELL_KNOWN } from "../card/urls.ts";
import { basePathOf, type Config } from "../config/config.ts";
import { PAGE_HEADERS, PAGE_VERSION, pageHtml } from "../page/shell.ts";
import { type Bytes, utf8 } from "../signing/digest.ts";
import { maxAgeAt } from "../signing/key-ring.ts";
import type { Env } from "../store/env.ts";
import { requestedVersion } from "./a2a-version.ts";
import type { Replica } from "./replica.ts";
import { OPEN_CORS, preflight, problemResponse } from "./responses.ts";

export type DocumentName = keyof Publication["documents"] | "page";

/** A document made ready to send, so that a request only copies it. */
interface Prepared {
  bytes: Bytes;
  etag: string;
  maxAge: number;
  ok: ResponseInit;
  notModified: ResponseInit;
}

/** Serves the publication from memory. Nothing here signs or canonicalizes. */
export class PublicRoutes {
  /** By whole path. */
  readonly paths: ReadonlyMap<string, DocumentName>;
  readonly #config: Config;
  readonly #replica: Replica;
  #preparedFrom: Publication | undefined;
  #prepared: Partial<Record<DocumentName, Prepared>> = {};

  constructor(config: Config, replica: Replica) {
    const base = basePathOf(config);
    const home = config.upstream ? [] : ["", "/"];
    const paths: [string, DocumentName][] = [
      [WELL_KNOWN.card, "card"],
      [WELL_KNOWN.olderCard, "card"],
      [config.paths.jwks, "jwks"],
      [WELL_KNOWN.keyHistory, "keyHistory"],
      ...[WELL_KNOWN.page, ...home].map((path): [string, DocumentName] => [path, "page"]),
    ];
    this.paths = new Map(paths.map(([path, name]) => [base + path, name]));
    this.#config = config;
    this.#replica = replica;
  }

  handle(
    name: DocumentName,
    request: Request,
    search: string,
    env: Env,
    context: ExecutionContext,
  ): Response | Promise<Response> {
    const { method } = request;
    if (method !== "GET" && method !== "HEAD") {
      if (method === "OPTIONS") return preflight(request);
      return problemResponse(new Problem(405, "method", "Use GET.").body, { allow: "GET, HEAD, OPTIONS" });
    }
    const now = Date.now();
    if (!this.#replica.hasFreshPublication(now))
      return this.#replica.refresh(env).then(() => this.#respond(name, request, search, Date.now()));
    this.#replica.refreshInBackground(env, context, now);
    return this.#respond(name, request, search, now);
  }

  #respond(asked: DocumentName, request: Request, search: string, now: number): Response {
    const { publication, fault } = this.#replica;
    if (publication === undefined || now >= publication.expiresAt) {
      const detail =
        fault ?? "The store cannot be reached, and there is no copy whose signatures are still valid.";
      return problemResponse(new Problem(503, "no_card", detail, { retryAfter: 10 }).body, OPEN_CORS);
    }
    // Most 1.0 clients name no version either, which is why the default is a card that both can read.
    const isHybrid =
      asked === "card" &&
      publication.documents.hybrid &&
      !/^1(\.|$)/.test(requestedVersion(request, search) ?? "");
    const { bytes, etag, ok, notModified } = this.#prepare(
      isHybrid ? "hybrid" : asked,
      publication,
      maxAgeAt(publication, now),
    );
    return isUnchanged(request.headers, etag, publication.modifiedAt)
      ? new Response(null, notModified)
      : new Response(bytes, ok);
  }

  #prepare(name: DocumentName, publication: Publication, maxAge: number): Prepared {
    if (this.#preparedFrom !== publication) {
      this.#preparedFrom = publication;
      this.#prepared = {};
    }
    const kept = this.#prepared[name];
    if (kept?.maxAge === maxAge) return kept;

    const { body, etag } =
      name === "page" ? this.#page(publication) : (publication.documents[name] as Document);
    const shared = {
      etag,
      "last-modified": new Date(publication.modifiedAt).toUTCString(),
      "cache-control": `public, max-age=${maxAge}, must-revalidate`,
      ...OPEN_CORS,
      ...(publication.documents.hybrid && (name === "card" || name === "hybrid") && { vary: "A2A-Version" }),
    };
    const described = {
      "content-type": "application/json",
      "x-content-type-options": "nosniff",
      ...(name === "page" && PAGE_HEADERS),
    };
    const ok = { headers: new Headers({ ...described, ...shared }) };
    const prepared = {
      bytes: kept?.bytes ?? utf8(body),
      etag,
      maxAge,
      ok,
      notModified: { status: 304, headers: new Headers(shared) },
    };
    this.#prepared[name] = prepared;
    return prepared;
  }

  #page({ documents }: Publication): Document {
    return {
      body: pageHtml(JSON.parse(documents.card.body), basePathOf(this.#config)),
      etag: `"${PAGE_VERSION}${documents.card.etag.slice(1)}`,
    };
  }
}

/** RFC 9110 13.2.2: If-Modified-Since counts only without If-None-Match. */
function isUnchanged(headers: Headers, etag: string, modifiedAt: number): boolean {
  const tags = headers.get("if-none-match");
  if (tags !== null) return listsEtag(tags, etag);
  const since = headers.get("if-modified-since");
  return since !== null && Date.parse(since) >= modifiedAt;
}
