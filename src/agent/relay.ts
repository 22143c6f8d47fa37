import {
  request as httpRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { request as httpsRequest } from "node:https";
import { pipeline } from "node:stream";
import { LIMITS } from "../base/limits.ts";
import { CARD_CALLS, isCardPath, parseCardCall, RELAY_HEADERS } from "../card/calls.ts";
import { agentUrl, below } from "../client/agent-url.ts";
import { peekBody } from "./peek.ts";

export interface RelayOptions {
  /** The `url` of your cardseal config, or any other address that reaches the Worker. */
  url: string | URL;
}

/** A Node request, with the members that Express adds if the agent uses Express. */
type AgentRequest = IncomingMessage & { originalUrl?: string; ip?: string | undefined; body?: unknown };

export type Middleware = (request: IncomingMessage, response: ServerResponse, next: () => void) => void;

const TIMEOUT_MS = 10_000;
const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect)$/;

/**
 * Middleware for Express or a plain Node server, to mount ahead of the SDK. It passes calls for the
 * extended card to the Worker, and returns its bytes, status and headers untouched.
 */
export function relay({ url }: RelayOptions): Middleware {
  const worker = below(agentUrl(url).base, CARD_CALLS["1.0"].path);
  return (request: AgentRequest, response, next) => {
    const target = new URL(`http://agent/${(request.originalUrl ?? request.url ?? "").slice(1)}`);
    const pass = (body?: Buffer): void => passOn(request, response, worker, target, body);
    if (request.method === "POST") {
      bodyOf(request).then((body) => (body && parseCardCall(body.toString()) ? pass(body) : next()));
    } else if (["GET", "HEAD", "OPTIONS"].includes(request.method ?? "") && isCardPath(target.pathname)) {
      pass();
    } else {
      next();
    }
  };
}

async function bodyOf(request: AgentRequest): Promise<Buffer | undefined> {
  const { body } = request;
  if (request.readable || body === undefined) return peekBody(request, LIMITS.rpcBodyBytes);
  // A body parser ran first. Only a card call is worth turning back into bytes.
  if (typeof body === "string" || Buffer.isBuffer(body))
    return body.length <= LIMITS.rpcBodyBytes ? Buffer.from(body) : undefined;
  const isCardCall = Object.values(CARD_CALLS).some(
    ({ method }) => (body as { method?: unknown } | null)?.method === method,
  );
  return isCardCall ? Buffer.from(JSON.stringify(body)) : undefined;
}

function without(headers: IncomingHttpHeaders, ...patterns: RegExp[]): IncomingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !patterns.some((pattern) => pattern.test(name))),
  );
}

function passOn(
  request: AgentRequest,
  response: ServerResponse,
  worker: URL,
  target: URL,
  body: Buffer | undefined,
): void {
  const fail = (status: number, message: string): void => {
    if (response.headersSent) return void response.destroy();
    response.writeHead(status, { "content-type": "application/json", "cache-control": "private, no-store" });
    response.end(JSON.stringify({ error: { code: status, status: "UNAVAILABLE", message } }));
  };
  request.resume();
  if (request.headers[RELAY_HEADERS.path] !== undefined) {
    fail(508, `The relay reached the agent itself. Route ${worker.host}${worker.pathname}* to the Worker.`);
    return;
  }
  const headers = {
    // Cloudflare refuses a request that arrives with headers of its own.
    ...without(request.headers, HOP_BY_HOP, /^(host|content-length|content-encoding|cf-.*|cdn-loop)$/),
    [RELAY_HEADERS.path]: target.pathname,
    [RELAY_HEADERS.address]:
      request.headers["cf-connecting-ip"] ?? request.ip ?? request.socket.remoteAddress ?? "",
  };
  const send = worker.protocol === "https:" ? httpsRequest : httpRequest;
  send(
    worker.href + target.search,
    { method: request.method, headers, signal: AbortSignal.timeout(TIMEOUT_MS) },
    (answer) => {
      response.writeHead(answer.statusCode ?? 502, without(answer.headers, HOP_BY_HOP));
      pipeline(answer, response, () => {});
    },
  )
    .on("error", () => fail(503, "The card service cannot be reached. Try again shortly."))
    .end(body);
}
