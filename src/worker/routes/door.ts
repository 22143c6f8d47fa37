import type { Json } from "../../base/json.ts";
import { GATE_HEADER, RELAY_HEADERS } from "../../card/calls.ts";
import type { ServedAgent } from "../../config/config.ts";
import { bug, warn } from "../../store/log.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import { credentialHeaders, presentedAt } from "../auth/credentials.ts";
import type { Gate, Verdict } from "../memory/gate.ts";
import { Outage } from "../outage.ts";
import type { Visit } from "../visit.ts";
import { a2aError, REASON_BY_STATUS } from "./a2a-errors.ts";
import { NO_STORE, OPEN_CORS } from "./responses.ts";

export const NO_CREDENTIAL: Refusal = { status: 401, reason: "no credential" };

/** One agent's way in. It reads a request's credentials, has the gate decide, and words a refusal. */
export class Door {
  /** The headers of every answer that depends on who is asking. No cache may store such an answer. */
  readonly headers: Record<string, string>;

  constructor(
    private readonly agent: ServedAgent,
    private readonly gate: Gate,
  ) {
    const vary = credentialHeaders(agent.schemes).join(", ");
    this.headers = {
      "content-type": "application/json",
      "cache-control": NO_STORE,
      "cdn-cache-control": "no-store",
      ...(vary && { vary }),
      ...OPEN_CORS,
    };
  }

  /** Decides on a request's credentials. It never rejects. */
  admit(request: Request, search: string, visit: Visit): Verdict | Promise<Verdict> {
    const values = this.agent.schemes.map(({ carrier }) => presentedAt(carrier, request, search));
    return values.some(Boolean) ? this.gate.admit(this.agent, values, visit).catch(asRefusal) : NO_CREDENTIAL;
  }

  /** Logs a refusal, and returns the answer. `id` is set for a JSON-RPC call. */
  refuse(
    { status, reason, scopes, retryAfter = 5 }: Refusal,
    id: Json | undefined,
    request: Request,
    what: "card" | "call" = "card",
  ): Response {
    const [address, relayedFor] = ["cf-connecting-ip", RELAY_HEADERS.address].map(
      (name) => request.headers.get(name) ?? undefined,
    );
    warn(`${what}.refused`, { agent: this.agent.name, status, reason, address, relayedFor });
    const headers = { ...this.headers };
    if (what === "call") headers[GATE_HEADER] = "refused";
    if (status === 401) headers["www-authenticate"] = this.#challenges(request);
    if (scopes)
      headers["www-authenticate"] =
        `Bearer error="insufficient_scope", scope="${scopes.join(" ").replace(/[^ !#-[\]-~]/g, "")}"`;
    if (status === 429 || status === 503) headers["retry-after"] = String(retryAfter);
    return a2aError(REASON_BY_STATUS[status], id, headers);
  }

  /**
   * The value of WWW-Authenticate (RFC 6750). Bearer comes first, since many clients read only one challenge. There is
   * no error code unless a token was sent.
   */
  #challenges(request: Request): string {
    const carriers = this.agent.schemes.map(({ carrier }) => carrier);
    const bearer = carriers.find((carrier) => carrier.in === "authorization" && carrier.name === "bearer");
    const challenges = (bearer ? [bearer, ...carriers] : carriers).map((carrier) => {
      if (carrier.in === "tls") return 'ClientCertificate realm="a2a"';
      if (carrier.in !== "authorization")
        return `ApiKey in="${carrier.in}", name="${encodeURIComponent(carrier.name)}"`;
      if (carrier.name === "basic") return 'Basic realm="a2a"';
      return `Bearer realm="a2a"${presentedAt(carrier, request, "") && ', error="invalid_token"'}`;
    });
    return [...new Set(challenges)].join(", ");
  }
}

export function asRefusal(error: unknown): Refusal {
  return error instanceof Outage ? error : { status: 500, reason: bug(error).message };
}
