import { Problem } from "../../api/problem.ts";
import { CALLER } from "../../card/calls.ts";
import type { ServedAgent } from "../../config/config.ts";
import { messageOf, warn } from "../../store/log.ts";
import { presentedAt } from "../auth/credentials.ts";
import type { Visit } from "../visit.ts";
import type { Target } from "./agent.ts";
import { notFound, problemResponse } from "./responses.ts";
import { Translation } from "./translation.ts";

/** Marks what this Worker sent, so that a request that comes back is not sent round again. */
const MARK = "cardseal-forwarded";

/** A request's body on its way to the agent. `signal` aborts if the caller breaks off. */
export interface Upload {
  body: BodyInit | null;
  signal?: AbortSignal;
  /** Set if the whole body has arrived. */
  isRead?: true;
}

/** A request that cardseal does not answer itself, in the form in which it may go on to the agent. */
export interface Passage extends Upload {
  headers: Headers;
  /** Set if nobody has been admitted, so that only the answer's headers may be shown. */
  isPreflight?: true;
}

/**
 * Removes any `Cardseal-Caller` that the caller sent, and adds our own token. The header is also removed with an
 * underscore, because CGI and WSGI read both spellings alike.
 */
export function passageOf(request: Request, upload: Upload, token?: string): Passage {
  const headers = new Headers(request.headers);
  if (token === undefined) headers.delete(CALLER.header);
  else headers.set(CALLER.header, token);
  headers.delete("cardseal_caller");
  // The runtime sends no body with these two, not even an empty one.
  return {
    ...upload,
    headers,
    body: request.method === "GET" || request.method === "HEAD" ? null : upload.body,
  };
}

export type Forward = (request: Request, target: Target, passage: Passage, visit: Visit) => Promise<Response>;

/** Passes requests to the agent, streamed both ways. */
export function forwarderFor(agent: ServedAgent): Forward {
  const { upstream, carriers } = agent;
  if (!upstream || upstream.via === "self") return async () => notFound();
  const site = new URL(agent.url);
  const host = site.host;
  const protocol = site.protocol.slice(0, -1);
  const translate = new Translation(site, upstream.origin, upstream.path);

  return async (request, { host: asked, path, search }, { headers, body, signal, isPreflight }, visit) => {
    const inner = translate.inward(path);
    // On any host but the zone's, there is no origin behind the Worker to fall through to.
    if (inner === undefined || (upstream.via === "route" && asked !== site.hostname)) return notFound();
    if (headers.get(MARK) === agent.url) {
      return problemResponse(
        new Problem(508, "loop", "upstream leads back to this Worker. Point it at the agent itself.").body,
      );
    }
    // With `cache: "no-store"` the runtime would add `no-cache`, and Express would then never answer 304.
    if (!headers.has("cache-control")) headers.set("cache-control", "max-age=0");
    headers.set(MARK, agent.url);
    headers.set("x-forwarded-host", host);
    headers.set("x-forwarded-proto", protocol);
    headers.delete("forwarded");
    const init: RequestInit = {
      method: request.method,
      headers,
      body,
      signal,
      // Following a redirect would send the caller's credentials along.
      redirect: "manual",
      // The zone's cache keeps some files whatever their headers say, and its key holds no credential.
      cache: "no-store",
    };

    let answer: Response;
    try {
      // The path is joined as text and starts with a slash, so it cannot change the host.
      answer = await visit.fetcher(upstream.service)(upstream.origin + inner + search, init);
    } catch (error) {
      warn("upstream.unreachable", { cause: messageOf(error).replace(/\?\S*/g, "") });
      return problemResponse(new Problem(502, "upstream_unreachable", "The agent cannot be reached.").body);
    }
    const response = new Response(isPreflight ? null : answer.body, answer);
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
