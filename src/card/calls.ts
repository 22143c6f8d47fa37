import { isObject, type JsonObject } from "../base/json.ts";
import type { Generation } from "./hybrid.ts";

/** How each generation of A2A asks for the extended card, and names its extensions. */
export const CARD_CALLS = {
  "1.0": { method: "GetExtendedAgentCard", path: "/extendedAgentCard", extensionsHeader: "A2A-Extensions" },
  "0.3": {
    method: "agent/getAuthenticatedExtendedCard",
    path: "/v1/card",
    extensionsHeader: "X-A2A-Extensions",
  },
} as const satisfies Record<Generation, object>;

/** The bindings that run over plain HTTP, and so the only ones that cardseal speaks. */
export const HTTP_BINDINGS: readonly string[] = ["JSONRPC", "HTTP+JSON"];

/** What `cardseal/relay` tells the Worker about a call that it passes on. */
export const RELAY_HEADERS = { path: "cardseal-relay-path", address: "cardseal-relay-for" } as const;

export function isCardPath(pathname: string): boolean {
  return Object.values(CARD_CALLS).some(({ path }) => pathname.replace(/\/$/, "").endsWith(path));
}

export interface RpcCardCall {
  generation: Generation;
  rpc: JsonObject;
}

/** Returns the JSON-RPC request in `body` if it asks for the extended card. */
export function parseCardCall(body: string): RpcCardCall | undefined {
  // Both methods' names contain "Extended", so other messages need no parsing, unless a client has escaped those
  // letters.
  if (!body.includes("Extended") && !body.includes("\\u00")) return undefined;
  let request: unknown;
  try {
    request = JSON.parse(body);
  } catch {
    return undefined;
  }
  if (!isObject(request)) return undefined;
  if (request.method === CARD_CALLS["1.0"].method) return { generation: "1.0", rpc: request };
  return request.method === CARD_CALLS["0.3"].method ? { generation: "0.3", rpc: request } : undefined;
}

/** The A2A version that a request names, in its header or its query (spec 3.6.1). */
export function requestedVersion(request: Request, search: string): string | undefined {
  const named =
    request.headers.get("a2a-version") ||
    (search && [...new URLSearchParams(search)].find(([name]) => name.toLowerCase() === "a2a-version")?.[1]);
  return named || undefined;
}

/**
 * Whether a request for the well-known card gets the hybrid. Most 1.0 clients name no version either, so the default
 * is the card that both generations can read.
 */
export function takesHybrid(request: Request, search: string): boolean {
  return !/^1(\.|$)/.test(requestedVersion(request, search) ?? "");
}

/** The header in which the Worker tells an agent who is calling, and the `typ` of the token in it. */
export const CALLER = { header: "cardseal-caller", type: "cardseal-caller+jwt" } as const;

/** Marks the Worker's own refusal of a call, so that `doctor` can tell it from the agent's. */
export const GATE_HEADER = "cardseal-gate";
