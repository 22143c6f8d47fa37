import type { KeyHistory } from "../api/publication.ts";
import { LIMITS } from "../base/limits.ts";
import { SECOND } from "../base/time.ts";
import { basePath, WELL_KNOWN } from "../card/urls.ts";
import { CardError } from "../client/errors.ts";
import { download, requireOk } from "../client/http.ts";
import { asKeyHistory } from "../client/key-history.ts";
import { asJwks, type Jwks } from "../client/key-sets.ts";
import { decodeObject } from "../client/parse.ts";
import { ReceivedCard } from "../client/received.ts";
import type { AgentPageData } from "./data.ts";

const PATIENCE = 4 * SECOND;

/** A document, or the reason why it could not be fetched, in words for people. */
export type Fetched<T> = { value: T; failure?: undefined } | { value?: undefined; failure: string };

function reasonFor(error: unknown): string {
  const { code, status, cause } = error instanceof CardError ? error : ({} as Partial<CardError>);
  if (code === "http_status") return `the server answered with error ${status}`;
  if (code === "redirect") return "the server redirected the request";
  if (code !== "network") return "the server's answer is not that document";
  // Browsers differ in which of the two names they give to a timeout.
  return /^(Timeout|Abort)Error$/.test((cause as Error).name)
    ? `the server did not answer within ${PATIENCE / SECOND} seconds`
    : "the server could not be reached";
}

/** Fetches a path under the agent's URL, from the host that served this page. It never rejects. */
async function fetchDocument<T>(
  agent: string,
  path: string,
  read: (bytes: Uint8Array) => T,
): Promise<Fetched<T>> {
  const url = new URL(location.origin + basePath(new URL(agent)) + path);
  // After a revocation, the browser's cached card and cached keys might not belong together.
  const init: RequestInit = { cache: "no-cache", headers: { "a2a-version": "1.0" } };
  try {
    const answer = await download(url, { limit: LIMITS.signedCardBytes, timeout: PATIENCE, init });
    requireOk(answer, url);
    return { value: read(answer.bytes) };
  } catch (error) {
    return { failure: reasonFor(error) };
  }
}

export function fetchCard({ url }: AgentPageData): Promise<Fetched<ReceivedCard>> {
  return fetchDocument(url, WELL_KNOWN.card, (bytes) => new ReceivedCard(bytes));
}

export function fetchKeys({ url, jwksPath }: AgentPageData): Promise<Fetched<Jwks>> {
  return fetchDocument(url, jwksPath, (bytes) => asJwks(decodeObject(bytes, jwksPath), jwksPath));
}

/** With `kid`, it asks for a key that is too old to be listed. */
export function fetchHistory({ url }: AgentPageData, kid?: string): Promise<Fetched<KeyHistory>> {
  const path = WELL_KNOWN.keyHistory + (kid ? `?kid=${kid}` : "");
  return fetchDocument(url, path, (bytes) => asKeyHistory(decodeObject(bytes, path), path));
}
