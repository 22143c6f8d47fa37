import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";

/**
 * The `fetch` of the command line: scripts/build.js puts it in the place of Node's own, which compiles an HTTP parser on
 * first use and so doubles the time of most commands. This one takes a URL and a whole body, and follows no redirect.
 */
export async function fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  const { request } = await (String(url).startsWith("https:") ? import("node:https") : import("node:http"));
  const headers = {
    accept: "*/*",
    "accept-encoding": "gzip",
    "user-agent": "cardseal",
    ...Object.fromEntries(new Headers(init.headers)),
  };
  const body = init.body instanceof URLSearchParams ? String(init.body) : init.body;
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method: init.method, headers, signal: init.signal ?? undefined }, resolve)
      .on("error", reject)
      .end(body);
  });
  const status = answer.statusCode;
  const received = Object.entries(answer.headers).map(([name, value]): [string, string] => [
    name,
    String(value),
  ]);
  if (status === 204 || status === 205 || status === 304) {
    answer.resume();
    return new Response(null, { status, headers: received });
  }
  const stream = Readable.toWeb(answer) as ReadableStream;
  const isGzip = answer.headers["content-encoding"] === "gzip";
  return new Response(isGzip ? stream.pipeThrough(new DecompressionStream("gzip")) : stream, {
    status,
    headers: received,
  });
}
