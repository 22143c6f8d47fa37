import { plainPath, restOf } from "../card/paths.ts";
import { basePath, CATALOG, TRUST_PATH } from "../card/urls.ts";
import type { Config, ServedAgent } from "../config/config.ts";
import { Sitemap } from "../config/sitemap.ts";
import { Composers } from "../tenants/composer.ts";
import { interfacePaths } from "../tenants/interfaces.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import { CallerTokens } from "./memory/caller-tokens.ts";
import { Gate } from "./memory/gate.ts";
import { Replica } from "./memory/replica.ts";
import { TenantCards } from "./memory/tenant-cards.ts";
import { AdminRoutes } from "./routes/admin.ts";
import type { Shared, Target } from "./routes/agent.ts";
import { AgentRoutes } from "./routes/agent.ts";
import type { Passage } from "./routes/forward.ts";
import { passageOf } from "./routes/forward.ts";
import { PublicRoutes } from "./routes/public.ts";
import { failed, notFound } from "./routes/responses.ts";
import { TrustRoutes } from "./routes/trust.ts";
import type { Visit } from "./visit.ts";

/** Sends each request to one of three places: the public documents, the admin API, or one agent's routes. */
export class Dispatcher {
  readonly #sitemap: Sitemap;
  readonly #shared: Shared;
  readonly #admin: AdminRoutes;
  readonly #trust: TrustRoutes;
  /** The paths of the site and of its agents. The trust metadata is served under each of them. */
  readonly #bases: ReadonlySet<string>;
  readonly #agents = new Map<ServedAgent, AgentRoutes>();
  readonly #defaultAgent: ServedAgent | undefined;
  readonly #gatedPaths: string[];
  readonly #adminPrefix: string;
  /** The admin prefix as `plainPath` reads it: once with the site's path before it, and once alone. */
  readonly #plainAdmin: [string, string];

  constructor(private readonly config: Config) {
    const replica = new Replica();
    const composers = new Composers(config);
    this.#sitemap = new Sitemap(config);
    this.#admin = new AdminRoutes(config, replica);
    this.#trust = new TrustRoutes(replica);
    this.#bases = new Set([basePath(new URL(config.url)), ...config.agents.map(({ routes }) => routes.base)]);
    this.#shared = {
      catalog: config.hasCatalog ? config.url + CATALOG.ai : undefined,
      publicRoutes: new PublicRoutes(config, replica),
      gate: new Gate(config, replica),
      cards: new TenantCards(composers, replica),
      tokens: new CallerTokens(config, composers, replica),
    };
    this.#defaultAgent = config.agents.find(({ name }) => name === DEFAULT_AGENT);
    this.#gatedPaths = config.agents.flatMap(({ gated, card }) =>
      gated ? interfacePaths(card).map(plainPath) : [],
    );
    this.#adminPrefix = basePath(new URL(config.url)) + config.paths.admin;
    this.#plainAdmin = [plainPath(this.#adminPrefix), plainPath(config.paths.admin)];
  }

  /** Answers a request. What is not cardseal's is forwarded or, with `handsBack`, returned as a passage. */
  dispatch(request: Request, visit: Visit, handsBack: boolean): Response | Promise<Response | Passage> {
    // The runtime has normalized the URL already, and parsing it again costs a tenth of a card request.
    const { url } = request;
    const start = url.indexOf("/", "https://".length);
    const end = url.indexOf("?", start);
    const host = hostIn(url, start);
    const path = end < 0 ? url.slice(start) : url.slice(start, end);
    const search = end < 0 ? "" : url.slice(end);
    const { publicRoutes } = this.#shared;
    // A POST to an agent's own URL may be for a JSON-RPC interface.
    const hasHome = !handsBack && request.method !== "POST";
    const resource = publicRoutes.resourceAt(this.#sitemap.standsFor(host), path, hasHome);
    return resource
      ? publicRoutes.handle(resource, request, search, visit)
      : this.#route(request, { host, path, plain: plainPath(path), search }, visit, handsBack).catch(failed);
  }

  async #route(
    request: Request,
    target: Target,
    visit: Visit,
    handsBack: boolean,
  ): Promise<Response | Passage> {
    const { host, path, plain, search } = target;
    const [siteAdmin, anyAdmin] = this.#plainAdmin;
    const sitemap = this.#sitemap;
    const isSite = sitemap.standsFor(host) === sitemap.siteHost;
    // The admin prefix matches however it is spelled, so that a typing mistake cannot forward an admin token.
    if (isSite && plain.startsWith(siteAdmin))
      return this.#admin.handle(request, (restOf(path, this.#adminPrefix) || "/") + search, visit);
    const trustAt = path.indexOf(TRUST_PATH);
    if (trustAt >= 0 && this.#bases.has(path.slice(0, trustAt)))
      return this.#trust.handle(path.slice(trustAt + TRUST_PATH.length), request, visit);
    // The runtime has resolved the plain dot segments. Those that are left could lead an origin into another agent.
    if (/\/\.\.?\//.test(plain)) return notFound();

    // The top-level agent takes the paths that no other agent has, unless the user's own code in the Worker takes them.
    const agent = sitemap.agentAt(host, plain) ?? (isSite && !handsBack ? this.#defaultAgent : undefined);
    // The user's code may route by the path alone, so a gated agent's interface stays closed on every host.
    if (!agent && handsBack)
      return this.#gatedPaths.some((each) => plain.startsWith(each))
        ? notFound()
        : passageOf(request, { body: request.body });
    if (!agent)
      return notFound(`No agent is at this path. The catalog at ${this.#shared.catalog} lists them.`);
    if (plain.includes(anyAdmin) && plain.startsWith(plainPath(agent.routes.base + anyAdmin)))
      return notFound(`The admin API is under the site's own URL, ${this.config.url}.`);
    const routes = this.#agents.get(agent) ?? new AgentRoutes(agent, this.#shared);
    this.#agents.set(agent, routes);
    const result = await routes.handle(request, target, visit);
    return result instanceof Response || handsBack ? result : routes.forward(request, target, result, visit);
  }
}

/** A URL's host, without a port or a final dot. `end` is where its path starts. */
function hostIn(url: string, end: number): string {
  const start = url.indexOf("/") + 2;
  const port = url.lastIndexOf(":", end);
  const last = port > start && url[end - 1] !== "]" ? port : end;
  return url.slice(start, url[last - 1] === "." ? last - 1 : last);
}
