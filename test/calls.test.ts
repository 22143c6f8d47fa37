import { once } from "node:events";
import { Agent, request } from "node:http";
import { connect } from "node:net";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { decodeJwt, decodeProtectedHeader } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { userBuilder, verifyCaller } from "../src/agent/index.ts";
import { MINUTE, SECOND } from "../src/base/time.ts";
import { isOpen } from "../src/card/open-paths.ts";
import { verifyCard } from "../src/client/index.ts";
import { compileConfig } from "../src/config/compile.ts";
import { EVERY_INTERFACE, sdkAgent } from "./support/agent.ts";
import {
  agentCard,
  apiKeyScheme,
  card,
  endpoint,
  fleetSettings,
  gatedSettings,
  ORIGIN,
  oauthScheme,
  SUPPORT,
  skill,
  skillIds,
} from "./support/cards.ts";
import { adminCli } from "./support/cli.ts";
import { longTest, runs } from "./support/effort.ts";
import { fetchAt, listen, send, textOf } from "./support/http.ts";
import { startProvider } from "./support/provider.ts";
import { ADMIN, CARD, JWKS, Site, sdkVerifies, storedTenant, withKey } from "./support/site.ts";
import { freePort } from "./support/workerd.js";

/** An origin that says what reached it, and keeps each request. */
async function origin() {
  const seen = [];
  const listener = await listen(async (request, response) => {
    const { method, url, headers } = request;
    seen.push({ method, url, headers, body: await textOf(request) });
    send(response, 200, { token: headers["cardseal-caller"] ?? null });
  });
  return { ...listener, seen };
}
const tokenFor = async (site, headers, path = "/x") => (await site.fetch(path, { headers })).json.token;
const message = (text) =>
  SendMessageRequest.fromJSON({
    message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] },
  });

test.each(["JSONRPC", "HTTP+JSON"])(
  "%s: the SDK client needs only an issued key, and loses the agent within 30 s of a suspension or a revocation",
  async (binding) => {
    const port = await freePort();
    const settings = gatedSettings("", { card: { supportedInterfaces: EVERY_INTERFACE }, tenants: {} });
    let arrivals = 0;
    const count = (_, __, next) => next(void arrivals++);
    const agent = sdkAgent(settings.card, {
      before: [count],
      userBuilder: userBuilder({ url: `http://127.0.0.1:${port}` }),
    });
    // The customer calls the second isolate, and the operator the first.
    const site = await Site.start(
      { ...settings, upstream: (await listen(agent.app)).url },
      { isolates: 2, publicPort: port, ports: [await freePort(), port] },
    );
    const operator = { url: `http://127.0.0.1:${site.ports[0]}` };
    await site.admin("PUT", "/tenants/north", { profiles: ["pro"] });
    const key = (await adminCli(operator, ["tenants", "issue-key", "north", "--label", "k"])).stdout.trim();
    const transports = [binding === "JSONRPC" ? new JsonRpcTransportFactory() : new RestTransportFactory()];
    const client = await new ClientFactory({ transports }).createFromUrl(site.url);
    const options = { serviceParameters: { "X-API-Key": key } };

    expect(skillIds(await client.getAgentCard(options))).toEqual(["public", "pro"]);
    expect((await client.sendMessage(message("hi"), options)).parts[0].content.value).toBe(
      "echo: hi, for north",
    );
    const events = [];
    // The agent ends its task only once the first event has come through.
    for await (const { payload } of client.sendMessageStream(message("slowly"), options)) {
      events.push(payload.$case);
      agent.release();
    }
    expect(events).toEqual(["task", "statusUpdate"]);

    async function expectRefused(words, given = options) {
      await site.advance(30 * SECOND);
      const before = arrivals;
      await expect(client.sendMessage(message("hi"), given)).rejects.toThrow(words);
      await expect(client.sendMessageStream(message("hi"), given).next()).rejects.toThrow(words);
      expect(arrivals).toBe(before);
    }
    await expectRefused("Send a valid credential", {});
    await adminCli(operator, ["tenants", "suspend", "north"]);
    await expectRefused("not admitted");
    await adminCli(operator, ["tenants", "resume", "north"]);
    await site.advance(2 * SECOND);
    await client.sendMessage(message("hi"), options);
    await adminCli(operator, ["tenants", "revoke-key", "north", "k", "--yes"]);
    await expectRefused("Send a valid credential");
  },
);

test("the token says who is calling, with what, for five minutes", async () => {
  const [{ url }, provider] = [await origin(), await startProvider()];
  onTestFinished(provider.stop);
  const settings = gatedSettings(url, {
    card: {
      securitySchemes: { key: apiKeyScheme(), oauth: oauthScheme() },
      securityRequirements: [{ schemes: { key: {} } }, { schemes: { oauth: {} } }],
    },
    auth: { key: { type: "apiKey" }, oauth: provider.auth },
  });
  const site = await Site.start(settings);
  const token = await tokenFor(site, await provider.bearer({ scope: "read write elsewhere" }));
  const claims = decodeJwt(token);
  expect(decodeProtectedHeader(token)).toEqual({
    alg: "ES256",
    kid: (await site.keys("active")).kid,
    typ: "cardseal-caller+jwt",
  });
  expect(claims).toEqual({
    iss: site.url,
    aud: site.url,
    sub: "acme",
    iat: expect.any(Number),
    exp: claims.iat + 300,
    scope: "read write",
    profiles: ["pro", "writer"],
    skills: ["public", "pro", "write", "for-acme"],
  });
  expect(await verifyCaller(new Headers({ "cardseal-caller": token }), { url: `${site.url}/` })).toEqual({
    tenant: "acme",
    scopes: ["read", "write"],
    profiles: claims.profiles,
    skills: claims.skills,
  });
  for (let minutes = 0; minutes < 6; minutes++) {
    const { exp } = decodeJwt(await tokenFor(site, withKey("globex")));
    expect(exp * SECOND - site.now).toBeGreaterThan(2 * MINUTE);
    await site.advance(MINUTE);
  }
  await tokenFor(site, withKey("globex"));
  await site.admin("POST", `/keys/${decodeProtectedHeader(token).kid}/revoke`);
  expect(decodeProtectedHeader(await tokenFor(site, withKey("globex"))).kid).toBe(
    (await site.keys("active")).kid,
  );
});

test("no method, body size or upgrade gets through without a credential, and each refusal is in the caller's binding", async () => {
  const { url, seen, server } = await origin();
  new WebSocketServer({ server }).on("connection", (socket, { headers }) =>
    socket.send(headers["cardseal-caller"]),
  );
  const site = await Site.start(gatedSettings(url));
  const rpc = (size) =>
    JSON.stringify({ jsonrpc: "2.0", id: "mine", method: "SendMessage", params: { pad: "x".repeat(size) } });
  for (const method of ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"])
    for (const path of ["/", "/a2a", "/a2a/acme", "/tasks/1"])
      expect((await site.fetch(path, { method })).status, method + path).toBe(401);
  for (const [size, id] of [
    [1, "mine"],
    [20_000, "mine"],
    [70_000, null],
  ])
    for (const body of [rpc(size), new Blob([rpc(size)]).stream()])
      expect(await site.fetch("/a2a", { method: "POST", body, duplex: "half" })).toMatchObject({
        status: 401,
        json: { id, error: { code: -32000 } },
      });
  expect(await site.fetch("/tasks/1", { headers: withKey("nobody") })).toMatchObject({
    headers: { "www-authenticate": expect.stringContaining("ApiKey"), "cache-control": "private, no-store" },
    json: { error: { code: 401, status: "UNAUTHENTICATED" } },
  });
  const socketFor = (headers) => new WebSocket(`ws://127.0.0.1:${site.ports[0]}/live`, { headers });
  expect((await once(socketFor({}), "error"))[0].message).toContain("401");
  expect(seen).toEqual([]);
  expect(site.logs).toContain('"event":"call.refused"');

  const socket = socketFor(withKey("acme"));
  expect(decodeJwt(String((await once(socket, "message"))[0])).sub).toBe("acme");
  socket.close();
  await site.fetch("/a2a", { method: "POST", body: rpc(300_000), headers: withKey("acme") });
  expect(seen.at(-1).body).toBe(rpc(300_000));
});

test("calls fail while the store is down, once their 30 s are up", async () => {
  const { url, seen } = await origin();
  const site = await Site.start(gatedSettings(url, { open: ["/health"] }));
  await tokenFor(site, withKey("acme"));
  await site.control({ store: "fail" });
  await site.advance(30 * SECOND);
  expect((await site.fetch("/x", { headers: withKey("acme") })).status).toBe(503);
  expect((await site.fetch("/health")).status).toBe(200);
  expect(seen.map(({ url }) => url)).toEqual(["/x", "/health"]);
});

test("only an open path as it is written needs no credential", async () => {
  const { url, seen } = await origin();
  const site = await Site.start(gatedSettings(url, { open: ["/health", "/docs/*"] }));
  // Written to the socket, so that no client tidies the path.
  const statusOf = async (path) => {
    const socket = connect(site.ports[0], "127.0.0.1");
    socket.write(`GET ${path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nx-original-url: /a2a\r\n\r\n`);
    const [head] = await once(socket, "data");
    socket.destroy();
    return Number(String(head).slice(9, 12));
  };
  const closed = [
    "/healthz",
    "/health/",
    "/health/x",
    "/HEALTH",
    "//health",
    "/%68ealth",
    "/health;x",
    "/docs",
    "/docsx",
    "/docs/../a2a",
    "/docs/%2e%2e/a2a",
    "/docs/..%2fa2a",
    "/docs/%252e%252e/a2a",
    "/docs/..;/a2a",
    "/docs/..%20/a2a",
    "/docs\\..\\a2a",
    "/docs//x",
    "/docs/%c0%ae%c0%ae/a2a",
    "/a2a?/health",
  ];
  for (const path of closed) expect([401, 404], path).toContain(await statusOf(path));
  expect(seen).toEqual([]);
  for (const path of ["/health", "/health?x=../..", "/docs/", "/docs/a%20b/c.html"])
    expect(await statusOf(path), path).toBe(200);
  expect(
    seen.flatMap(({ headers }) => headers["x-original-url"] ?? headers["cardseal-caller"] ?? []),
  ).toEqual([]);
});

test("whatever a server decodes or resolves, an open path stays under its entry", () => {
  const piece = fc.constantFrom(
    "/",
    "/",
    ".",
    "..",
    "a",
    "%2e",
    "%2f",
    "%5c",
    "%25",
    "2e",
    "%20",
    ";",
    "\\",
    "%00",
    "?",
    "%3b",
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
      const path = `/docs/${pieces.join("")}`;
      if (!isOpen(["/docs/*"], path)) return;
      const read = decodeURIComponent(decodeURIComponent(path)).replace(/;[^/]*| /g, "");
      expect(new URL(read, "http://x").pathname).toMatch(/^\/docs\//);
    }),
    runs(5000),
  );
});

test("a preflight passes bare, a card may admit strangers, and nobody's own token ever passes", async () => {
  const { url, seen } = await origin();
  const forged = { "cardseal-caller": "mine", cardseal_caller: "mine" };
  const site = await Site.start(gatedSettings(url));
  const preflight = {
    origin: "https://app.other.dev",
    "access-control-request-method": "POST",
    "x-http-method-override": "POST",
    ...forged,
  };
  expect(await site.fetch("/a2a", { method: "OPTIONS", headers: preflight, body: "{}" })).toMatchObject({
    status: 200,
    text: "",
  });
  expect(seen[0]).toMatchObject({ method: "OPTIONS", body: "", headers: { origin: preflight.origin } });
  expect(decodeJwt(await tokenFor(site, { ...forged, ...withKey("acme") })).sub).toBe("acme");

  await site.deploy(gatedSettings(url, { card: { securityRequirements: [{}, { schemes: { key: {} } }] } }));
  expect(await tokenFor(site, forged)).toBe(null);
  expect(decodeJwt(await tokenFor(site, withKey("globex"))).sub).toBe("globex");
  expect((await site.fetch("/x", { headers: withKey("nobody") })).status).toBe(401);
  await site.deploy(gatedSettings(url, { calls: "pass" }));
  expect(await tokenFor(site, { ...forged, ...withKey("acme") })).toBe(null);
  expect(JSON.stringify(seen)).not.toMatch(/mine|override/);
});

test("a tenant's own interface is closed to the others", async () => {
  const { url } = await origin();
  const profiles = {
    own: { card: { supportedInterfaces: [endpoint("JSONRPC", "1.0", "/t/{tenant.id}/a2a")] } },
  };
  const tenants = { acme: { profiles: ["own"] }, Acme: { profiles: ["own"] }, globex: {} };
  const site = await Site.start(gatedSettings(url, { profiles, tenants }));
  const statusOf = async (tenant, path) =>
    (await site.rpc({ method: "SendMessage" }, withKey(tenant), path)).status;
  expect(await statusOf("acme", "/t/acme/a2a")).toBe(200);
  expect(await statusOf("acme", "/a2a")).toBe(200);
  for (const tenant of ["globex", "Acme"])
    for (const path of ["/t/acme/a2a", "/T/%61cme//a2a/", "/t/acme/a2a/x"])
      expect(await statusOf(tenant, path), tenant + path).toBe(403);
});

test("a caller token passes as nothing else and nowhere else, and nothing else passes as one", async () => {
  const [{ url }, provider, port] = [await origin(), await startProvider(), await freePort()];
  onTestFinished(provider.stop);
  const here = `http://127.0.0.1:${port}`;
  // The worst config: it trusts the site's own keys as a provider's.
  const ours = { issuer: here, jwksUrl: `http://127.0.0.1:${port}${JWKS}`, audience: `${here}/billing` };
  const settings = fleetSettings({
    overlay: {
      capabilities: { extendedAgentCard: true },
      securitySchemes: { key: apiKeyScheme(), oauth: oauthScheme() },
    },
    auth: { key: { type: "apiKey" }, oauth: { type: "jwt", ...ours, tenantClaim: "sub" } },
    admins: [{ role: "admin", ...ours, claims: { sub: "globex" } }],
  });
  Object.assign(settings.agents.billing, { upstream: url, calls: "authenticate" });
  const site = await Site.start(settings, { port });
  const token = await tokenFor(site, withKey("globex"), "/billing/x");
  const check = (value, agent = "billing") =>
    verifyCaller({ "cardseal-caller": value }, { url: `${site.url}/${agent}` }).catch(({ code }) => code);
  expect(await check(token)).toMatchObject({ tenant: "globex" });
  expect(await check(token, "support")).toBe("bad_caller");
  expect(await check(undefined)).toBe("no_caller");
  await expect(
    verifyCaller({ "cardseal-caller": token }, { url: "http://agent:8080" }),
  ).rejects.toMatchObject({ status: 503 });

  const bearer = { headers: { authorization: `Bearer ${token}` } };
  for (const path of ["/billing/extendedAgentCard", "/billing/x", "/_admin/status"])
    expect((await site.fetch(path, bearer)).status, path).toBe(401);
  const [header, , signature] = token.split(".");
  const asCard = { ...decodeJwt(token), signatures: [{ protected: header, signature }] };
  await expect(verifyCard(asCard, { jwks: await site.jwks() })).rejects.toMatchObject({ code: "malformed" });
  expect(await sdkVerifies(asCard, await site.jwks())).toBe(false);

  const {
    signatures: [signed],
    ...content
  } = (await site.fetch(`/billing${CARD}`)).json;
  const cardAsToken = [
    signed.protected,
    Buffer.from(canonicalize(content)).toString("base64url"),
    signed.signature,
  ].join(".");
  for (const other of [cardAsToken, await provider.token(decodeJwt(token)), ADMIN, `${token}, ${token}`])
    expect(await check(other)).toBe("bad_caller");
  expect(
    await verifyCaller({ "cardseal-caller": token }, { url: site.url, jwks: `${site.url}/nothing` }).catch(
      (error) => error.status,
    ),
  ).toBe(503);
});

longTest(
  "100,000 mixed calls, through rotations and a revocation, carry their own tenant's token, which the agent can verify",
  async () => {
    const total = 100_000;
    const port = await freePort();
    const verified = new Map();
    let fetches = 0;
    const counting = (...request) => fetch(...request, fetches++);
    const { url: upstream } = await listen(async ({ headers, url }, response) => {
      const options = { url: `http://127.0.0.1:${port}/${url.split("/")[1]}`, fetch: counting };
      const name = options.url + headers["cardseal-caller"];
      if (!verified.has(name))
        verified.set(
          name,
          verifyCaller(headers, options).then(({ tenant, skills }) => `${tenant} ${skills}`, String),
        );
      response.end(await verified.get(name));
    });
    const settings = fleetSettings({ tenants: {} });
    for (const name of ["billing", "payroll"])
      Object.assign(settings.agents[name], { upstream, calls: "authenticate" });
    const site = await Site.start(settings, { port, isolates: 2 });
    const ids = Array.from({ length: 100 }, (_, i) => `t${i}`);
    const agentsOf = (id) => ({ billing: { card: { skills: [skill(`for-${id}`)] } }, payroll: {} });
    await site.admin("POST", "/tenants", {
      put: ids.map((id) => ({ id, tenant: storedTenant(id, { agents: agentsOf(id) }) })),
    });

    const agent = new Agent({ keepAlive: true });
    onTestFinished(() => agent.destroy());
    const wrong = [];
    let sent = 0;
    async function work() {
      for (let n = sent++; n < total; n = sent++) {
        if (n > 0 && n % (total / 5) === 0) await site.admin("POST", "/keys/rotate?force=true");
        if (n === total / 2) await site.admin("POST", `/keys/${(await site.keys("next")).kid}/revoke`);
        const [id, name, isStranger] = [ids[(n * 37) % 100], n % 3 ? "billing" : "payroll", n % 53 === 0];
        const headers = { ...(!isStranger && withKey(id)), "cardseal-caller": "forged" };
        const call = request({
          agent,
          host: "127.0.0.1",
          port: site.ports[n % 7 < 3 ? 1 : 0],
          method: n % 2 ? "POST" : "GET",
          path: `/${name}/a2a`,
          headers,
        });
        const [answer] = await once(call.end(n % 2 ? "{}" : undefined), "response");
        const text = await textOf(answer);
        const isRight = isStranger
          ? answer.statusCode === 401
          : text === `${id} of-${name}${name === "billing" ? `,for-${id}` : ""}`;
        if (!isRight) wrong.push({ n, text });
      }
    }
    await Promise.all(Array.from({ length: 24 }, work));
    expect(wrong.slice(0, 3)).toEqual([]);
    expect(fetches).toBeLessThan(20);
    expect(verified.size, "each rotation brings new tokens").toBeGreaterThan(600);
  },
);

test("a service binding leads to the agent and to the identity provider", async () => {
  const provider = await startProvider();
  onTestFinished(provider.stop);
  provider.server.issuer.url = "https://login.cardseal.dev";
  const settings = gatedSettings(
    { service: "AGENT", path: "/inner" },
    {
      card: { securitySchemes: { oauth: oauthScheme() }, securityRequirements: [{ schemes: { oauth: {} } }] },
      auth: { oauth: { ...provider.auth, issuer: "https://login.cardseal.dev", service: "LOGIN" } },
    },
  );
  const serviceBindings = {
    AGENT: ({ url, headers }) =>
      Response.json({ url, tenant: decodeJwt(headers.get("cardseal-caller")).sub }),
    LOGIN: async ({ url }) => Response.json(await (await fetch(provider.url + new URL(url).pathname)).json()),
  };
  const outboundService = () => new Response("no fetch may leave the Worker", { status: 599 });
  const site = await Site.start(settings, { deployed: true, serviceBindings, outboundService });
  expect((await site.fetch("/tasks/1?q", { headers: await provider.bearer() })).json).toEqual({
    url: `${ORIGIN}/inner/tasks/1?q`,
    tenant: "acme",
  });
  await site.deploy(settings, { serviceBindings: { LOGIN: serviceBindings.LOGIN }, outboundService });
  expect((await site.fetch("/tasks/1", { headers: await provider.bearer() })).status).toBe(502);
  expect((await site.status()).problems).toMatchObject([{ code: "service_binding" }]);
});

test("handle answers what is cardseal's, and hands back the rest whole, with the token if it is the agent's", async () => {
  const url = `${ORIGIN}/agent`;
  const tenants = { acme: storedTenant("acme") };
  const site = await Site.start(
    gatedSettings("self", {
      url,
      tenants,
      card: { supportedInterfaces: [endpoint("JSONRPC", "1.0", "/agent/a2a")] },
    }),
    { deployed: true },
  );
  await site.control({ embedded: true });
  const forged = { "cardseal-caller": "mine" };
  expect((await site.fetch(`/agent${CARD}`)).json.signatures).toBeDefined();
  expect((await site.rpc({}, withKey("acme"), "/agent/a2a")).json.result.skills).toBeDefined();
  for (const path of ["/agent", "/agent/", "/agent/a2a", "//AGENT/a2a"])
    expect((await site.fetch(path, { headers: forged })).status, path).toBe(401);
  const outside = (await site.fetch("/shop", { method: "POST", body: "order", headers: forged })).json;
  expect([outside.body, outside.headers["cardseal-caller"]]).toEqual(["order", undefined]);
  for (const text of ["é", "é".repeat(10_000), "é".repeat(100_000)]) {
    for (const body of [text, new Blob([text]).stream()]) {
      const { json } = await site.fetch("/agent/a2a?q", {
        method: "POST",
        body,
        duplex: "half",
        headers: { ...forged, ...withKey("acme") },
      });
      expect(json).toMatchObject({ url: `${site.url}/a2a?q`, body: text });
      expect(decodeJwt(json.headers["cardseal-caller"])).toMatchObject({ sub: "acme", aud: url });
    }
  }
});

test("handle keeps a gated interface closed on other hosts, and a tenant's own host to that tenant", async () => {
  const rest = { ...endpoint("HTTP+JSON"), url: `${SUPPORT}/rest` };
  const own = [`${SUPPORT}/rest/{tenant.id}`, "https://{tenant.id}.t.cardseal.dev/rest"].map((url) => ({
    ...rest,
    url,
  }));
  const support = {
    url: SUPPORT,
    card: card({ supportedInterfaces: [rest] }),
    upstream: "self",
    calls: "authenticate",
    profiles: { pro: { card: { supportedInterfaces: own } } },
  };
  const tenants = { acme: storedTenant("acme", { profiles: ["pro"] }), globex: storedTenant("globex") };
  const site = await Site.start(fleetSettings({ agents: { support }, tenants }), { deployed: true });
  await site.control({ embedded: true });
  const statusOf = async (url, headers) => (await fetchAt(site.ports[0])(url, { headers })).status;
  expect(await statusOf("https://w.me.workers.dev/rest/tasks/1")).toBe(404);
  expect(await statusOf("https://w.me.workers.dev/shop")).toBe(200);
  for (const [url, forGlobex] of [
    [`${SUPPORT}/rest`, 200],
    [`${SUPPORT}/rest/acme`, 403],
    ["https://acme.t.cardseal.dev/rest", 403],
  ]) {
    expect(await statusOf(`${url}/tasks/1`, withKey("acme")), url).toBe(200);
    expect(await statusOf(`${url}/tasks/1`, withKey("globex")), url).toBe(forGlobex);
  }
});

const UPSTREAM = "https://origin.other.dev";
const skills = (count) => Array.from({ length: count }, (_, i) => skill(`a-skill-with-a-long-name-${i}`));
const named = (more) => ({ b: { card: agentCard("b"), ...more } });

test.each([
  [gatedSettings(UPSTREAM, { auth: {}, tenants: {}, profiles: {} }), "unusable-gate calls"],
  [gatedSettings(undefined), "unusable-gate calls"],
  [gatedSettings(UPSTREAM, { calls: "pass", open: ["/health"] }), "unusable-gate open"],
  [fleetSettings({ agents: named({ private: true, calls: "pass" }) }), "unusable-gate agents.b.calls"],
  [fleetSettings({ calls: "authenticate" }), "unknown-agent calls"],
  [gatedSettings(UPSTREAM, { open: ["/health", "/*"] }), "open-interface open.1"],
  [gatedSettings(UPSTREAM, { open: ["/docs/../*"] }), "wrong-type open.0"],
  [gatedSettings({ origin: UPSTREAM, service: "A" }), "wrong-type upstream"],
  [
    gatedSettings(UPSTREAM, { agents: named({ upstream: "https://b.other.dev" }) }),
    "ungated-agent agents.b.upstream",
  ],
  [
    gatedSettings(UPSTREAM, { agents: named({ upstream: { origin: UPSTREAM, path: "/" }, calls: "pass" }) }),
    "upstream-overlap upstream",
  ],
  [
    { ...gatedSettings(UPSTREAM), card: card({ securitySchemes: { key: apiKeyScheme() } }) },
    "unannounced-gate calls",
  ],
  [gatedSettings(UPSTREAM, { card: { skills: skills(200) } }), "caller-token-size card.skills"],
  [
    gatedSettings(UPSTREAM, { profiles: { big: { card: { skills: skills(200) } } } }),
    "caller-token-size profiles.big",
  ],
])("check finds what would leave a gate useless or open (%#)", async (settings, expected) => {
  const { findings } = await compileConfig(JSON.parse(JSON.stringify(settings)));
  expect(findings.map(({ rule, path }) => `${rule} ${path.join(".")}`)).toContain(expected);
});

test("the largest tenant that is stored still has a token under 8 KB, and a gate needs no extended card", async () => {
  const { url } = await origin();
  const site = await Site.start(
    gatedSettings(url, { keys: { algorithm: "RS256" }, card: { capabilities: { streaming: false } } }),
  );
  const put = (count) =>
    site.admin("PUT", "/tenants/big", storedTenant("big", { card: { skills: skills(count) } }));
  let count = 160;
  while ((await put(count + 1)).status === 200) count++;
  expect((await put(count + 1)).json.findings).toMatchObject([{ rule: "caller-token-size" }]);
  const { length } = await tokenFor(site, withKey("big"));
  expect(length).toBeGreaterThan(7700);
  expect(length).toBeLessThanOrEqual(8000);
});
