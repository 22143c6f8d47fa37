import { type Bytes, readUpTo } from "../base/bytes.ts";
import { formatBytes, LIMITS } from "../base/limits.ts";
import { SECOND } from "../base/time.ts";
import { isLoopback } from "../card/urls.ts";
import { CardError } from "./errors.ts";

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface Download {
  status: number;
  headers: Headers;
  bytes: Bytes;
}

export interface DownloadOptions {
  limit: number;
  timeout?: number;
  fetch?: Fetch | undefined;
  init?: RequestInit;
  /** Whether to follow a redirect to this URL. By default, only redirects within the origin are followed. */
  mayFollow?: ((to: URL) => boolean) | undefined;
}

/** A URL as it may be shown or kept: a query may hold an API key. */
export function shown(url: URL): string {
  return url.origin + url.pathname;
}

/** Parses a URL that trust will rest on. Plain http is good enough only on this machine. */
export function secureUrl(text: string | URL): URL {
  const url = URL.canParse(String(text)) ? new URL(text) : undefined;
  if (url?.username || url?.password)
    throw new CardError(
      "insecure_url",
      `The URL of ${shown(url)} holds a user name or password. Send credentials as headers.`,
    );
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url))) return url;
  throw new CardError(
    "insecure_url",
    `${url?.host ? shown(url) : "That"} is not an https URL. Start it with https://, or on localhost with http://.`,
  );
}

/** A fetch that is bounded in time and size, and that takes no credential to another origin. */
export async function download(from: URL, options: DownloadOptions): Promise<Download> {
  const { limit, fetch: send = fetch, init, mayFollow = (to) => to.origin === from.origin } = options;
  const timeout = AbortSignal.timeout(options.timeout ?? LIMITS.fetchMs);
  const signal = init?.signal ? AbortSignal.any([init.signal, timeout]) : timeout;
  const sent = headersToSend(init);
  let url = from;
  try {
    for (let hops = 0; ; hops++) {
      const response = await send(url.href, { ...init, headers: sent, signal, redirect: "manual" });
      const { status, headers } = response;
      const location = status >= 300 && status < 400 ? headers.get("location") : null;
      // A browser shows a redirect as status 0, and hides where it leads.
      if (location === null && status !== 0)
        return { status, headers, bytes: await readLimited(response, limit, url) };
      await response.body?.cancel();
      const to = new URL(location ?? "about:blank", url);
      if (hops === 3 || !mayFollow(to)) {
        throw new CardError(
          "redirect",
          `${shown(url)} redirects to ${location ? shown(to) : "another URL"}, which is not followed. If you trust that address, ask for it.`,
        );
      }
      url = to;
    }
  } catch (cause) {
    if (cause instanceof CardError) throw cause;
    const { message, cause: inner } = cause as Error;
    throw new CardError(
      "network",
      `Could not fetch ${shown(url)}: ${(inner as Error | undefined)?.message || message}`,
      { cause },
    );
  }
}

function headersToSend(init: RequestInit | undefined): Record<string, string> {
  try {
    const headers = Object.fromEntries(new Headers(init?.headers));
    // Left to itself, fetch adds `no-cache` to a conditional request, and Express then never answers 304.
    return "if-none-match" in headers ? { "cache-control": "max-age=0", ...headers } : headers;
  } catch {
    // The runtime's own complaint would quote the header, which may be a credential.
    throw new CardError(
      "malformed",
      "A header has a character that HTTP cannot carry, such as a line break.",
    );
  }
}

async function readLimited(response: Response, limit: number, url: URL): Promise<Bytes> {
  const bytes = await readUpTo(response.body, limit);
  if (bytes.length <= limit) return bytes;
  await response.body?.cancel();
  throw new CardError("too_large", `${shown(url)} sent more than the limit of ${formatBytes(limit)}.`);
}

export function requireOk({ status, bytes }: Download, url: URL): void {
  if (status === 200) return;
  // An A2A error has a message, and a problem a detail.
  const said = /"(?:message|detail)":\s*"((?:[^"\\]|\\.){1,200})/.exec(
    new TextDecoder().decode(bytes.subarray(0, 2000)),
  )?.[1];
  throw new CardError("http_status", `${shown(url)} answered ${status}${said ? `: ${said}` : "."}`, {
    status,
  });
}

/** How long a private cache may use an answer without asking again (RFC 9111 4.2). */
export function freshFor(headers: Headers, byDefault = 0): number {
  const control = headers.get("cache-control") ?? "";
  const maxAge = /(?:^|[\s,])max-age="?(\d+)/i.exec(control)?.[1];
  if (/\bno-(store|cache)\b/i.test(control)) return 0;
  return maxAge === undefined ? byDefault : (Number(maxAge) - (Number(headers.get("age")) || 0)) * SECOND;
}
