import type { JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { isCardPath, parseCardCall } from "../card/calls.ts";
import { isUnder } from "../card/urls.ts";
import { agentUrl } from "./agent-url.ts";
import { BoundedMap } from "./bounded-map.ts";
import { parseEnvelope, resultOf } from "./card-call.ts";
import type { CardError } from "./errors.ts";
import { download, type Fetch, secureUrl } from "./http.ts";
import type { KeyCache } from "./key-sets.ts";
import type { CardInput } from "./received.ts";
import type { ResolvedCard } from "./resolver.ts";
import type { VerifiedCard } from "./verify.ts";
import { type VerifyOptions, verifyWithCache } from "./verify.ts";

export interface VerifyingFetchOptions extends Omit<VerifyOptions, "url" | "now"> {
  /** Called with each card that passes, for instance to make a receipt. */
  onVerified?(card: ResolvedCard): void;
}

type Call = "public" | "extended" | "rpc" | undefined;

/**
 * A `fetch` for the official SDK's `fetchImpl`. Every card that comes through it is verified on
 * its raw bytes against the agent at `url`, before the SDK sees it. Other calls pass untouched.
 */
export function verifyingFetch(url: string | URL, options: VerifyingFetchOptions = {}): Fetch {
  const { base } = agentUrl(url);
  const keys: KeyCache = new BoundedMap(16);
  const send = options.fetch ?? fetch;

  /** Verifies a card, and returns what the SDK may see of it. That never includes a field that the signature leaves out. */
  async function vouched(card: CardInput, call: Call): Promise<JsonObject> {
    const verifyFor = (tenant: string | undefined): Promise<VerifiedCard> =>
      verifyWithCache(card, { ...options, url, tenant }, keys);
    // A private agent's well-known card is the caller's own.
    const orOwn = (error: CardError): Promise<VerifiedCard> =>
      error.code === "wrong_audience" && options.tenant !== undefined
        ? verifyFor(options.tenant)
        : Promise.reject(error);
    const verified = await (call === "public"
      ? verifyFor(undefined).catch(orOwn)
      : verifyFor(options.tenant));
    options.onVerified?.({ ...verified, url: base.href });
    return { ...verified.card, signatures: JSON.parse(verified.text).signatures };
  }

  return async (input, init) => {
    const given = input instanceof Request ? input : undefined;
    const method = (init?.method ?? given?.method ?? "GET").toUpperCase();
    const body = init?.body ?? (method === "POST" ? await given?.clone().text() : undefined);
    const target = new URL(given?.url ?? String(input));
    const call = classify(method, target, body, base);
    if (call === undefined) return send(input, init);

    const request = {
      ...init,
      method,
      body: body ?? null,
      headers: init?.headers ?? given?.headers ?? {},
      signal: init?.signal ?? given?.signal ?? null,
    };
    const { status, headers, bytes } = await download(secureUrl(target), {
      limit: LIMITS.signedCardBytes,
      fetch: send,
      init: request,
    });
    const passed = new Headers(headers);
    for (const name of ["content-length", "content-encoding"]) passed.delete(name);
    // The SDKs read a card only from a 2xx answer, and their error from any other.
    if (status >= 300) return new Response(status === 304 ? null : bytes, { status, headers: passed });
    const envelope = call === "rpc" ? parseEnvelope(bytes) : undefined;
    let answer = envelope;
    if (!envelope) answer = await vouched(bytes, call);
    else if (envelope.result !== undefined || !envelope.error)
      answer = { ...envelope, result: await vouched(resultOf(envelope), call) };
    return new Response(JSON.stringify(answer), { status, headers: passed });
  };
}

function classify(method: string, url: URL, body: unknown, base: URL): Call {
  if (method === "POST") {
    const isReadable = typeof body === "string" || body instanceof Uint8Array;
    if (!isReadable || body.length > LIMITS.rpcBodyBytes) return undefined;
    return parseCardCall(typeof body === "string" ? body : new TextDecoder().decode(body))
      ? "rpc"
      : undefined;
  }
  if (method !== "GET") return undefined;
  if (isCardPath(url.pathname)) return "extended";
  // A card may be discovered at any path, so every GET counts as one unless it is A2A's own, for tasks.
  const path = isUnder(url, base) ? url.pathname.slice(base.pathname.length - 1) : url.pathname;
  return /\/tasks(\/[^/]+(\/pushNotificationConfigs(\/[^/]+)?)?)?\/?$/.test(path) ? undefined : "public";
}
