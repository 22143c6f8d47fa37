import { Problem } from "../../api/problem.ts";
import { cardNames } from "../../api/publication.ts";
import { KID_PREFIX } from "../../api/sync.ts";
import { KiB } from "../../base/limits.ts";
import { takesHybrid } from "../../card/calls.ts";
import { basePath, CATALOG, WELL_KNOWN } from "../../card/urls.ts";
import type { Config } from "../../config/config.ts";
import { MASTER_KEY } from "../../keys/secrets.ts";
import { agentPageHtml, indexPageHtml, PAGE_HEADERS } from "../../page/shell.ts";
import { warn } from "../../store/log.ts";
import type { Agent } from "../../tenants/site.ts";
import type { Replica } from "../memory/replica.ts";
import type { Visit } from "../visit.ts";
import { type Form, Prepared } from "./prepared.ts";
import { failed, OPEN_CORS, problemResponse, refuseMethod } from "./responses.ts";

/** What one public address serves. It keeps each of its documents prepared. */
export interface Resource extends Form {
  /** The name of the resource's document and, for a card, the name of its hybrid. */
  names: readonly [string, string?];
  prepared: (Prepared | undefined)[];
}

const resourceOf = (names: Resource["names"], more?: Partial<Resource>): Resource => ({
  names,
  prepared: [],
  ...more,
});

/** Serves the publication from memory. Nothing here signs or canonicalizes. */
export class PublicRoutes {
  /** The resources by host, and then by whole path. */
  readonly #hosts = new Map<string, Map<string, Resource>>();
  readonly #cards = new Map<Agent, Resource>();

  constructor(
    config: Config,
    private readonly replica: Replica,
  ) {
    const keys = {
      [config.paths.jwks]: resourceOf(["jwks"]),
      [WELL_KNOWN.keyHistory]: resourceOf(["keyHistory"]),
    };
    const pageOf = (name: string, html: () => string): Resource =>
      resourceOf([name], { page: { html, configId: config.id }, headers: PAGE_HEADERS });

    this.#serve(config.url, keys);
    if (config.hasCatalog) {
      const index = pageOf("catalog", () => indexPageHtml(config));
      this.#serve(config.url, {
        [CATALOG.ai]: resourceOf(["catalog"], { headers: { "content-type": "application/ai-catalog+json" } }),
        [CATALOG.ard]: resourceOf(["catalog"]),
        [CATALOG.page]: index,
        ...(config.agents.every(({ url }) => url !== config.url) && { "": index, "/": index }),
      });
    }
    for (const agent of config.agents) {
      this.#serve(agent.url, keys);
      if (agent.private) continue;
      const names = cardNames(agent.name);
      const card = resourceOf(names);
      const page = pageOf(names[0], () => agentPageHtml(agent, config));
      this.#cards.set(agent, card);
      this.#serve(agent.url, {
        [WELL_KNOWN.card]: card,
        [WELL_KNOWN.olderCard]: card,
        [WELL_KNOWN.cardFromCard]: card,
        [WELL_KNOWN.page]: page,
        ...(!agent.upstream && { "": page, "/": page }),
      });
    }
  }

  #serve(base: string, resources: Record<string, Resource>): void {
    const url = new URL(base);
    const paths = this.#hosts.get(url.hostname) ?? new Map();
    for (const [path, resource] of Object.entries(resources)) paths.set(basePath(url) + path, resource);
    this.#hosts.set(url.hostname, paths);
  }

  /**
   * Finds the resource at an address. With `hasHome`, a page is also served at the bare URL of its agent or its site,
   * if nothing else is there.
   */
  resourceAt(host: string, path: string, hasHome: boolean): Resource | undefined {
    const resource = this.#hosts.get(host)?.get(path);
    return resource?.page && !hasHome && !path.endsWith(".html") ? undefined : resource;
  }

  /** The resource of an agent's public card. A private agent has none. */
  cardOf(agent: Agent): Resource | undefined {
    return this.#cards.get(agent);
  }

  handle(resource: Resource, request: Request, search: string, visit: Visit): Response | Promise<Response> {
    const now = Date.now();
    const refusal = refuseMethod(request);
    if (refusal) return refusal;
    if (this.replica.knows(resource.names[0], visit, now))
      return this.#respond(resource, request, search, visit, now);
    return this.replica
      .awaitDocument(resource.names[0], visit)
      .then(() => this.#respond(resource, request, search, visit, Date.now()));
  }

  async #olderKey(kid: string, visit: Visit): Promise<Response> {
    visit.bytesHeld = 4 * KiB;
    const { keys } = await this.replica.lookUp([KID_PREFIX + kid], visit);
    return Response.json(
      { history: keys.filter((key) => key.kid === kid) },
      { headers: { "cache-control": "no-store", ...OPEN_CORS } },
    );
  }

  #respond(
    resource: Resource,
    request: Request,
    search: string,
    visit: Visit,
    now: number,
  ): Response | Promise<Response> {
    const publication = this.replica.publication.current;
    const [name, hybridName] = resource.names;
    const document = publication?.documents[name];
    if (!document || now >= publication.expiresAt) return this.#unavailable(now);
    const kid = name === "keyHistory" ? /^\?kid=([\w-]{43})$/.exec(search)?.[1] : undefined;
    // Anyone can ask this, so the history of 200 keys is not parsed for each request. `more` is its last member.
    if (kid && document.body.endsWith('"more":true}')) return this.#olderKey(kid, visit).catch(failed);

    const hybrid = hybridName === undefined ? undefined : publication.documents[hybridName];
    const isHybrid = hybrid !== undefined && takesHybrid(request, search);
    const from = isHybrid ? hybrid : document;
    let kept = resource.prepared[Number(isHybrid)];
    if (!kept?.isCurrent(from, publication, now)) {
      kept = new Prepared(from, publication, now, resource, hybrid !== undefined);
      resource.prepared[Number(isHybrid)] = kept;
    }
    return kept.respond(request);
  }

  #unavailable(now: number): Response {
    const { publication, signing, isUnreachable } = this.replica;
    const causes = [
      [isUnreachable, "the store cannot be reached"],
      [!signing, `${MASTER_KEY} is missing, too short or wrong`],
      [
        publication.serves("jwks", now),
        "the Durable Object still runs an earlier config, or publishing fails",
      ],
    ] as const;
    const [, cause = "publishing fails"] = causes.find(([applies]) => applies) ?? [];
    const detail = `There is no card whose signatures are valid: ${cause}. \`cardseal status\` says more.`;
    warn("card.refused", { status: 503, reason: cause });
    return problemResponse(new Problem(503, "no_card", detail, { retryAfter: 10 }).body, OPEN_CORS);
  }
}
