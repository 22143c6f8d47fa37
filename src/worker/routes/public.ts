import { Problem } from "../../api/problem.ts";
import { cardNames } from "../../api/publication.ts";
import { KID_PREFIX } from "../../api/sync.ts";
import { KiB } from "../../base/limits.ts";
import { SECOND, seconds } from "../../base/time.ts";
import { takesHybrid } from "../../card/calls.ts";
import { basePath, CATALOG, WELL_KNOWN } from "../../card/urls.ts";
import type { Config } from "../../config/config.ts";
import { maxAgeAt } from "../../keys/ring.ts";
import { MASTER_KEY } from "../../keys/secrets.ts";
import { PAGE_HEADERS } from "../../page/shell.ts";
import { warn } from "../../store/log.ts";
import type { Agent } from "../../tenants/site.ts";
import type { Replica } from "../memory/replica.ts";
import type { Visit } from "../visit.ts";
import type { Form, Prepared } from "./prepared.ts";
import { isUnchanged, prepare } from "./prepared.ts";
import { failed, OPEN_CORS, problemResponse, refuseMethod } from "./responses.ts";

/** What one public address serves. It keeps each of its documents prepared. */
export interface Resource extends Form {
  /** Its document's name and, for a card, that of the hybrid. */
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
  /** By host, and then by whole path. */
  readonly #hosts = new Map<string, Map<string, Resource>>();
  readonly #cards = new Map<Agent, Resource>();

  constructor(
    config: Config,
    private readonly replica: Replica,
  ) {
    const serverAt = (base: string): ((path: string, resource: Resource) => void) => {
      const url = new URL(base);
      const [paths, prefix] = [this.#hosts.get(url.hostname) ?? new Map(), basePath(url)];
      this.#hosts.set(url.hostname, paths);
      return (path, resource) => paths.set(prefix + path, resource);
    };
    const [jwks, keyHistory] = [resourceOf(["jwks"]), resourceOf(["keyHistory"])];
    for (const agent of [undefined, ...config.agents]) {
      const serve = serverAt(agent?.url ?? config.url);
      serve(config.paths.jwks, jwks);
      serve(WELL_KNOWN.keyHistory, keyHistory);
      if (!agent && config.hasCatalog) {
        serve(
          CATALOG.ai,
          resourceOf(["catalog"], { headers: { "content-type": "application/ai-catalog+json" } }),
        );
        serve(CATALOG.ard, resourceOf(["catalog"]));
      }
      if (!agent || agent.private) continue;
      const names = cardNames(agent.name);
      const card = resourceOf(names);
      this.#cards.set(agent, card);
      for (const path of [WELL_KNOWN.card, WELL_KNOWN.olderCard, WELL_KNOWN.cardFromCard]) serve(path, card);
      const page = resourceOf([names[0]], { pageAt: agent.routes.base, headers: PAGE_HEADERS });
      for (const path of [WELL_KNOWN.page, ...(agent.upstream ? [] : ["", "/"])]) serve(path, page);
    }
  }

  /** With `hasHome`, an agent that has no upstream also has its page at its own URL. */
  resourceAt(host: string, path: string, hasHome: boolean): Resource | undefined {
    const resource = this.#hosts.get(host)?.get(path);
    return resource?.pageAt !== undefined && !hasHome && !path.endsWith(WELL_KNOWN.page)
      ? undefined
      : resource;
  }

  /** Undefined for a private agent. */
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
    if (kid && document.body.endsWith('"more":true}')) return this.#olderKey(kid, visit).catch(failed);

    const hybrid = hybridName === undefined ? undefined : publication.documents[hybridName];
    const isHybrid = hybrid !== undefined && takesHybrid(request, search);
    const from = isHybrid ? hybrid : document;
    const maxAge = maxAgeAt(publication, now);
    // A burst of changes runs ahead of the clock, and RFC 9110 8.8.2.1 allows no date in the future.
    const modifiedAt = Math.min(from.modifiedAt, seconds(now) * SECOND);
    let kept = resource.prepared[Number(isHybrid)];
    if (kept?.from !== from || kept.maxAge !== maxAge || kept.modifiedAt !== modifiedAt) {
      kept = prepare(resource, { from, maxAge, modifiedAt }, hybrid !== undefined);
      resource.prepared[Number(isHybrid)] = kept;
    }
    return isUnchanged(request.headers, kept.etag, from.modifiedAt)
      ? new Response(null, kept.notModified)
      : new Response(kept.bytes, kept.ok);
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
