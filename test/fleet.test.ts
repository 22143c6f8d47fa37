import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import express from "express";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { relay } from "../src/agent/relay.ts";
import { SECOND } from "../src/base/time.ts";
import {
  createReceipt,
  createResolver,
  verifyCard,
  verifyingFetch,
  verifyReceipt,
} from "../src/client/index.ts";
import { sdkAgent } from "./support/agent.ts";
import {
  agentCard,
  apiKeyScheme,
  card,
  endpoint,
  fleetSettings,
  headersOf,
  kidsOf,
  ORIGIN,
  SUPPORT,
  skill,
  skillIds,
  tenantSettings,
} from "./support/cards.ts";
import { adminCli, applyFile, backUp, cli } from "./support/cli.ts";
import { runs } from "./support/effort.ts";
import { fetchAt, listen, send } from "./support/http.ts";
import { folder, ROOT } from "./support/scratch.ts";
import { CARD, JWKS, keyOf, Site, storedTenant, withKey } from "./support/site.ts";

const CATALOG = "/.well-known/ai-catalog.json";
const skillsAt = async (site, agent, tenant, isolate = 0) => {
  const { status, json } = await site.fetch(`/${agent}/extendedAgentCard`, {
    headers: withKey(tenant),
    isolate,
  });
  return status === 200 ? skillIds(json).join() : status;
};
const table = (site, tenant) =>
  Promise.all(["billing", "support", "payroll"].map((agent) => skillsAt(site, agent, tenant)));

test("a tenant may use all agents that are not private, or just those that it names", async () => {
  const site = await Site.start(fleetSettings());
  expect(await table(site, "acme")).toEqual(["of-billing,refund,for-acme", 403, "of-payroll"]);
  expect(await table(site, "globex")).toEqual(["of-billing", "of-support", 403]);
  await site.admin("PUT", "/tenants/north", storedTenant("north", { agents: { support: null } }));
  expect(await table(site, "north")).toEqual([403, "of-support", 403]);
  await site.admin("PATCH", "/tenants/north", { agents: { support: null } });
  expect(await table(site, "north")).toEqual([403, 403, 403]);
  expect((await site.admin("PATCH", "/tenants/north", { agents: { suport: {} } })).json.detail).toContain(
    'Did you mean "support"?',
  );

  const { code, stderr } = await applyFile(
    site,
    "t.csv",
    "id,agents.payroll,agents.billing\nnorth,yes,no\n",
    "--yes",
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining('"north" gains the use of "payroll"')]);
  expect(await table(site, "north")).toEqual([403, 403, "of-payroll"]);
  expect((await applyFile(site, "t.yaml", "north: {}")).stderr).toMatch(
    /loses the use of "payroll".*Pass --yes/s,
  );
  expect((await applyFile(site, "t.csv", "id,agents\nnorth,billing\n")).code).toBe(1);
});

test("a customers token chooses a tenant's agents, but no overlay at any of them", async () => {
  const site = await Site.start(fleetSettings());
  const { token } = (await site.admin("POST", "/tokens", { name: "shop", role: "customers" })).json;
  const put = async (agents) =>
    (await site.admin("PUT", "/tenants/n", { agents }, { headers: { authorization: `Bearer ${token}` } }))
      .status;
  expect(await put({ billing: {} })).toBe(200);
  expect(await put({ billing: { card: { description: "Says whatever the shop likes." } } })).toBe(403);
});

test("the catalog lists the public agents, with the card's caching", async () => {
  const examples = { skills: [skill("a", { examples: ["a1", "a2", "a3", "a4", "a5"] }), skill("b")] };
  const site = await Site.start(
    fleetSettings({ agents: { billing: { card: agentCard("billing", undefined, examples) } } }),
  );
  const [ai, ard] = [await site.fetch(CATALOG), await site.fetch("/.well-known/ard.json")];
  expect(ai.json).toEqual({
    specVersion: "0.9",
    host: { displayName: "agent.cardseal.dev" },
    entries: ["billing", "support"].map((name) => ({
      identifier: `urn:air:agent.cardseal.dev:agent:${name}`,
      displayName: `The ${name} desk`,
      description: card().description,
      type: "application/a2a-agent-card+json",
      url: `${site.url}/${name}${CARD}`,
      ...(name === "billing" && { representativeQueries: ["a1", "Do b", "a2", "a3", "a4"] }),
    })),
  });
  expect(ard.text).toBe(ai.text);
  expect(ai.headers).toMatchObject({
    "content-type": "application/ai-catalog+json",
    "cache-control": (await site.fetch(`/billing${CARD}`)).headers["cache-control"],
  });
  expect((await site.fetch(CATALOG, { headers: { "if-none-match": ai.headers.etag } })).status).toBe(304);
  expect((await (await Site.start()).fetch(CATALOG)).status, "a single agent has none").toBe(404);
});

test("a catalog cannot steer a client into its own network", async () => {
  const type = "application/a2a-agent-card+json";
  const urls = [
    "https://good.other.dev/card.json",
    "http://127.0.0.1:9/x",
    "https://10.0.0.1/x",
    "http://plain.other.dev/x",
    "file:///x",
    7,
  ];
  const fetch = async () =>
    Response.json({
      entries: [...urls.map((url) => ({ type, url })), { type: "text/html", url: urls[0] }, null],
    });
  expect((await createResolver({ fetch }).list(ORIGIN)).map(({ url }) => url)).toEqual([urls[0]]);
});

test("a change to one agent changes no other's bytes, ETag or date", async () => {
  const site = await Site.start(fleetSettings());
  const snapshot = async (agent) => {
    const { text, headers } = await site.fetch(`/${agent}${CARD}`);
    const extended = await site.fetch(`/${agent}/extendedAgentCard`, { headers: withKey("globex") });
    return [text, headers.etag, headers["last-modified"], extended.headers.etag];
  };
  await site.advance(5 * SECOND);
  const [billing, support] = [await snapshot("billing"), await snapshot("support")];
  await site.advance(5 * SECOND);
  await site.deploy(
    fleetSettings({
      agents: {
        billing: { card: agentCard("billing", undefined, { version: "1.1.0" }) },
        more: { card: agentCard("more") },
      },
    }),
  );
  expect(await snapshot("support")).toEqual(support);
  expect((await snapshot("billing")).filter((part, i) => part === billing[i])).toEqual([]);
});

test("one agent's card fails as another's under every way of trusting that knows the URL", async () => {
  const site = await Site.start(fleetSettings({ card: card() }));
  const [billing, jwks] = [(await site.fetch(`/billing${CARD}`)).text, await site.jwks()];
  const mine = (await site.fetch("/billing/extendedAgentCard", { headers: withKey("globex") })).text;
  for (const trust of [{}, { jwks }, { jwks: site.url + JWKS }]) {
    for (const [text, tenant] of [[billing], [mine, "globex"]]) {
      expect((await verifyCard(text, { ...trust, tenant, url: `${site.url}/billing/` })).agent).toBe(
        `${site.url}/billing`,
      );
      for (const url of [site.url, `${site.url}/support`, `${site.url}/billing/eu`])
        await expect(verifyCard(text, { ...trust, tenant, url })).rejects.toMatchObject({
          code: expect.stringMatching(/wrong_agent|untrusted_jku/),
        });
    }
    // A proxy that answers for the top-level agent with billing's card.
    const swapping = (url, init) =>
      fetch(String(url).replace(site.url + CARD, `${site.url}/billing${CARD}`), init);
    await expect(createResolver({ ...trust, fetch: swapping }).resolve(site.url)).rejects.toMatchObject({
      code: "wrong_agent",
    });
    await expect(
      verifyingFetch(site.url, { ...trust, fetch: swapping })(site.url + CARD),
    ).rejects.toMatchObject({ code: "wrong_agent" });
  }
  const receipt = createReceipt(await createResolver().resolve(`${site.url}/billing`));
  expect((await verifyReceipt(receipt)).url).toBe(`${site.url}/billing/`);
  await expect(verifyReceipt({ ...receipt, url: `${site.url}/support/` })).rejects.toMatchObject({
    code: "wrong_agent",
  });
  const cwd = folder({ "c.json": billing, "k.json": jwks });
  const verify = async (agent) =>
    (await cli(["verify", "c.json", "--jwks", "k.json", "--as", `${site.url}/${agent}`], { cwd })).code;
  expect([await verify("billing"), await verify("support")]).toEqual([0, 1]);
});

test("verify --as checks a preview host as the real one", async () => {
  const site = await Site.start(fleetSettings({ tenants: { globex: storedTenant("globex") } }), {
    deployed: true,
  });
  const verify = (...flags) => cli(["verify", `${site.url}/billing`, ...flags]);
  expect(await verify()).toMatchObject({ code: 1, stderr: expect.stringContaining("--as") });
  expect(
    (
      await verify(
        "--as",
        `${ORIGIN}/billing`,
        "--tenant",
        "globex",
        "--header",
        `X-API-Key: ${keyOf("globex")}`,
      )
    ).code,
  ).toBe(0);
  expect((await verify("--as", `${ORIGIN}/payroll`)).code).toBe(1);
});

test("under load across agents, hosts and tenants, and through rotations, each caller gets its own card or none", async () => {
  const dedicated = {
    card: {
      supportedInterfaces: [{ ...endpoint(), url: "https://{tenant.id}.desk.cardseal.dev/t/{tenant.id}" }],
    },
  };
  const settings = fleetSettings({ tenants: {}, card: card({ skills: [skill("of-default")] }) });
  settings.agents.support.profiles = { pro: dedicated };
  const site = await Site.start(settings, { deployed: true, isolates: 2 });
  const urls = {
    default: ORIGIN,
    billing: `${ORIGIN}/billing`,
    support: SUPPORT,
    payroll: `${ORIGIN}/payroll`,
  };
  const names = Object.keys(urls);
  const tenants = Array.from({ length: 16 }, (_, n) => ({
    id: `t${n}`,
    allowed: names.filter((_, bit) => n & (1 << bit)),
  }));
  const overlayOf = (id, agent) => ({ card: { skills: [skill(`${id}-at-${agent}`)] } });
  const put = tenants.map(({ id, allowed }) => {
    const agents = Object.fromEntries(
      allowed.map((name) => [name, name === "default" ? {} : overlayOf(id, name)]),
    );
    return { id, tenant: storedTenant(id, { agents, ...overlayOf(id, "default") }) };
  });
  expect((await site.admin("POST", "/tenants", { put })).status).toBe(200);

  const fetches = site.ports.map(fetchAt);
  const rpc = { method: "POST", body: '{"jsonrpc":"2.0","id":1,"method":"GetExtendedAgentCard"}' };
  const any = fc.record({
    tenant: fc.constantFrom(...tenants),
    agent: fc.constantFrom(...names),
    way: fc.nat(2),
    isolate: fc.nat(1),
  });
  const calls = fc.sample(any, runs(6000));
  const wrong = [];
  async function work() {
    for (let call = calls.pop(); call; call = calls.pop()) {
      const {
        tenant: { id, allowed },
        agent,
        way,
        isolate,
      } = call;
      if (calls.length % 1000 === 0) await site.admin("POST", "/keys/rotate?force=true");
      const rpcUrl =
        agent === "support" && way === 2 ? `https://${id}.desk.cardseal.dev/t/${id}` : `${urls[agent]}/a2a`;
      const response = await fetches[isolate](way ? rpcUrl : `${urls[agent]}/extendedAgentCard`, {
        ...(way && rpc),
        headers: withKey(id),
      });
      const json = await response.json();
      const served = json.result ?? json;
      const got = response.ok
        ? [skillIds(served), headersOf(served)[0].sub, headersOf(served)[0].aud].join()
        : response.status;
      const expected = allowed.includes(agent)
        ? [`of-${agent}`, `${id}-at-${agent}`, urls[agent], id].join()
        : 403;
      if (got !== expected) wrong.push({ got, expected });
    }
  }
  await Promise.all(Array.from({ length: 24 }, work));
  expect(wrong.slice(0, 5)).toEqual([]);
  for (const host of ["t1.desk.cardseal.dev", "support.cardseal.dev:8443", "support.cardseal.dev."])
    expect(skillIds(await (await fetches[0](`https://${host}${CARD}`)).json()), host).toEqual(["of-support"]);
});

test("no anonymous answer gives a private agent away, and its tenants verify its card", async () => {
  const secret = agentCard("payroll", undefined, {
    name: "Hush",
    skills: [skill("hush")],
    provider: { organization: "Hush", url: "https://other.dev" },
  });
  secret.supportedInterfaces.push({ ...secret.supportedInterfaces[0], protocolVersion: "0.3" });
  const app = express()
    .use(sdkAgent({ ...secret, capabilities: { extendedAgentCard: true } }).app)
    .use((_, response) => response.json(secret));
  const upstream = { origin: (await listen(app)).url, path: "/" };
  const site = await Site.start(
    fleetSettings({ agents: { payroll: { card: secret, private: true, upstream } } }),
  );
  const ends = [
    "",
    "/",
    CARD,
    "/.well-known/agent.json",
    `/.well-known${CARD}`,
    "/.well-known/agent-card.html",
    JWKS,
    "/.well-known/agent-card-keys.json",
    CATALOG,
    "/extendedAgentCard",
    "/v1/card",
    "/a2a",
    `/a2a${CARD}`,
    `/x${CARD}`,
    "/docs",
    "/_admin/config",
  ];
  const answers = [];
  for (const start of ["", "/billing", "/payroll", "/PAYROLL", "//%70ayroll", "/billing/..%2fpayroll"])
    for (const end of ends)
      for (const init of [
        {},
        { method: "OPTIONS" },
        { method: "POST", body: "{}" },
        { headers: withKey("globex") },
      ])
        answers.push(await site.fetch(start + end || "/", init));
  expect(JSON.stringify(answers)).not.toMatch(/hush|payroll/i);
  expect(await vi.waitUntil(async () => site.kvCopy())).not.toMatch(/hush|payroll/i);

  const [url, headers] = [`${site.url}/payroll/`, withKey("acme")];
  const own = await site.fetch(`/payroll${CARD}`, { headers });
  expect([own.headers["cache-control"], own.json.url]).toEqual(["private, no-store", `${url}a2a`]);
  expect((await createResolver().extended(url, { tenant: "acme", headers })).card.name).toBe("Hush");
  expect(
    (await verifyingFetch(url, { tenant: "acme" })(`${site.url}/payroll${CARD}`, { headers })).status,
  ).toBe(200);
  const flags = [url, "--tenant", "acme", "--header", `X-API-Key: ${keyOf("acme")}`];
  expect((await cli(["verify", ...flags])).code).toBe(0);
  const doctor = await cli(["doctor", ...flags, "--send", "Hello"]);
  expect(doctor.stdout).not.toMatch(/^(fail|warn)/m);
  expect(doctor.code).toBe(0);
});

test("an upstream's path stands for the agent's URL, both ways, and no spelling leads out of it", async () => {
  const { url: origin } = await listen((request, response) =>
    send(response, 200, { saw: request.url }, { location: request.headers["x-go"] ?? "" }),
  );
  const agents = {
    billing: { card: agentCard("billing"), upstream: { origin, path: "/inner/" } },
    support: { url: SUPPORT, card: agentCard("support", SUPPORT), upstream: origin },
    same: { card: agentCard("same"), upstream: origin },
  };
  const site = await Site.start(fleetSettings({ agents }));
  const seen = async (path) => (await site.fetch(path)).json.saw ?? "nothing";
  expect(await seen("/billing/tasks/1?x=/billing")).toBe("/inner/tasks/1?x=/billing");
  expect(await seen("/billing")).toBe("/inner");
  expect(await seen("/support")).toBe("/");
  expect(await seen("/same/a2a")).toBe("/same/a2a");
  for (const path of [
    "/billingx",
    "/BILLING/x",
    "/billing/..%2fsame",
    "/billing/..;/same",
    "/billing/%2e%2e%5csame",
    "/billing/_admin/status",
  ])
    expect(await seen(path), path).toBe("nothing");
  const back = async (address) =>
    (await site.fetch("/billing/x", { headers: { "x-go": address } })).headers.location;
  for (const address of [
    `${origin}/inner/a2a/?q`,
    `${site.url}/inner/a2a/?q`,
    "/inner/a2a/?q",
    `${site.url}/billing/a2a/?q`,
  ])
    expect(await back(address), address).toBe(`${site.url}/billing/a2a/?q`);
  for (const address of ["next", "https://other.dev/inner/x", "//other.dev/inner"])
    expect(await back(address)).toBe(address);
});

test("each agent reads a credential where its own card says, and the relay serves any of them", async () => {
  const settings = fleetSettings({ overlay: { capabilities: { extendedAgentCard: true } } });
  for (const [name, { card }] of Object.entries(settings.agents))
    card.securitySchemes = { key: apiKeyScheme("header", `X-${name}`) };
  const site = await Site.start(settings);
  const agent = await listen(express().use(relay({ url: `${site.url}/billing` })));
  const body = '{"jsonrpc":"2.0","id":1,"method":"GetExtendedAgentCard"}';
  const ask = (header) =>
    fetch(`${agent.url}/billing/a2a`, { method: "POST", body, headers: { [header]: keyOf("globex") } });
  expect(skillIds((await (await ask("x-billing")).json()).result)).toEqual(["of-billing"]);
  expect((await ask("x-support")).status).toBe(401);
});

test("a cold isolate serves every agent from KV while the store is down, and follows a revocation once it is back", async () => {
  const site = await Site.start(fleetSettings(), { isolates: 2 });
  const paths = [`/billing${CARD}`, `/support${CARD}`, `/payroll${JWKS}`, CATALOG];
  const texts = (isolate) =>
    Promise.all(paths.map(async (path) => (await site.fetch(path, { isolate })).text));
  const before = await texts(0);
  await vi.waitUntil(async () => !(await site.status()).fallbackPending);
  await site.control({ store: "fail" }, 1);
  expect(await texts(1)).toEqual(before);
  await site.control({ store: null }, 1);
  await site.admin("POST", "/keys/revoke-all");
  await site.advance(31 * SECOND);
  const after = await texts(1);
  expect(after).toEqual(await texts(0));
  expect(kidsOf(JSON.parse(after[1]))).not.toEqual(kidsOf(JSON.parse(before[1])));
});

test("an isolate that is ahead of the object answers 503 for a new agent, and never a newly private one's card", async () => {
  const others = fleetSettings({
    agents: { billing: { card: agentCard("billing"), private: true }, more: { card: agentCard("more") } },
  });
  const site = await Site.start(fleetSettings(), { isolates: 2, others });
  expect((await site.fetch(`/billing${CARD}`, { isolate: 1 })).status).toBe(401);
  expect((await site.fetch(`/more${CARD}`, { isolate: 1 })).json.detail).toContain("earlier config");
  expect(await skillsAt(site, "more", "globex", 1)).toBe("of-more");
});

test("removing an agent is announced, keeps its history through a backup, and leaves its tenants their other agents", async () => {
  const settings = fleetSettings({ tenants: {} });
  const site = await Site.start(settings);
  const agents = { billing: { card: { skills: [skill("for-north")] } }, support: {} };
  await site.admin("POST", "/tenants", {
    put: [
      { id: "north", tenant: storedTenant("north", { agents }) },
      { id: "south" },
      { id: "west", tenant: { agents: { payroll: {} } } },
    ],
  });
  const served = (await site.fetch(`/billing${CARD}`)).json;
  await site.advance(SECOND);
  const then = site.now.toISOString();
  await site.advance(SECOND);
  const { billing: _, ...rest } = settings.agents;
  const next = { ...settings, agents: rest };
  const live = await adminCli(site, ["check", "--live"], { cwd: folder({ "cardseal.json": next }) });
  expect(live.stdout).toContain(
    'The agent "billing" would be removed. 2 tenants ("north", "south") would lose',
  );

  await site.deploy(next);
  expect((await site.fetch(`/billing${CARD}`)).status).toBe(404);
  expect([await skillsAt(site, "support", "north"), (await site.status()).healthy]).toEqual([
    "of-support",
    true,
  ]);
  expect((await adminCli(site, ["tenants", "issue-key", "north"])).code).toBe(0);
  expect((await adminCli(site, ["audit"])).stdout).toContain('Agent "billing": Removed.');
  const restored = await Site.start(next);
  await restored.advance(site.clock);
  expect((await adminCli(restored, ["restore", await backUp(site)])).code).toBe(0);
  for (const each of [site, restored]) {
    const history = async (...flags) =>
      (await adminCli(each, ["history", "--agent", "billing", "--json", ...flags])).json();
    expect((await history()).history).toMatchObject([{ until: expect.any(String) }]);
    expect(await history("--at", then)).toEqual(served);
    expect((await history("--at", each.now.toISOString())).ok).toBe(false);
    expect(skillIds((await history("--tenant", "north", "--at", then)).card)).toEqual([
      "of-billing",
      "for-north",
    ]);
    expect((await history("--tenant", "north")).history.map(({ state }) => state)).toEqual([
      "absent",
      "served",
    ]);
  }
  expect((await adminCli(site, ["history"])).stderr).toContain("Say which agent");
  expect((await adminCli(site, ["history", "--agent", "suport"])).stderr).toContain(
    'Did you mean "support"?',
  );
});

test("tenants show, explain and check --live work for the agent that is named", async () => {
  const settings = fleetSettings({ tenants: {} });
  const site = await Site.start(settings);
  await site.admin("PUT", "/tenants/north", storedTenant("north", { profiles: ["pro"] }));
  const cwd = folder({ "cardseal.json": settings });
  expect((await adminCli(site, ["tenants", "show", "north"])).stdout).toMatch(/may use +billing, support/);
  expect((await adminCli(site, ["tenants", "show", "north", "--agent", "billing"])).stdout).toContain(
    'Added the skill "refund"',
  );
  const explain = async (agent) =>
    (await adminCli(site, ["explain", "--agent", agent], { cwd, input: keyOf("north") })).stdout;
  expect(await explain("billing")).toContain('Added the skill "refund"');
  expect(await explain("payroll")).toContain("may not use this agent");
  settings.agents.billing.profiles = {};
  const live = await adminCli(site, ["check", "--live"], { cwd: folder({ "cardseal.json": settings }) });
  expect([live.code, live.stdout]).toEqual([
    1,
    expect.stringContaining('("north") at "billing": Removed the skill "refund"'),
  ]);
});

test("a store of 0.1.0 gains a second agent, with no change for the first one's customers", async () => {
  const fixture = (name) => readFileSync(join(ROOT, "test/fixtures/format-1", name));
  const { storeFile, history } = JSON.parse(fixture("expected.json"));
  const site = await Site.start(tenantSettings(), {
    dir: folder({ [storeFile]: gunzipSync(fixture("store.sqlite.gz")) }),
  });
  const seen = async () => {
    const [open, mine] = [await site.fetch(CARD), await site.extended("kept")];
    return [
      open.text,
      open.headers.etag,
      mine.headers.etag,
      skillIds(mine.json),
      (await site.fetch(JWKS)).text,
      (await site.extended("gone")).status,
    ];
  };
  const before = await seen();
  const billing = agentCard("billing", undefined, {
    capabilities: { extendedAgentCard: true },
    securitySchemes: { key: apiKeyScheme() },
  });
  await site.deploy(tenantSettings({ agents: { billing: { card: billing } } }));
  expect(await seen()).toEqual(before);
  expect(await skillsAt(site, "billing", "kept"), "the first agent's overlay stays its own").toBe(
    "of-billing",
  );
  expect((await site.admin("GET", "/history")).json.history.at(-1)).toEqual(history.at(-1));
  await vi.waitUntil(async () => !(await site.status()).fallbackPending);
  expect(JSON.parse(await site.kvCopy()), "as 0.1.0 reads it after a rollback").toMatchObject({
    format: 1,
    modifiedAt: expect.any(Number),
    documents: { card: { body: before[0], etag: before[1] }, jwks: { body: before[4] }, keyHistory: {} },
  });
});

test("a stored overlay may not point at another environment", async () => {
  const environments = { staging: { url: "https://staging.cardseal.dev" } };
  const site = await Site.start(fleetSettings({ tenants: {}, environments }), { deployed: true });
  const agents = { billing: { card: { documentationUrl: "https://staging.cardseal.dev/docs" } } };
  expect((await site.admin("PUT", "/tenants/n", { agents })).json.findings).toMatchObject([
    { rule: "other-environment" },
  ]);
});
