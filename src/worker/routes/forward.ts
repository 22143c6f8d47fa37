import { Problem } from "../../api/problem.ts";
import type { ServedAgent } from "../../config/config.ts";
import { originOf } from "../../config/config.ts";
import { messageOf, warn } from "../../store/log.ts";
import { presentedAt } from "../auth/credentials.ts";
import type { Visit } from "../visit.ts";
import { notFound, problemResponse } from "./responses.ts";
import { Translation } from "./translation.ts";

/** Marks what this Worker sent, so that a request that comes back is not sent round again. */
const MARK = "cardseal-forwarded";

/** A request's body on its way to the agent. `signal` aborts if the caller breaks off. */
export interface Upload {
  body: BodyInit | null;
  signal?: AbortSignal;
}

export type Forward = (
  request: Request,
  path: string,
  search: string,
  upload: Upload,
  visit: Visit,
) => Promise<Response>;

/** Passes requests to the agent, streamed both ways. It does not authenticate them: the agent does. */
export function forwarderFor(agent: ServedAgent): Forward {
  const { upstream, carriers } = agent;
  if (!upstream) return async () => notFound();
  const site = new URL(agent.url);
  const isRoute = upstream.origin === "route";
  const origin = originOf(agent) ?? "";
  const translate = new Translation(site, origin, upstream.path);

  return async (request, path, search, { body, signal }, visit) => {
    const inner = translate.inward(path);
    // On any host but the zone's, there is no origin behind the Worker to fall through to.
    if (inner === undefined || (isRoute && new URL(request.url).host !== site.host)) return notFound();
    const { method, headers } = request;
    if (headers.get(MARK) === agent.url) {
      return problemResponse(
        new Problem(508, "loop", "upstream leads back to this Worker. Point it at the agent itself.").body,
      );
    }
    // The path is joined as text and starts with a slash, so it cannot change the host.
    const outgoing = new Request(origin + inner + search, {
      method,
      headers,
      // The runtime sends no body with these two, not even an empty one.
      body: method === "GET" || method === "HEAD" ? null : body,
      signal,
      // Following a redirect would send the caller's credentials along.
      redirect: "manual",
      // The zone's cache keeps some files whatever their headers say, and its key holds no credential.
      cache: "no-store",
    });
    // In that mode the runtime would add `no-cache`, and Express would then never answer 304.
    if (!headers.has("cache-control")) outgoing.headers.set("cache-control", "max-age=0");
    outgoing.headers.set(MARK, agent.url);
    outgoing.headers.set("x-forwarded-host", site.host);
    outgoing.headers.set("x-forwarded-proto", site.protocol.slice(0, -1));
    outgoing.headers.delete("forwarded");

    let answer: Response;
    try {
      answer = await visit.upstream(outgoing);
    } catch (error) {
      warn("upstream.unreachable", { cause: messageOf(error).replace(/\?\S*/g, "") });
      return problemResponse(new Problem(502, "upstream_unreachable", "The agent cannot be reached.").body);
    }
    const response = new Response(answer.body, answer);
    for (const name of ["location", "content-location"]) {
      const address = answer.headers.get(name);
      if (address !== null) response.headers.set(name, translate.outward(address));
    }
    const control = answer.headers.get("cache-control");
    if (control === null) response.headers.set("cache-control", "private");
    else if (
      !SAYS_WHO_MAY_KEEP.test(control) &&
      carriers.some((carrier) => presentedAt(carrier, request, search))
    )
      response.headers.set("cache-control", `private, ${control}`);
    return response;
  };
}

/** `private="Set-Cookie"` restricts only the header that it names. */
const SAYS_WHO_MAY_KEEP = /(^|,)\s*(public|private|no-store|s-maxage=\d+)\s*(,|$)/i;
