import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { release } from "../dist/built.js";
import { DAY, SECOND } from "../src/base/time.ts";
import { apiKeyScheme, kidsOf, tenantSettings } from "./support/cards.ts";
import { longTest } from "./support/effort.ts";
import { folder } from "./support/scratch.ts";
import {
  ADMIN,
  CARD,
  configModule,
  JWKS,
  keyOf,
  masterKey,
  SECRETS,
  Site,
  sdkVerifies,
  storedTenant,
  testBundle,
  withKey,
} from "./support/site.ts";
import { freePort, startWorkerd } from "./support/workerd.js";

const kvCaughtUp = (site) =>
  expect.poll(async () => (await site.status()).fallbackPending, { interval: 200 }).toBe(false);

test.each(["fail", "hang"])(
  "when the object's calls %s, warm and cold isolates serve the public card, and extended cards answer 503",
  async (store) => {
    const site = await Site.start(undefined, { isolates: 3 });
    const [warm, cold] = [{ isolate: 1 }, { isolate: 2 }];
    const { text } = await site.fetch(CARD, warm);
    expect((await site.extended("acme", warm)).status).toBe(200);
    await kvCaughtUp(site);
    for (const isolate of [1, 2]) await site.control({ store }, isolate);
    await site.advance(31 * SECOND);
    for (const via of [warm, cold]) {
      expect(await site.fetch(CARD, via)).toMatchObject({ status: 200, text });
      const { storeCalls } = await site.control({}, via.isolate);
      expect(await sdkVerifies(await site.card(via), await site.jwks(via))).toBe(true);
      expect((await site.control({}, via.isolate)).storeCalls, "only one request waits for the object").toBe(
        storeCalls,
      );
      expect(await site.extended("acme", via)).toMatchObject({
        status: 503,
        headers: { "cache-control": "private, no-store" },
      });
    }
    await site.advance(7 * DAY);
    expect((await site.fetch(CARD, warm)).status, "an expired copy is not served").toBe(503);
    const { storeCalls } = await site.control({}, 1);
    await Promise.all([site.card(warm), site.card(warm), site.card(warm)]);
    expect(
      (await site.control({ store: null }, 1)).storeCalls - storeCalls,
      "nor is the object asked for each request",
    ).toBeLessThan(store === "fail" ? 2 : 4);
    await site.advance(SECOND);
    expect([(await site.fetch(CARD, warm)).status, (await site.extended("acme", warm)).status]).toEqual([
      200, 200,
    ]);
  },
);

test("a failed KV write is reported and retried, and the older copy never replaces a newer one", async () => {
  const site = await Site.start(undefined, { isolates: 3 });
  await site.card({ isolate: 2 });
  await kvCaughtUp(site);
  await site.control({ kv: "fail" });
  expect((await site.admin("POST", "/keys/revoke-all")).json.fallbackPending).toBe(true);
  expect((await site.status()).problems).toMatchObject([{ code: "fallback" }]);
  const current = await site.card({ isolate: 1 });
  for (const isolate of [1, 2]) await site.control({ store: "fail" }, isolate);
  await site.advance(31 * SECOND);
  expect(await site.card({ isolate: 1 })).toEqual(current);

  await site.control({ kv: null });
  await kvCaughtUp(site);
  await site.advance(31 * SECOND);
  expect(await site.card({ isolate: 2 }), "a newer copy in KV is taken").toEqual(current);
});

test("a hanging KV holds up no revocation, is reported, and is tried again", async () => {
  const site = await Site.start();
  await site.control({ kv: "hang" });
  const { kid } = await site.keys("active");
  expect((await site.admin("POST", `/keys/${kid}/revoke`)).json.fallbackPending).toBe(true);
  expect(kidsOf(await site.card())).not.toContain(kid);
  await expect
    .poll(async () => (await site.status()).problems, { interval: 300 })
    .toMatchObject([{ code: "fallback" }]);
  await site.control({ kv: null });
  await kvCaughtUp(site);
});

test("another isolate refreshes in the background after 10 s, and before it answers after 30 s", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  const other = { isolate: 1 };
  const first = await site.card(other);
  await site.admin("POST", "/keys/revoke-all");
  await site.advance(11 * SECOND);
  expect(await site.card(other)).toEqual(first);
  await expect.poll(() => site.card(other)).toEqual(await site.card());
  await site.admin("POST", "/keys/revoke-all");
  await site.advance(30 * SECOND);
  expect(await site.card(other)).toEqual(await site.card());
});

test("during a deploy, each isolate serves extended cards by its own config, and the public card is the object's", async () => {
  const others = tenantSettings({
    card: { name: "Newer", securitySchemes: { key: apiKeyScheme("header", "X-Other") } },
  });
  const site = await Site.start(undefined, { isolates: 2, others });
  expect((await site.card({ isolate: 1 })).name).toBe("Test agent");
  const newer = await site.fetch("/extendedAgentCard", { isolate: 1, headers: { "x-other": keyOf("acme") } });
  expect(newer.json.name).toBe("Newer");
  expect(await sdkVerifies(newer.json, await site.jwks())).toBe(true);
  expect((await site.extended("acme")).json.name).toBe("Test agent");
  expect((await site.admin("GET", "/status", undefined, { isolate: 1 })).json.problems).toMatchObject([
    { code: "deploying" },
  ]);
});

test("while a new master key is rolled out, an isolate that has only the old one still signs", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  const withKeys = (...numbers) => ({ CARDSEAL_MASTER_KEY: numbers.map(masterKey).join() });
  await site.card();
  await site.deploy(undefined, { env: withKeys(2, 1), othersEnv: withKeys(1) });
  expect(await site.whoIs(withKey("acme"), 1)).toBe("acme");
  await site.deploy(undefined, { env: withKeys(2), othersEnv: withKeys(1) });
  expect(await site.whoIs(withKey("acme"), 1), "a key that has left the list opens nothing").toBe(503);
});

test("an outage of the store is a 503 to retry, and a fault of ours a 500", async () => {
  const site = await Site.start();
  await site.admin("PUT", "/tenants/damaged", storedTenant("damaged"));
  await site.control({ store: "fail" });
  for (const answer of [await site.extended("acme"), await site.admin("GET", "/tenants/damaged")])
    expect(answer).toMatchObject({ status: 503, headers: { "retry-after": "5" } });
  await site.control({ store: null, sign: "fail" });
  await site.advance(SECOND);
  expect(await site.rpc({}, withKey("acme"))).toMatchObject({
    status: 500,
    json: { error: { code: -32603 } },
  });
  expect(await site.admin("POST", "/keys/revoke-all")).toMatchObject({
    status: 500,
    json: { code: "internal" },
  });
  expect(site.logs).toMatch(/request.failed.*signing is broken/);
});

test("an upgrade of cardseal signs the card and checks the stored tenants again, and a restart does neither", async () => {
  const site = await Site.start();
  const put = Array.from({ length: 1000 }, (_, i) => ({ id: `t${i}` }));
  await site.admin("POST", "/tenants", { put });
  await expect.poll(async () => (await site.status()).tenants.checked).toBe(true);
  // Stands for a tenant that only the newer release's rules refuse.
  await site.control({
    call: ["query", `UPDATE tenants SET tenant = '{"profiles":["gone"]}' WHERE id = 't7'`],
  });
  const before = await site.status();
  await site.deploy();
  expect(await site.status()).toEqual(before);
  await site.deploy(undefined, {
    script: testBundle().replace(release, "newer"),
  });
  await expect.poll(async () => (await site.status()).tenants.broken).toMatchObject([{ id: "t7" }]);
  expect((await site.status()).publication.revision).toBeGreaterThan(before.publication.revision);
});

test("a store from a later release is left alone", async () => {
  const site = await Site.start();
  await kvCaughtUp(site);
  await site.control({ call: ["query", "UPDATE meta SET value = '99' WHERE name = 'format'"] });
  await site.deploy();
  expect((await site.admin("GET", "/status")).json.detail).toMatch(/format 99/);
  expect((await site.fetch(CARD)).status).toBe(200);
});

longTest("killed 50 times during admin writes, workerd loses none that it acknowledged", async () => {
  const [dir, port] = [folder(), await freePort()];
  const modules = {
    "worker.js": testBundle(),
    "compiled.js": (await configModule(tenantSettings(), port)).text,
  };
  const call = async (path, method = "GET", body = undefined) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method,
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${ADMIN}`, connection: "close" },
    });
    expect(response.ok, `${method} ${path}`).toBe(true);
    return response.json();
  };
  const acknowledged = { tenants: [], keys: new Set(), revoked: new Set() };
  let [tenantWrites, keyWrites] = [0, 0];
  const writes = [
    async () => {
      const id = `t${tenantWrites++}`;
      await call(`/_admin/tenants/${id}`, "PUT", storedTenant(id));
      acknowledged.tenants.push(id);
    },
    async () => {
      const { keys } = await call(
        `/_admin/keys/${keyWrites++ % 3 ? "rotate?force=true" : "revoke-all"}`,
        "POST",
      );
      for (const { kid, state } of keys) acknowledged[state === "revoked" ? "revoked" : "keys"].add(kid);
    },
  ];
  for (let round = 0; round <= 50; round++) {
    const server = await startWorkerd({ dir, port, modules, secrets: SECRETS });
    try {
      expect(await sdkVerifies(await call(CARD), await call(JWKS))).toBe(true);
      const states = new Map();
      for (let query = ""; query !== null; ) {
        const { keys, next } = await call(`/_admin/keys${query}`);
        for (const { kid, state } of keys) states.set(kid, state);
        query = next && `?cursor=${next}`;
      }
      expect([...acknowledged.keys].filter((kid) => !states.has(kid))).toEqual([]);
      expect([...acknowledged.revoked].filter((kid) => states.get(kid) !== "revoked")).toEqual([]);
      const { result: stored } = await call("/__test", "POST", {
        call: ["query", "SELECT id FROM tenants JOIN handles ON handles.tenant = id"],
      });
      expect(stored.map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged.tenants));
      if (round === 50) break;
      // However slow the machine is, each round has acknowledged writes to lose before the kill is timed.
      await Promise.all(writes.map((write) => write()));
      const writers = writes.map(async (write) => {
        for (;;) await write();
      });
      const ended = Promise.allSettled(writers);
      await sleep((round * 37) % 90);
      await server.stop();
      expect(
        (await ended).map(({ reason }) => reason.message),
        "both were cut off",
      ).toEqual(Array(2).fill(expect.stringMatching(/fetch failed|terminated/)));
    } finally {
      await server.stop();
    }
  }
  expect(acknowledged.tenants.length).toBeGreaterThanOrEqual(50);
  expect(acknowledged.revoked.size).toBeGreaterThan(0);
});
