import { LRUCache } from "lru-cache";
import * as oauth from "oauth4webapi";
import { KiB, LIMITS, MiB } from "../../base/limits.ts";
import type { IntrospectionAuth } from "../../config/auth-schema.ts";
import { messageOf } from "../../store/log.ts";
import type { Denial } from "../../tenants/refusal.ts";
import { SharedCall } from "../memory/shared-call.ts";
import { Outage } from "../outage.ts";
import type { Surroundings } from "../surroundings.ts";
import { accessTo } from "./provider.ts";
import { type CheckedToken, checkClaims } from "./token-claims.ts";

const PACING = { life: 2 * LIMITS.fetchMs, gap: 0, longestPause: 0 };
/** How much memory the requests that wait for the provider may hold together. */
const ROOM = 16 * MiB;
const BOUNDS = { maxSize: ROOM, ttl: PACING.life, ttlResolution: 0 };

const INACTIVE: Denial = {
  reason: "inactive token",
  fix: "The provider calls it inactive. It has expired or been revoked, or this client may not introspect it.",
};

interface Asking {
  call: SharedCall;
  answer?: oauth.IntrospectionResponse;
}

/** Asks a provider about tokens (RFC 7662). Callers with the same token share one call. */
export class Introspector {
  // Entries also expire, because a request that the runtime cuts short never removes its own.
  readonly #asking = new LRUCache<string, Asking>(BOUNDS);
  readonly #waiting = new LRUCache<object, true>(BOUNDS);

  constructor(private readonly auth: IntrospectionAuth) {}

  async check(token: string, surroundings: Surroundings): Promise<CheckedToken | Denial> {
    const place = this.#takePlace(surroundings.bytesHeld);
    const asking = this.#asking.get(token) ?? this.#begin(token);
    try {
      while (!asking.answer) await asking.call.next(surroundings);
    } finally {
      this.#waiting.delete(place);
    }
    return asking.answer.active ? checkClaims(asking.answer, this.auth, Date.now()) : INACTIVE;
  }

  #takePlace(size: number): object {
    const isFull = (): boolean => this.#waiting.calculatedSize + size > ROOM;
    if (isFull()) this.#waiting.purgeStale();
    if (isFull()) throw new Outage("too many tokens are being introspected", 429, 1);
    const place = {};
    this.#waiting.set(place, true, { size });
    return place;
  }

  #begin(token: string): Asking {
    const call = new SharedCall(PACING, async (surroundings) => {
      asking.answer = await this.#ask(token, surroundings).finally(() => this.#asking.delete(token));
    });
    const asking: Asking = { call };
    this.#asking.set(token, asking, { size: token.length + KiB });
    return asking;
  }

  async #ask(token: string, surroundings: Surroundings): Promise<oauth.IntrospectionResponse> {
    const { url, clientId, clientSecretEnv, clientAuth } = this.auth;
    const secret = surroundings.secret(clientSecretEnv);
    if (typeof secret !== "string" || secret === "") throw new Outage(`${clientSecretEnv} is not set`);
    const server = { issuer: url, introspection_endpoint: url };
    const client = { client_id: clientId };
    const options = {
      ...accessTo(this.auth, surroundings),
      additionalParameters: { token_type_hint: "access_token" },
    };
    try {
      const response = await oauth.introspectionRequest(
        server,
        client,
        clientAuth === "post" ? oauth.ClientSecretPost(secret) : basicAuth(secret),
        token,
        options,
      );
      return await oauth.processIntrospectionResponse(server, client, response);
    } catch (error) {
      const { status } = error as { status?: number };
      const hint =
        status === 400 || status === 401 ? `. Check clientId, ${clientSecretEnv} and clientAuth` : "";
      throw new Outage(`introspection failed: ${messageOf(error)}${hint}`);
    }
  }
}

/** RFC 6749 2.3.1. The library's own also escapes `-`, `_` and `.`, and some providers never decode what they get. */
function basicAuth(secret: string): oauth.ClientAuth {
  return (_server, { client_id: id }, _body, headers) =>
    headers.set("authorization", `Basic ${btoa([id, secret].map(encodeURIComponent).join(":"))}`);
}
