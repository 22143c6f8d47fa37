import type { JWK } from "jose";
import { isObject } from "../card/json.ts";
import { LIMITS } from "../card/limits.ts";
import { MINUTE } from "../signing/time.ts";
import type { BoundedMap } from "./bounded-map.ts";
import { CardError } from "./errors.ts";
import { type DownloadOptions, download, freshFor, requireOk, shown } from "./http.ts";
import { decodeText, parseObject } from "./parse.ts";

export interface Jwks {
  keys: readonly JWK[];
}

export function asJwks(value: unknown, what: string): Jwks {
  if (isObject(value) && Array.isArray(value.keys) && value.keys.every(isObject))
    return value as unknown as Jwks;
  throw new CardError("malformed", `${what} is not a JWKS: it needs the form { "keys": [ … ] }.`);
}

/** Holds data only, never a promise, so the requests of a Worker may share one. */
export type KeyCache = BoundedMap<string, { jwks: Jwks; freshUntil: number }>;

/** Whatever the headers allow, a revoked key is forgotten after this long. */
const LONGEST = 10 * MINUTE;

/** The remote key sets of one verification. Each is fetched at most once, and only if the cache lacks the key. */
export class KeySets {
  readonly #cache: KeyCache | undefined;
  readonly #fetched = new Map<string, Promise<Jwks>>();

  constructor(cache?: KeyCache) {
    this.#cache = cache;
  }

  async withKey(url: URL, kid: string, options: Omit<DownloadOptions, "limit">): Promise<Jwks> {
    const kept = this.#cache?.get(url.href);
    if (kept && Date.now() < kept.freshUntil && kept.jwks.keys.some((key) => key.kid === kid))
      return kept.jwks;
    const fetched = this.#fetched.get(url.href) ?? this.#fetch(url, options);
    this.#fetched.set(url.href, fetched);
    return fetched;
  }

  async #fetch(url: URL, options: Omit<DownloadOptions, "limit">): Promise<Jwks> {
    const askedAt = Date.now();
    const answer = await download(url, { ...options, limit: LIMITS.jwksBytes });
    requireOk(answer, url);
    const jwks = asJwks(parseObject(decodeText(answer.bytes, shown(url)), shown(url)), shown(url));
    this.#cache?.set(url.href, {
      jwks,
      freshUntil: askedAt + Math.min(freshFor(answer.headers, 5 * MINUTE), LONGEST),
    });
    return jwks;
  }
}
