import { Problem, type ProblemBody } from "../../api/problem.ts";
import { bug } from "../../store/log.ts";
import { Outage } from "../outage.ts";

export const NO_STORE = "private, no-store";

/**
 * With `*`, a browser sends no cookie or client certificate, so this opens nothing that a script could not fetch
 * anyway.
 */
export const OPEN_CORS = {
  "access-control-allow-origin": "*",
  "access-control-expose-headers": "ETag, Age, WWW-Authenticate, A2A-Extensions, X-A2A-Extensions",
};

export function problemResponse(problem: ProblemBody, headers: Record<string, string> = {}): Response {
  return new Response(JSON.stringify(problem), {
    status: problem.status,
    headers: {
      "content-type": "application/problem+json",
      "cache-control": NO_STORE,
      ...(problem.retryAfter !== undefined && { "retry-after": String(problem.retryAfter) }),
      ...headers,
    },
  });
}

/** For an address that can only be read: the answer to any method but GET and HEAD. */
export function refuseMethod(request: Request): Response | undefined {
  const { method } = request;
  if (method === "GET" || method === "HEAD") return undefined;
  if (method !== "OPTIONS")
    return problemResponse(new Problem(405, "method", "Use GET.").body, { allow: "GET, HEAD, OPTIONS" });
  return new Response(null, {
    status: 204,
    headers: {
      ...OPEN_CORS,
      "access-control-allow-methods": "GET, HEAD, OPTIONS",
      "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "*",
      "access-control-max-age": "86400",
      "cache-control": NO_STORE,
    },
  });
}

export function notFound(detail = "Nothing is served at this path."): Response {
  return problemResponse(new Problem(404, "not_found", detail).body);
}

/** The answer to an exception, outside the A2A bindings. */
export function failed(error: unknown): Response {
  const isOutage = error instanceof Outage && error.status !== 500;
  return problemResponse(
    (isOutage
      ? new Problem(503, "unavailable", `Try again: ${error.reason}.`, { retryAfter: error.retryAfter })
      : bug(error)
    ).body,
  );
}
