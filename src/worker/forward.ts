import { Problem } from "../api/problem.ts";
import type { Config } from "../config/config.ts";
import { log, messageOf } from "../store/log.ts";
import { problemResponse } from "./responses.ts";

/** Marks what this Worker sent, so that a request that comes back is not sent round again. */
const MARK = "cardseal-forwarded";

export function notFound(detail = "Nothing is served at this path."): Response {
  return problemResponse(new Problem(404, "not_found", detail).body);
}

/** Passes a request to the agent, streamed both ways. It does not authenticate it: the agent does. */
export async function forward(
  { upstream, url }: Config,
  request: Request,
  target: string,
  body: BodyInit | null,
): Promise<Response> {
  // On any host but the zone's, there is no origin behind the Worker to fall through to.
  if (upstream === undefined || (upstream === "route" && new URL(request.url).host !== new URL(url).host))
    return notFound();
  if (request.headers.get(MARK) === url) {
    return problemResponse(
      new Problem(508, "loop", "upstream leads back to this Worker. Point it at the agent itself.").body,
    );
  }
  // `target` is joined as text and starts with a slash, so no path can change the host.
  const to = upstream === "route" ? request.url : upstream + target;
  // Following a redirect would send the caller's credentials along.
  const { method, headers } = request;
  // The runtime sends no body with these two, not even an empty one.
  const outgoing = new Request(to, {
    method,
    headers,
    body: method === "GET" || method === "HEAD" ? null : body,
    redirect: "manual",
  });
  outgoing.headers.set(MARK, url);
  try {
    return await fetch(outgoing);
  } catch (error) {
    log("upstream.unreachable", { cause: messageOf(error).replace(/\?\S*/g, "") });
    return problemResponse(new Problem(502, "upstream_unreachable", "The agent cannot be reached.").body);
  }
}
