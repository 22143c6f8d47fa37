import { listsEtag } from "../../api/etag.ts";
import { CARD_CALLS, requestedVersion } from "../../card/calls.ts";
import { type Generation, generationOf } from "../../card/hybrid.ts";
import type { ServedAgent } from "../../config/config.ts";
import { log } from "../../store/log.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import type { TenantCard, TenantCards } from "../memory/tenant-cards.ts";
import type { Visit } from "../visit.ts";
import { a2aError, type Reason } from "./a2a-errors.ts";
import type { Door } from "./door.ts";
import { asRefusal } from "./door.ts";

/** A call for the extended card, in any binding. */
export interface CardCall {
  generation: Generation;
  /** The `{tenant}` in the path, or "". */
  tenant: string;
  search: string;
  rpc?: RpcCall;
  /** Set if it is a request for the well-known card of a private agent. */
  isDiscovery?: true;
}

/** The parts of a JSON-RPC request for the card that the answer depends on. */
export interface RpcCall {
  id: string | number | null;
  tenant?: string;
  fault?: Reason;
}

/** Answers calls for the extended card. No answer from here may be stored by any cache. */
export class ExtendedRoutes {
  readonly #headers: Record<string, string>;
  readonly #rpcInit: ResponseInit;
  readonly #versions: ReadonlySet<string>;

  constructor(
    private readonly agent: ServedAgent,
    private readonly door: Door,
    private readonly cards: TenantCards,
  ) {
    this.#headers = door.headers;
    this.#rpcInit = { headers: new Headers(this.#headers) };
    const older = agent.card.supportedInterfaces
      .filter((entry) => generationOf(entry) === "0.3")
      .map((entry) => entry.protocolVersion);
    this.#versions = new Set(older.length > 0 ? ["1.0", "0.3", ...older] : ["1.0"]);
  }

  async handle(request: Request, call: CardCall, visit: Visit): Promise<Response> {
    const { rpc, search, generation } = call;
    const id = rpc?.id;
    const refuse = (refusal: Refusal): Response => this.door.refuse(refusal, id, request);
    const fault = call.isDiscovery ? undefined : this.#faultOf(request, call);
    // A stranger learns nothing of a private agent, not even which versions it speaks.
    if (fault && !this.agent.private) return a2aError(fault, id, this.#headers);

    const grant = await this.door.admit(request, search, visit);
    if ("status" in grant) return refuse(grant);
    if (fault) return a2aError(fault, id, this.#headers);
    const card = await this.cards.cardFor(this.agent, grant, generation).catch(asRefusal);
    if ("status" in card) return refuse(card);
    if (!this.#routesTo(grant.id, card, call))
      return refuse({ status: 403, reason: "the tenant parameter is not the caller's" });
    if (card.body === undefined && call.isDiscovery)
      return this.handle(request, { ...call, generation: "1.0" }, visit);
    if (card.body === undefined) return a2aError("VERSION_NOT_SUPPORTED", id, this.#headers);

    logIssue(this.agent.name, grant.id, card, generation, request);
    const echo = echoExtensions(request, generation, card);
    if (rpc) {
      const body = card.body.inRpcAnswer(rpc.id);
      return new Response(body, echo ? { headers: { ...this.#headers, ...echo } } : this.#rpcInit);
    }
    const headers = { ...this.#headers, ...echo, "content-type": mediaTypeFor(request), etag: card.etag };
    const tags = request.headers.get("if-none-match");
    return tags !== null && listsEtag(tags, card.etag)
      ? new Response(null, { status: 304, headers })
      : new Response(card.body.bare(), { headers });
  }

  /** Finds a fault of the call that does not depend on who makes it. */
  #faultOf(request: Request, { rpc, search, generation }: CardCall): Reason | undefined {
    if (rpc?.fault) return rpc.fault;
    if (!this.agent.card.capabilities.extendedAgentCard) return "UNSUPPORTED_OPERATION";
    if (this.agent.schemes.length === 0) return "EXTENDED_AGENT_CARD_NOT_CONFIGURED";
    const version = requestedVersion(request, search)?.replace(/^(\d+\.\d+)\.\d+$/, "$1") ?? generation;
    return this.#versions.has(version) && this.#versions.has(generation)
      ? undefined
      : "VERSION_NOT_SUPPORTED";
  }

  /** A2A's `tenant` only routes. It never chooses the card, and it may not name someone else. */
  #routesTo(tenant: string, { routes }: TenantCard, { tenant: segment, search, rpc }: CardCall): boolean {
    const named = [rpc?.tenant, segment, ...(search ? new URLSearchParams(search).getAll("tenant") : [])];
    const isPublicRoute = (name: string): boolean =>
      this.agent.card.supportedInterfaces.some((entry) => entry.tenant === name);
    return named.every((name) => !name || name === tenant || routes.includes(name) || isPublicRoute(name));
  }
}

/** Spec 11.1. Some clients read only application/json, so the other type goes to those who name it. */
function mediaTypeFor(request: Request): string {
  const asked = /application\/a2a\+json(?![^,]*;\s*q=0(\.0*)?\s*(,|$))/i.test(
    request.headers.get("accept")?.slice(0, 1000) ?? "",
  );
  return asked ? "application/a2a+json" : "application/json";
}

const CLIENTS_LOGGED = 16;

/**
 * Logs one line for each client to which this isolate gives a signed card, and none when that client asks for the same
 * card again.
 */
function logIssue(
  agent: string,
  tenant: string,
  { digest, clients }: TenantCard,
  version: Generation,
  request: Request,
): void {
  const client = request.headers.get("user-agent")?.slice(0, 100) ?? "";
  if (clients.includes(client) || clients.length === CLIENTS_LOGGED) return;
  clients.push(client);
  log("card.issued", { agent, tenant, digest, version, client });
}

/** The requested extensions that the caller's card declares, by exact match. */
function echoExtensions(
  request: Request,
  generation: Generation,
  { extensions }: TenantCard,
): Record<string, string> | undefined {
  if (extensions.length === 0) return undefined;
  const { extensionsHeader } = CARD_CALLS[generation];
  const asked =
    request.headers
      .get(extensionsHeader)
      ?.split(",")
      .map((uri) => uri.trim()) ?? [];
  const active = extensions.filter((uri) => asked.includes(uri));
  return active.length > 0 ? { [extensionsHeader]: active.join(", ") } : undefined;
}
