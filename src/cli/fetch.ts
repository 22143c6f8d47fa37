import type { IncomingMessage } from "node:http";
import { pipeline, Readable } from "node:stream";

/**
 * The `fetch` of the command line: scripts/build.js puts it in the place of Node's own, which compiles an HTTP parser on
 * first use and so doubles the time of most commands. This one takes a URL and a whole body, and follows no redirect.
 */
export async function fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  const { request } = await (String(url).startsWith("https:") ? import("node:https") : import("node:http"));
  const { method, signal } = init;
  const sent = {
    accept: "*/*",
    "accept-encoding": "gzip",
    "user-agent": "cardseal",
    ...Object.fromEntries(new Headers(init.headers)),
  };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    signal?.throwIfAborted();
    const call = request(url, { method, headers: sent }, resolve);
    // An abort must end whichever is under way, with the signal's own reason.
    let underWay: { destroy(reason: Error): void } = call;
    signal?.addEventListener("abort", () => underWay.destroy(signal.reason));
    call.on("error", reject).on("close", () => reject(new Error("The server sent no answer.")));
    call.on("response", (body) => {
      underWay = body;
    });
    call.end(init.body instanceof URLSearchParams ? String(init.body) : init.body);
  });
  const { statusCode: status = 0, headersDistinct } = answer;
  const headers = new Headers(
    Object.entries(headersDistinct).map(([name, values = []]) => [name, values.join(", ")]),
  );
  if (status === 204 || status === 205 || status === 304) {
    answer.resume();
    return new Response(null, { status, headers });
  }
  try {
    if (status > 599) throw new Error(`The server answered ${status}, which is no HTTP status.`);
    const body = await decoded(answer, headers.get("content-encoding")?.toLowerCase() || "identity");
    return new Response(Readable.toWeb(body) as ReadableStream, { status, headers });
  } catch (error) {
    answer.destroy();
    throw error;
  }
}

async function decoded(answer: IncomingMessage, encoding: string): Promise<Readable> {
  if (encoding === "identity") return answer;
  if (encoding !== "gzip")
    throw new Error(`The answer is compressed with ${encoding}, although only gzip was asked for.`);
  const { createGunzip, constants } = await import("node:zlib");
  // With this flush, an empty body is not an error. The stream itself passes on any failure.
  return pipeline(answer, createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }), () => {});
}
