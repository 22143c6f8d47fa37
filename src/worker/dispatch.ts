import { plainPath } from "../card/paths.ts";
import { basePath, CATALOG } from "../card/urls.ts";
import type { Config, ServedAgent } from "../config/config.ts";
import { Sitemap } from "../config/sitemap.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import { Gate } from "./memory/gate.ts";
import { Replica } from "./memory/replica.ts";
import { TenantCards } from "./memory/tenant-cards.ts";
import { AdminRoutes } from "./routes/admin.ts";
import { AgentRoutes } from "./routes/agent.ts";
import { PublicRoutes } from "./routes/public.ts";
import { failed, notFound } from "./routes/responses.ts";
import type { Visit } from "./visit.ts";

/** Sends each request to one of three places: the public documents, the admin API, or one agent's routes. */
export function createHandler(
  config: Config,
): (request: Request, visit: Visit) => Response | Promise<Response> {
  const replica = new Replica();
  const sitemap = new Sitemap(config);
  const publicRoutes = new PublicRoutes(config, replica);
  const adminRoutes = new AdminRoutes(config, replica);
  const shared = {
    catalog: config.hasCatalog ? config.url + CATALOG.ai : undefined,
    publicRoutes,
    gate: new Gate(config, replica),
    cards: new TenantCards(config, replica),
  };
  const agentRoutes = new Map<ServedAgent, AgentRoutes>();
  const defaultAgent = config.agents.find(({ name }) => name === DEFAULT_AGENT);
  const adminPrefix = basePath(new URL(config.url)) + config.paths.admin;
  const plainAdminPrefix = plainPath(adminPrefix);
  const plainAdmin = plainPath(config.paths.admin);

  async function route(
    request: Request,
    host: string,
    path: string,
    search: string,
    visit: Visit,
  ): Promise<Response> {
    const [plain, isSite] = [plainPath(path), sitemap.standsFor(host) === sitemap.siteHost];
    // However the prefix is spelled, so that no admin token is forwarded by a slip.
    if (plain.startsWith(plainAdminPrefix) && isSite) {
      const below = path.startsWith(`${adminPrefix}/`) ? path.slice(adminPrefix.length) : "/";
      return adminRoutes.handle(request, below + search, visit);
    }
    const agent = sitemap.agentAt(host, plain) ?? (isSite ? defaultAgent : undefined);
    if (!agent)
      return notFound(`No agent is at this path. The catalog at ${config.url}${CATALOG.ai} lists them.`);
    if (plain.includes(plainAdmin) && plain.startsWith(plainPath(agent.routes.base + plainAdmin)))
      return notFound(`The admin API is under the site's own URL, ${config.url}.`);
    const routes = agentRoutes.get(agent) ?? new AgentRoutes(agent, shared);
    agentRoutes.set(agent, routes);
    return routes.handle(request, { path, plain, search }, visit);
  }

  return (request, visit) => {
    // The runtime has normalized the URL already, and parsing it again costs a tenth of a card request.
    const { url } = request;
    const start = url.indexOf("/", "https://".length);
    const end = url.indexOf("?", start);
    const host = hostIn(url, start);
    const path = end < 0 ? url.slice(start) : url.slice(start, end);
    const search = end < 0 ? "" : url.slice(end);
    const resource = publicRoutes.resourceAt(sitemap.standsFor(host), path, request);
    return resource
      ? publicRoutes.handle(resource, request, search, visit)
      : route(request, host, path, search, visit).catch(failed);
  };
}

/** A URL's host, without a port or a final dot. `end` is where its path starts. */
function hostIn(url: string, end: number): string {
  const start = url.indexOf("/") + 2;
  const port = url.lastIndexOf(":", end);
  const last = port > start && url[end - 1] !== "]" ? port : end;
  return url.slice(start, url[last - 1] === "." ? last - 1 : last);
}
