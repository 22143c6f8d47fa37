import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, get } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { verifyCard } from "../src/client/index.ts";
import { apiKeyScheme, oauthScheme, skill, skillIds, tenantSettings } from "./support/cards.ts";
import { sized } from "./support/effort.ts";
import { textOf } from "./support/http.ts";
import { startProvider } from "./support/provider.ts";
import { folder, needProgram } from "./support/scratch.ts";
import { CARD, keyOf, Site, storedTenant } from "./support/site.ts";
import { freePort } from "./support/workerd.js";

const REQUESTS = sized(1000, 100_000);
const callers = [];
let site;
let provider;

beforeAll(async () => {
  provider = await startProvider();
  site = await Site.start(
    tenantSettings({
      card: { securitySchemes: { key: apiKeyScheme(), oauth: oauthScheme() } },
      auth: { key: { type: "apiKey" }, oauth: provider.auth },
    }),
    { shared: true },
  );
  const ids = Array.from({ length: 50 }, (_, i) => `t${i}`);
  await site.admin("POST", "/tenants", {
    put: ids.map((id) => ({ id, tenant: storedTenant(id, { card: { skills: [skill(`for-${id}`)] } }) })),
  });
  for (const id of ids) {
    callers.push(
      { id, headers: { "x-api-key": keyOf(id) }, skills: `public,for-${id}` },
      { id, headers: await provider.bearer({ org: id }), skills: `public,for-${id}` },
      { id, headers: await provider.bearer({ org: id, scope: "write" }), skills: `public,write,for-${id}` },
    );
  }
  for (const caller of callers) caller.etag = (await site.fetch("/extendedAgentCard", caller)).headers.etag;
  for (let i = 0; i < 10; i++) callers.push({ headers: {} });
});
afterAll(() => Promise.all([site.close(), provider.stop()]));

async function startProxy(program, argsFor, files) {
  const port = await freePort();
  const dir = folder(files(port));
  const child = spawn(program, argsFor(dir, port), { stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill() && exited);
  await vi.waitFor(() => fetch(`http://127.0.0.1:${port}${CARD}`), { timeout: 30_000, interval: 100 });
  return port;
}

/** Each caches by URL alone, whatever credentials a request has, and keeps a 200 unless its headers forbid that. */
const WAYS = {
  directly: () => site.ports[0],
  "through nginx": (context, more = "") =>
    startProxy(
      needProgram(context, "nginx"),
      (dir) => ["-p", dir, "-c", "nginx.conf", "-e", "error.log"],
      (port) => ({
        "nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
        http {
          access_log off; ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
          proxy_cache_path cache keys_zone=cards:1m;
          upstream worker { server 127.0.0.1:${site.ports[0]}; keepalive 32; }
          server { listen 127.0.0.1:${port}; location / {
            proxy_pass http://worker; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_cache cards; proxy_cache_key $request_uri; proxy_cache_valid 200 10m; ${more}
          } }
        }`,
      }),
    ),
  "through Varnish": (context) =>
    startProxy(
      needProgram(context, "varnishd"),
      (dir, port) => [
        "-F",
        "-j",
        "none",
        "-n",
        join(dir, "work"),
        "-a",
        `127.0.0.1:${port}`,
        "-T",
        "none",
        "-s",
        "malloc,16m",
        "-f",
        join(dir, "cache.vcl"),
      ],
      () => ({
        "cache.vcl": `vcl 4.1; backend worker { .host = "127.0.0.1"; .port = "${site.ports[0]}"; } sub vcl_recv { return (hash); }`,
      }),
    ),
};

/** Sends interleaved requests, and returns each answer that was not the caller's own. */
async function findLeaks(port, count) {
  const agent = new Agent({ keepAlive: true });
  const leaks = [];
  const statuses = new Set();
  let seed = 1;
  const pick = (list) => {
    seed = (seed * 48271) % 2147483647;
    return list[seed % list.length];
  };
  let sent = 0;
  async function client() {
    while (sent++ < count) {
      const caller = pick(callers);
      const path = pick([CARD, ...Array(9).fill("/extendedAgentCard")]);
      const etag = pick([undefined, undefined, caller.etag, pick(callers).etag]);
      const [response] = await once(
        get({
          host: "127.0.0.1",
          port,
          path,
          agent,
          headers: { ...caller.headers, ...(etag && { "if-none-match": etag }) },
        }),
        "response",
      );
      const [status, text] = [response.statusCode, await textOf(response)];
      const got = status === 200 ? skillIds(JSON.parse(text)).join() : status;
      const own =
        path === CARD ? ["public"] : caller.id ? [caller.skills, etag === caller.etag && 304] : [401];
      statuses.add(status);
      if (!own.includes(got)) leaks.push(`${caller.id} got ${got}`);
    }
  }
  await Promise.all(Array.from({ length: 16 }, client));
  agent.destroy();
  return { leaks, statuses };
}

test.for(sized(Object.keys(WAYS).slice(0, 1), Object.keys(WAYS)))(
  `in ${REQUESTS} requests %s, nobody gets a card or a 304 that is not its own`,
  async (way, context) => {
    const { leaks, statuses } = await findLeaks(await WAYS[way](context), REQUESTS);
    expect(leaks.slice(0, 5)).toEqual([]);
    expect([...statuses]).toEqual(expect.arrayContaining([200, 401]));
  },
);

test.for(["through nginx", "through Varnish"])(
  "without the cache headers, the same test finds a leak %s",
  async (way, context) => {
    await site.control({ stripCacheHeaders: true });
    onTestFinished(() => site.control({ stripCacheHeaders: false }));
    expect((await findLeaks(await WAYS[way](context), 500)).leaks).toContainEqual(
      expect.stringMatching(/got public,.*for-t/),
    );
  },
);

test("where a proxy ignores the headers, the verifier rejects the misdelivered card by its aud", async (context) => {
  const port = await WAYS["through nginx"](context, "proxy_ignore_headers Cache-Control Vary;");
  const fetchAs = async (id) =>
    (
      await fetch(`http://127.0.0.1:${port}/extendedAgentCard`, { headers: { "x-api-key": keyOf(id) } })
    ).text();
  const [first, second] = [await fetchAs("t1"), await fetchAs("t2")];
  expect(second).toBe(first);
  await expect(verifyCard(second, { url: site.url, tenant: "t2" })).rejects.toMatchObject({
    code: "wrong_audience",
  });
});
