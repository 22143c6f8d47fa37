import type { JWK } from "jose";
import { isObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { holds, type Lease, MINUTE } from "../base/time.ts";
import type { BoundedMap } from "./bounded-map.ts";
import { CardError } from "./errors.ts";
import { type DownloadOptions, download, freshFor, requireOk, shown } from "./http.ts";
import { decodeObject } from "./parse.ts";
import { ReceivedCard, readHeader } from "./received.ts";

export interface Jwks {
  keys: readonly JWK[];
}

export function asJwks(value: unknown, what: string): Jwks {
  if (isObject(value) && Array.isArray(value.keys) && value.keys.every(isObject))
    return value as unknown as Jwks;
  throw new CardError("malformed", `${what} is not a JWKS: it needs the form { "keys": [ … ] }.`);
}

/** The cache holds only data and never a promise, so the requests of a Worker may share one. */
export type KeyCache = BoundedMap<string, Lease & { value: unknown }>;

/** How long a key set may be cached at most, whatever its headers allow. So a revocation is noticed within this time. */
export const LONGEST_KEY_CACHE = 10 * MINUTE;

type Options = Omit<DownloadOptions, "limit">;

/** What one verification reads from the agent. Each document is fetched at most once, and only if the cache's copy will not do. */
export class KeySets {
  readonly #fetched = new Map<string, Promise<unknown>>();

  constructor(private readonly cache?: KeyCache) {}

  withKey(url: URL, kid: string, options: Options): Promise<Jwks> {
    return this.#get(
      `keys ${url.href}`,
      (jwks) => jwks.keys.some((key) => key.kid === kid),
      async () => {
        const answer = await download(url, { ...options, limit: LIMITS.jwksBytes });
        requireOk(answer, url);
        const value = asJwks(decodeObject(answer.bytes, shown(url)), shown(url));
        return { value, headers: answer.headers };
      },
    );
  }

  /** Whether a signature of the card that is served at `card` names `jku`. */
  async isNamedBy(card: URL, jku: string, options: Options): Promise<boolean> {
    const named = await this.#get<unknown[]>(
      `card ${card.href}`,
      (jkus) => jkus.includes(jku),
      async () => {
        const init = { headers: { "a2a-version": "1.0" } };
        const answer = await download(card, { ...options, init, limit: LIMITS.signedCardBytes });
        if (answer.status >= 429) requireOk(answer, card);
        const signatures = answer.status === 200 ? new ReceivedCard(answer.bytes).signatures : [];
        return { value: signatures.map((signature) => readHeader(signature).jku), headers: answer.headers };
      },
    );
    return named.includes(jku);
  }

  async #get<T>(
    name: string,
    suffices: (value: T) => boolean,
    load: () => Promise<{ value: T; headers: Headers }>,
  ): Promise<T> {
    const from = Date.now();
    const kept = this.cache?.get(name);
    if (kept && holds(kept, from) && suffices(kept.value as T)) return kept.value as T;
    const fetched =
      this.#fetched.get(name) ??
      load().then(({ value, headers }) => {
        const until = from + Math.min(freshFor(headers, 5 * MINUTE), LONGEST_KEY_CACHE);
        this.cache?.set(name, { value, from, until });
        return value;
      });
    this.#fetched.set(name, fetched);
    return fetched as Promise<T>;
  }
}
