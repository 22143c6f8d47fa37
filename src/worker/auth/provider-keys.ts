import { createLocalJWKSet, errors, type JSONWebKeySet, type JWSHeaderParameters } from "jose";
import * as oauth from "oauth4webapi";
import { LIMITS } from "../../base/limits.ts";
import { HOUR, holds, type Lease, MINUTE, SECOND } from "../../base/time.ts";
import type { JwtAuth } from "../../config/auth-schema.ts";
import { messageOf } from "../../store/log.ts";
import { type Call, SharedCall } from "../memory/shared-call.ts";
import { Outage } from "../outage.ts";
import type { Surroundings } from "../surroundings.ts";
import type { ProviderAccess } from "./provider.ts";
import { accessTo } from "./provider.ts";

const REFRESH_AFTER = 5 * MINUTE;
const STALE_AFTER = 10 * MINUTE;
/** While the provider cannot be reached, its last keys serve until they are this old. */
const LAST_RESORT = HOUR;

interface KeySet {
  url: string;
  call: Call;
  keys: { kid?: string; issuer?: string }[];
  find: ReturnType<typeof createLocalJWKSet>;
}

/** One provider's published keys. All callers share one fetch, and it is made at most once a second. */
export class ProviderKeys {
  #set: KeySet | undefined;
  /** After a failed fetch, the provider counts as down for a minute. After that, only another failure says so. */
  #isDown: Lease = { from: 0, until: 0 };
  /** A fetch may take three requests: two for discovery, and the keys. */
  readonly #fetches = new SharedCall(
    { life: 4 * LIMITS.fetchMs, gap: SECOND, longestPause: 30 * SECOND },
    (surroundings, call) => this.#fetch(accessTo(this.auth, surroundings), call),
  );

  constructor(private readonly auth: JwtAuth) {}

  /**
   * Whether `verifies` holds for a key that the header fits. The answer is no only after a fetch that began once this
   * token had arrived, so a valid token is never called wrong, even if its provider uses one key id for a new key.
   */
  async some(
    header: JWSHeaderParameters,
    surroundings: Surroundings,
    verifies: (key: CryptoKey, issuers: string[]) => Promise<boolean>,
  ): Promise<boolean> {
    const { started } = this.#fetches;
    for (let outage: unknown; ; ) {
      const set = this.#set;
      const now = Date.now();
      const age = set && now >= set.call.at ? now - set.call.at : Number.POSITIVE_INFINITY;
      if (age >= REFRESH_AFTER) this.#fetches.start(surroundings);
      if (set && age < (holds(this.#isDown, now) ? LAST_RESORT : STALE_AFTER)) {
        const issuers = set.keys.flatMap(({ kid, issuer }) => (kid === (header.kid ?? kid) && issuer) || []);
        for (const key of await keysFitting(header, set)) if (await verifies(key, issuers)) return true;
      }
      if (set && set.call.number > started) return false;
      if (outage) throw outage;
      outage = await this.#fetches.next(surroundings).catch((error: unknown) => error);
    }
  }

  async #fetch(access: ProviderAccess, call: Call): Promise<void> {
    const { jwksUrl } = this.auth;
    const [issuer = ""] = this.auth.issuer;
    const known = this.#set;
    try {
      // If discovery fails, the keys can still be fetched from the address that is already known.
      const isKnown = known && call.at - known.call.at < REFRESH_AFTER;
      const url =
        jwksUrl ??
        (isKnown
          ? known.url
          : await discover(issuer, access).catch((error: Error) =>
              known ? known.url : Promise.reject<string>(error),
            ));
      const response = await access[oauth.customFetch](url, {});
      if (response.status !== 200) throw new Error(`${url} answered ${response.status}`);
      const jwks = (await response.json()) as JSONWebKeySet;
      if (call.number > (this.#set?.call.number ?? 0))
        this.#set = { url, call, keys: jwks.keys, find: createLocalJWKSet(jwks) };
    } catch (error) {
      this.#isDown = { from: Date.now(), until: Date.now() + MINUTE };
      throw new Outage(`the keys of ${issuer} cannot be had: ${messageOf(error)}`);
    }
  }
}

/** A token without a key id may fit several keys. */
async function keysFitting(header: JWSHeaderParameters, { find }: KeySet): Promise<CryptoKey[]> {
  const keys: CryptoKey[] = [];
  try {
    keys.push(await find(header));
  } catch (error) {
    if (error instanceof errors.JWKSMultipleMatchingKeys) for await (const key of error) keys.push(key);
  }
  return keys;
}

async function discover(issuer: string, access: ProviderAccess): Promise<string> {
  // Entra's document for all directories is under "common", and names the issuer with its placeholder.
  const where = new URL(issuer.replace("{tenantid}", "common"));
  let response = await oauth.discoveryRequest(where, access);
  if (response.status === 404)
    response = await oauth.discoveryRequest(where, { ...access, algorithm: "oauth2" });
  const { jwks_uri: url } = await oauth.processDiscoveryResponse(new URL(issuer), response);
  if (url === undefined) throw new Error("its discovery document has no jwks_uri");
  return url;
}
