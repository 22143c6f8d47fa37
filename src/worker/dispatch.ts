import { plainPath } from "../card/paths.ts";
import { basePath, CATALOG } from "../card/urls.ts";
import type { Config, ServedAgent } from "../config/config.ts";
import { Sitemap } from "../config/sitemap.ts";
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
  const publicRoutes = new PublicRoutes(config, replica);
  const adminRoutes = new AdminRoutes(config, replica);
  const shared = { publicRoutes, gate: new Gate(config, replica), cards: new TenantCards(config, replica) };
  const site = new URL(config.url);
  const sitemap = new Sitemap(site.host, config.agents);
  const agentRoutes = new Map<ServedAgent, AgentRoutes>();
  const agentHosts = new Set(
    config.agents.map(({ url }) => new URL(url).host).filter((host) => host !== site.host),
  );
  const adminPrefix = basePath(site) + config.paths.admin;
  const plainAdminPrefix = plainPath(adminPrefix);
  const plainAdmin = plainPath(config.paths.admin);

  async function route(
    request: Request,
    host: string,
    path: string,
    search: string,
    visit: Visit,
  ): Promise<Response> {
    const plain = plainPath(path);
    // However the prefix is spelled, so that no admin token is forwarded by a slip.
    if (plain.startsWith(plainAdminPrefix) && !agentHosts.has(host)) {
      const below = path.startsWith(`${adminPrefix}/`) ? path.slice(adminPrefix.length) : "/";
      return adminRoutes.handle(request, below + search, visit);
    }
    const agent = sitemap.agentAt(host, plain);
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
    const host = url.slice(url.indexOf("/") + 2, url[start - 1] === "." ? start - 1 : start);
    const path = end < 0 ? url.slice(start) : url.slice(start, end);
    const search = end < 0 ? "" : url.slice(end);
    const resource = publicRoutes.resourceAt(host, path, request);
    return resource
      ? publicRoutes.handle(resource, request, search, visit)
      : route(request, host, path, search, visit).catch(failed);
  };
}
