import { listsEtag } from "../../api/etag.ts";
import { Problem } from "../../api/problem.ts";

export function etagOf(revision: number | string): string {
  return `"${revision}"`;
}

/** Enforces If-Match. `etag` is undefined for something that does not exist, which never matches. */
export function requireMatch(ifMatch: string | null, etag: string | undefined): void {
  if (ifMatch !== null && (etag === undefined || !listsEtag(ifMatch, etag))) {
    throw new Problem(
      412,
      "changed",
      "It has changed since you read it. Read it again, and retry with its new ETag.",
    );
  }
}
