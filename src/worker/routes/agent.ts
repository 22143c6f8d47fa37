import { CARD_CALLS, RELAY_HEADERS, takesHybrid } from "../../card/calls.ts";
import { plainPath } from "../../card/paths.ts";
import { WELL_KNOWN } from "../../card/urls.ts";
import type { ServedAgent } from "../../config/config.ts";
import type { CallerTokens } from "../memory/caller-tokens.ts";
import type { Gate } from "../memory/gate.ts";
import type { TenantCards } from "../memory/tenant-cards.ts";
import type { Visit } from "../visit.ts";
import { CallGate, isPreflight, preflightOf } from "./calls.ts";
import { CardPaths } from "./card-paths.ts";
import { Door } from "./door.ts";
import { ExtendedRoutes } from "./extended.ts";
import type { Forward, Passage, Upload } from "./forward.ts";
import { forwarderFor, passageOf } from "./forward.ts";
import { idOf, peek } from "./peek.ts";
import type { PublicRoutes } from "./public.ts";
import { notFound, refuseMethod } from "./responses.ts";

/** A request's host, its path as it was sent and as `plainPath` reads it, and its query. */
export interface Target {
  host: string;
  path: string;
  plain: string;
  search: string;
}

/** What all of an isolate's agents share. */
export interface Shared {
  /** The catalog's URL, if the site has one. */
  catalog: string | undefined;
  publicRoutes: PublicRoutes;
  gate: Gate;
  cards: TenantCards;
  tokens: CallerTokens;
}

/** Answers the requests for one agent: its cards in any spelling, and all that goes on to its origin. */
export class AgentRoutes {
  readonly #cardPaths: CardPaths;
  readonly #door: Door;
  readonly #extended: ExtendedRoutes;
  readonly #calls: CallGate | undefined;
  readonly forward: Forward;
  readonly #relayPath: string;

  constructor(
    private readonly agent: ServedAgent,
    private readonly shared: Shared,
  ) {
    this.#cardPaths = new CardPaths(agent.routes);
    this.#door = new Door(agent, shared.gate);
    this.#extended = new ExtendedRoutes(agent, this.#door, shared.cards);
    this.#calls = agent.gated ? new CallGate(agent, this.#door, shared.tokens) : undefined;
    this.forward = forwarderFor(agent);
    this.#relayPath = agent.routes.base + CARD_CALLS["1.0"].path;
  }

  /** Returns the answer or, for a request that may go on to the agent, its passage. */
  async handle(request: Request, target: Target, visit: Visit): Promise<Response | Passage> {
    // Beside an agent, the interface's path is not routed here, so the relay names it in a header.
    const relayed = target.path === this.#relayPath ? request.headers.get(RELAY_HEADERS.path) : null;
    const { path, plain } = relayed === null ? target : { path: relayed, plain: plainPath(relayed) };
    const { method } = request;
    const { search } = target;

    const cardPath = this.#cardPaths.card(method, path, plain);
    if (cardPath?.kind === "public") return this.#wellKnownCard(request, search, visit);
    if (cardPath?.kind === "stray") return notFound(this.#whereCardsAre());
    if (cardPath)
      return refuseMethod(request) ?? this.#extended.handle(request, { ...cardPath, search }, visit);

    const tenant = method === "POST" ? this.#cardPaths.rpc(path, plain) : undefined;
    const body =
      tenant === undefined ? ({ body: request.body } satisfies Upload) : await peek(request, visit);
    if ("rpc" in body)
      return this.#extended.handle(request, { ...body, tenant: tenant ?? "", search }, visit);
    if (relayed !== null)
      return notFound("The relayed call is not at the path of any interface in the card.");
    if (!this.#calls) return passageOf(request, body);
    if (isPreflight(request)) return preflightOf(request);

    const verdict = await this.#calls.admit(request, target, visit);
    if ("status" in verdict)
      return this.#door.refuse(verdict, tenant === undefined ? undefined : await idOf(body), request, "call");
    const passage = passageOf(request, body, verdict.token);
    // Some servers take these headers for the real path, which would then not be the path that was admitted.
    for (const name of ["x-original-url", "x-rewrite-url"]) passage.headers.delete(name);
    return passage;
  }

  #whereCardsAre(): string {
    const { catalog } = this.shared;
    return catalog
      ? `No card is at this path. The catalog at ${catalog} lists them.`
      : `This agent's card is at ${this.agent.url}${WELL_KNOWN.card}.`;
  }

  #wellKnownCard(request: Request, search: string, visit: Visit): Response | Promise<Response> {
    const { publicRoutes } = this.shared;
    const card = publicRoutes.cardOf(this.agent);
    if (card) return publicRoutes.handle(card, request, search, visit);
    const generation = takesHybrid(request, search) ? "0.3" : "1.0";
    return (
      refuseMethod(request) ??
      this.#extended.handle(request, { generation, tenant: "", search, isDiscovery: true }, visit)
    );
  }
}
