import { Problem } from "../api/problem.ts";

export interface PageRequest {
  cursor?: string | undefined;
  limit: number;
}

export function badCursor(): Problem {
  return new Problem(400, "bad_cursor", "The cursor is not one of ours. Pass the `next` of the page before.");
}

/** For lists that run newest first: the id below which the page starts. */
export function idBelow(cursor: string | undefined): number {
  if (cursor !== undefined && !/^\d{1,16}$/.test(cursor)) throw badCursor();
  return cursor === undefined ? Number.MAX_SAFE_INTEGER : Number(cursor);
}

/**
 * A page ends after this much text and one more row. That keeps a part of a backup within the limit of an admin
 * request.
 */
const PAGE_CHARACTERS = 512 * 1024;

/** Takes up to `limit` rows, and fewer if they are large. `more` says whether any were left. */
export function takePage<T extends object>(rows: Iterable<T>, limit: number): { rows: T[]; more: boolean } {
  const page: T[] = [];
  let size = 0;
  for (const row of rows) {
    if (page.length === limit || size > PAGE_CHARACTERS) return { rows: page, more: true };
    page.push(row);
    size += JSON.stringify(row).length;
  }
  return { rows: page, more: false };
}
