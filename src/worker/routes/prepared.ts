import { listsEtag } from "../../api/etag.ts";
import type { Document } from "../../api/publication.ts";
import type { Bytes } from "../../base/bytes.ts";
import { utf8 } from "../../base/bytes.ts";
import { PAGE_VERSION, pageHtml } from "../../page/shell.ts";
import { OPEN_CORS } from "./responses.ts";

/** A document made ready to send, so that a request only copies it. */
export interface Prepared {
  from: Document;
  bytes: Bytes;
  etag: string;
  maxAge: number;
  modifiedAt: number;
  ok: ResponseInit;
  notModified: ResponseInit;
}

/** How a document is shown. */
export interface Form {
  /** Set for the page, which is drawn from the card: the path of its agent. */
  pageAt?: string;
  headers?: Record<string, string>;
}

export function prepare(
  { pageAt, headers }: Form,
  version: Pick<Prepared, "from" | "maxAge" | "modifiedAt">,
  hasHybrid: boolean,
): Prepared {
  const { from, maxAge, modifiedAt } = version;
  const body = pageAt === undefined ? from.body : pageHtml(JSON.parse(from.body), pageAt);
  const etag = pageAt === undefined ? from.etag : `"${PAGE_VERSION}${from.etag.slice(1)}`;
  const shared = {
    etag,
    "last-modified": new Date(modifiedAt).toUTCString(),
    "cache-control": `public, max-age=${maxAge}, must-revalidate`,
    ...OPEN_CORS,
    ...(hasHybrid && { vary: "A2A-Version" }),
  };
  const described = { "content-type": "application/json", "x-content-type-options": "nosniff", ...headers };
  return {
    ...version,
    bytes: utf8(body),
    etag,
    ok: { headers: new Headers({ ...described, ...shared }) },
    notModified: { status: 304, headers: new Headers(shared) },
  };
}

/** RFC 9110 13.2.2: If-Modified-Since counts only without If-None-Match. */
export function isUnchanged(headers: Headers, etag: string, modifiedAt: number): boolean {
  const tags = headers.get("if-none-match");
  if (tags !== null) return listsEtag(tags, etag);
  const since = headers.get("if-modified-since");
  return since !== null && Date.parse(since) >= modifiedAt;
}
