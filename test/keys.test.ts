import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DAY, MINUTE } from "../src/base/time.ts";
import { kidsOf, tenantSettings } from "./support/cards.ts";
import { adminCli, cli } from "./support/cli.ts";
import { folder } from "./support/scratch.ts";
import { ADMIN, CARD, masterKey, Site, sdkVerifies } from "./support/site.ts";

const kids = (list) => list.map(({ kid }) => kid);
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, i) => work(i)));

describe("rotation", () => {
  test("fifty simultaneous first requests make one key ring", async () => {
    const site = await Site.start(undefined, { isolates: 2 });
    await site.control({ signDelay: 30 });
    const answers = await times(50, (i) => site.fetch(CARD, { isolate: i % 2 }));
    expect(new Set(answers.map(({ status, text }) => status + text)).size).toBe(1);
    expect((await site.keys()).map(({ state }) => state)).toEqual(["active", "next"]);
    expect((await site.control({})).privateKeys, "those two, and the online key").toHaveLength(3);
  });

  test.each(["ES256", "EdDSA", "RS256"])(
    "with %s, each card verifies with the JWKS from the other side of a rotation",
    async (algorithm) => {
      const site = await Site.start(tenantSettings({ keys: { algorithm } }));
      const [before, jwksBefore] = [await site.fetch(CARD), await site.jwks()];
      const { json } = await site.admin("POST", "/keys/rotate");
      const [after, jwksAfter] = [await site.fetch(CARD), await site.jwks()];
      expect(json.keys.map(({ state, alg }) => [state, alg])).toEqual([
        ["retiring", algorithm],
        ["active", algorithm],
        ["next", algorithm],
      ]);
      expect(kidsOf(after.json)).toEqual(kids(json.keys).slice(0, 2));
      expect(after.headers.etag).not.toBe(before.headers.etag);
      const onlyNewKey = { keys: jwksBefore.keys.slice(1) };
      expect([await sdkVerifies(after.json, onlyNewKey), await sdkVerifies(before.json, jwksAfter)]).toEqual([
        true,
        true,
      ]);
    },
  );

  test("waits until verifiers can have the next key, unless forced", async () => {
    const site = await Site.start();
    await site.admin("POST", "/keys/rotate");
    const refused = await site.admin("POST", "/keys/rotate");
    expect(refused).toMatchObject({
      status: 409,
      json: { code: "next_key_not_ready" },
      headers: { "content-type": "application/problem+json" },
    });
    expect(Number(refused.headers["retry-after"])).toBeCloseTo(16 * 60, -1);
    await site.advance(16 * MINUTE);
    expect((await site.admin("POST", "/keys/rotate")).status).toBe(200);
    expect((await site.admin("POST", "/keys/rotate?force=true")).status).toBe(200);
    expect(kidsOf(await site.card())).toHaveLength(2);
    expect(Date.parse((await site.fetch(CARD)).headers["last-modified"])).toBeLessThanOrEqual(
      site.now.getTime(),
    );
  });

  test("honours If-Match", async () => {
    const site = await Site.start();
    const headers = { "if-match": (await site.admin("GET", "/keys")).headers.etag };
    const rotate = async () =>
      (await site.admin("POST", "/keys/rotate?force=true", undefined, { headers })).status;
    expect([await rotate(), await rotate()]).toEqual([200, 412]);
  });

  test("happens by itself, and the old key co-signs, loses its private half, and leaves", async () => {
    const site = await Site.start();
    const [first, second] = kids(await site.keys());
    const sealed = async () =>
      JSON.parse(
        (await site.control({ call: ["query", `SELECT key FROM keys WHERE kid = '${first}'`] })).result[0]
          .key,
      ).sealed;
    await site.advance(90 * DAY);
    expect(kidsOf(await site.card())).toEqual([first, second]);
    await site.advance(13 * DAY);
    expect([kidsOf(await site.card()), await sealed()]).toEqual([[first, second], expect.any(String)]);
    await site.advance(DAY);
    expect([kidsOf(await site.card()), await sealed()]).toEqual([[second], undefined]);
    expect(kids((await site.jwks()).keys)).toContain(first);
    await site.advance(6 * DAY);
    expect(kids((await site.jwks()).keys)).not.toContain(first);
  });

  test("the alarm signs again after a seventh of the lifetime, with no request to prompt it", async () => {
    const site = await Site.start();
    const { publication } = await site.status();
    const alarm = async () => (await site.control({ call: ["alarmTime"] })).result;
    await expect.poll(alarm).toBe(Date.parse(publication.issuedAt) + DAY);
    await site.advance(DAY);
    await site.control({ call: ["ring"] });
    await expect
      .poll(async () => JSON.parse(await site.kvCopy()).revision)
      .toBeGreaterThan(publication.revision);
  });

  test("a new algorithm comes in through the next key", async () => {
    const site = await Site.start();
    const { kid } = await site.keys("active");
    await site.deploy(tenantSettings({ keys: { algorithm: "EdDSA" } }));
    expect([(await site.keys("active")).kid, (await site.keys("next")).alg]).toEqual([kid, "EdDSA"]);
    expect((await site.admin("POST", "/keys/rotate")).status).toBe(409);
  });
});

describe("with a slow signer", () => {
  test("of twenty simultaneous rotations exactly one succeeds", async () => {
    const site = await Site.start();
    await site.card();
    await site.control({ signDelay: 100, jitter: true });
    const answers = await times(20, () => site.admin("POST", "/keys/rotate"));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, ...Array(19).fill(409)]);
  });

  test("a re-sign or an extended card that began first never outlives a revocation", async () => {
    const site = await Site.start(undefined, { isolates: 2 });
    for (const [idle, slowRead] of [
      [0, () => site.extended("acme")],
      [2 * DAY, () => site.fetch(CARD, { isolate: 1 })],
    ]) {
      const { kid } = await site.keys("active");
      await site.advance(idle);
      const { signatures } = await site.control({ signDelay: 1200 });
      const slow = slowRead();
      await expect.poll(async () => (await site.control({})).signatures).toBeGreaterThan(signatures);
      await site.control({ signDelay: 0 });
      await site.admin("POST", `/keys/${kid}/revoke`);
      expect(kidsOf((await slow).json)).not.toContain(kid);
      expect(kids((await site.jwks()).keys)).not.toContain(kid);
    }
  });

  test("concurrent rotations, revocations and re-signs lose no update", async () => {
    const site = await Site.start();
    for (let i = 0; i < 4; i++) await site.admin("POST", "/keys/rotate?force=true");
    const doomed = kids(await site.keys());
    await site.advance(2 * DAY);
    await site.control({ signDelay: 60, jitter: true });
    const answers = await Promise.all([
      ...doomed.map((kid) => site.admin("POST", `/keys/${kid}/revoke`)),
      ...doomed.map(() => site.admin("POST", "/keys/rotate?force=true")),
      site.fetch(CARD),
    ]);
    expect(answers.map(({ status }) => status)).toEqual(Array(13).fill(200));
    expect(kids((await site.keys()).filter(({ state }) => state === "revoked"))).toEqual(doomed);
    expect(
      (await site.admin("GET", "/audit")).json.entries.filter(({ action }) => action === "keys.rotate"),
    ).toHaveLength(10);
    expect(await sdkVerifies(await site.card(), await site.jwks())).toBe(true);
  });
});

describe("revocation", () => {
  test("takes the key out of the JWKS and every signature at once, and says so in public", async () => {
    const site = await Site.start();
    const { kid } = await site.keys("active");
    await site.extended("acme");
    const refused = await adminCli(site, ["keys", "revoke", kid]);
    expect([refused.code, (await site.keys("active")).kid]).toEqual([2, kid]);
    expect(
      (await adminCli(site, ["keys", "revoke", "-Vabcdef", "--yes"])).stderr,
      "a kid may look like a flag",
    ).toMatch(/not the kid/);
    const { stderr } = await adminCli(site, [
      "keys",
      "revoke",
      kid.slice(0, 10),
      "--yes",
      "--reason",
      "leaked \u001b[31m",
    ]);
    expect(stderr).toMatch(/may still trust it for 16 minutes/);
    expect(stderr).not.toMatch(/young/);
    expect([
      ...kids((await site.jwks()).keys),
      ...kidsOf(await site.card()),
      ...kidsOf((await site.extended("acme")).json),
    ]).not.toContain(kid);
    const { json, text } = await site.fetch("/.well-known/agent-card-keys.json");
    expect(json.history[0]).toMatchObject({
      kid,
      from: expect.any(String),
      until: json.history[0].revokedAt,
      reason: "leaked \u001b[31m",
    });
    expect(text).not.toMatch(/"keys"|"kty"/);
    const listed = await adminCli(site, ["keys", "list"]);
    expect(listed.stdout).toMatch(/revoked +ES256 ✕.*leaked \\u001b/);
    expect(listed.stdout).not.toContain("\u001b");
  });

  test("of all keys replaces them in one step, and warns that the new one is young", async () => {
    const site = await Site.start();
    const before = kids(await site.keys());
    expect((await adminCli(site, ["keys", "revoke", "--all", "--yes"])).stderr).toMatch(/young/);
    expect((await site.keys()).map(({ state }) => state)).toEqual(["revoked", "revoked", "active", "next"]);
    expect(kids((await site.jwks()).keys).filter((kid) => before.includes(kid))).toEqual([]);
  });

  test("a pin outlives one rotation, but not a revocation", async () => {
    const site = await Site.start();
    const cwd = folder();
    const pinned = join(cwd, (await adminCli(site, ["keys", "pin"], { cwd })).stdout.trim());
    expect(JSON.parse(readFileSync(pinned, "utf8"))).toEqual(await site.jwks());
    const verify = async () => (await cli(["verify", site.url, "--jwks", pinned])).code;
    await site.admin("POST", "/keys/rotate");
    expect(await verify()).toBe(0);
    await site.admin("POST", "/keys/revoke-all");
    expect(await verify()).toBe(1);
  });
});

describe("secrets", () => {
  const withKeys = (...numbers) => ({ env: { CARDSEAL_MASTER_KEY: numbers.map(masterKey).join(", ") } });

  test("a wrong master key replaces no key, serves the stored card until it expires, and is named by status", async () => {
    const site = await Site.start();
    const [before, { text }] = [kids(await site.keys()), await site.fetch(CARD)];
    await site.deploy(undefined, withKeys(2));
    await site.advance(7 * DAY - 2 * MINUTE);
    const stored = await site.fetch(CARD);
    expect(stored.text).toBe(text);
    expect(Number(/max-age=(\d+)/.exec(stored.headers["cache-control"])[1])).toBeLessThanOrEqual(120);
    expect([(await site.extended("acme")).status, (await site.admin("POST", "/keys/rotate")).status]).toEqual(
      [503, 503],
    );
    expect(await adminCli(site, ["status"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/CARDSEAL_MASTER_KEY does not open/),
    });
    await site.advance(3 * MINUTE);
    expect(await site.fetch(CARD)).toMatchObject({
      status: 503,
      json: { detail: expect.stringContaining("CARDSEAL_MASTER_KEY") },
    });
    await site.deploy(undefined, withKeys(1));
    expect([kids(await site.keys()), (await site.fetch(CARD)).status]).toEqual([before, 200]);
  });

  test("with new,old and then new alone, the same keys still sign", async () => {
    const site = await Site.start();
    const before = kids(await site.keys());
    await site.deploy(undefined, withKeys(2, 1));
    expect((await adminCli(site, ["status"])).stdout).toMatch(/can go/);
    await site.deploy(undefined, withKeys(2));
    await site.admin("POST", "/keys/rotate");
    expect(kidsOf(await site.card())).toEqual(before);
    expect(await site.status()).toMatchObject({ healthy: true, masterKeys: { removable: [] } });
  });

  test("after a lost master key, revoking all keys is the way out", async () => {
    const site = await Site.start();
    await site.card();
    await site.deploy(undefined, withKeys(2));
    expect((await site.admin("POST", "/keys/revoke-all")).status).toBe(200);
    expect([
      (await site.status()).healthy,
      await sdkVerifies((await site.extended("acme")).json, await site.jwks()),
    ]).toEqual([true, true]);
  });

  test("two admin tokens work side by side, and the audit tells them apart", async () => {
    const newer = "n".repeat(40);
    const site = await Site.start(undefined, { env: { CARDSEAL_ADMIN_TOKEN: `${newer},${ADMIN}` } });
    const put = async (token) =>
      (await site.admin("PUT", "/tenants/new", {}, { headers: { authorization: `Bearer ${token}` } })).status;
    expect([
      await put(newer),
      await put(ADMIN),
      await put(`${newer},${ADMIN}`),
      await put(ADMIN.slice(1)),
    ]).toEqual([200, 200, 401, 401]);
    const { entries } = (await adminCli(site, ["audit", "--json"])).json();
    expect(entries.map(({ action }) => action)).toEqual([
      "tenant.put",
      "tenant.put",
      "keys.scheduled",
      "config.deploy",
    ]);
    expect(new Set(entries.map(({ actor }) => actor)).size).toBe(4);
    expect(JSON.stringify(entries) + site.logs).not.toContain(newer);
    expect(site.logs).toMatch(/"event":"keys.scheduled"[\s\S]*"event":"admin.refused"/);
  });
});

test("history lists each distinct card with its keys, and prints the one served at a time", async () => {
  const site = await Site.start();
  const first = await site.card();
  const then = site.now.toISOString();
  await site.advance(2 * DAY);
  await site.card();
  await site.admin("POST", "/keys/rotate");
  await site.deploy(tenantSettings({ card: { version: "1.1.0" } }));
  const { history } = (await adminCli(site, ["history", "--json"])).json();
  expect(history.map(({ version, kids }) => [version, kids.length])).toEqual([
    ["1.1.0", 2],
    ["1.0.0", 2],
    ["1.0.0", 1],
  ]);
  expect(history.map(({ until }) => until)).toEqual([null, history[0].from, history[1].from]);
  const page = (await site.admin("GET", "/history?limit=2")).json;
  expect((await site.admin("GET", `/history?cursor=${page.next}`)).json).toEqual({
    history: history.slice(2),
    next: null,
  });
  expect((await adminCli(site, ["history", "--at", then])).json()).toEqual(first);
  expect(await adminCli(site, ["history", "--at", "2020-01-01"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("No card was served"),
  });
});
