import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { onTestFinished } from "vitest";

/** Serves a Node handler on loopback until the test ends, unless `shared`. */
export async function listen(handler, { port = 0, shared = false } = {}) {
  const server = createServer(handler).listen(port, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  if (!shared) onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, close, server };
}

export async function textOf(request) {
  return Buffer.concat(await request.toArray()).toString();
}

export function send(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

/** A fetch that sends every request to one loopback port, and names the URL's host in the Host header. */
export function fetchAt(port) {
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  onTestFinished(() => agent.destroy());
  return async (input, init) => {
    const given = new Request(input, init);
    const { host, pathname, search } = new URL(given.url);
    const headers = { ...Object.fromEntries(given.headers), host };
    const outgoing = request({
      host: "127.0.0.1",
      port,
      path: pathname + search,
      method: given.method,
      headers,
      agent,
    });
    const [answer] = await once(outgoing.end(Buffer.from(await given.arrayBuffer())), "response");
    const body = Buffer.concat(await answer.toArray());
    return new Response(body.length > 0 ? body : null, {
      status: answer.statusCode,
      headers: answer.headers,
    });
  };
}
