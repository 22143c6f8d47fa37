import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../src/base/time.ts";
import { kidsOf, skill, withTokens } from "./support/cards.ts";
import { longTest } from "./support/effort.ts";
import { listen, send } from "./support/http.ts";
import { introspectionAt, startProvider } from "./support/provider.ts";
import { CARD, masterKey, Site, storedTenant, withKey } from "./support/site.ts";

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, i) => work(i)));
const distinct = (values) => [...new Set(values)];
const inADay = () => Math.floor(Date.now() / 1000) + 86_400;
const store = (site, count, more = {}) =>
  site.admin("POST", "/tenants", {
    put: Array.from({ length: count }, (_, i) => ({ id: `t${i}`, tenant: storedTenant(`t${i}`, more) })),
  });

/** How often an isolate calls the object, and signs, during `work`. */
async function costOf(site, isolate, work) {
  const before = await site.control({}, isolate);
  await work();
  const after = await site.control({}, isolate);
  return { calls: after.storeCalls - before.storeCalls, signatures: after.signatures - before.signatures };
}

let provider;
beforeAll(async () => {
  provider = await startProvider();
});
afterAll(() => provider.stop());

/** The provider under an address of its own, where requests are counted and can be made to hang or fail. */
async function watchedProvider(source = provider) {
  const front = { requests: [], mode: "up" };
  const { url } = await listen((request, response) => {
    front.requests.push(request.url);
    if (front.mode === "hang") return;
    const body =
      request.url === "/keys"
        ? { keys: source.server.issuer.keys.toJSON() }
        : { issuer: url, jwks_uri: `${url}/keys` };
    setTimeout(() => send(response, front.mode === "up" ? 200 : 500, body), 50);
  });
  front.issuer = url;
  front.bearer = (claims, kid) =>
    source.bearer({ iss: url, exp: inADay(), jti: crypto.randomUUID(), ...claims }, kid);
  front.start = (options) => Site.start(withTokens({ ...source.auth, issuer: url }), options);
  return front;
}

test("a customer that retries a stale key costs next to nothing, and its neighbours get their cards", async () => {
  const site = await Site.start();
  const sameAddress = { "cf-connecting-ip": "192.0.2.1", "cardseal-relay-for": "198.51.100.1" };
  const { calls } = await costOf(site, 0, async () => {
    for (let i = 0; i < 150; i++) expect(await site.whoIs({ ...sameAddress, ...withKey("stale") })).toBe(401);
  });
  expect(calls).toBeLessThan(15);
  await times(300, (i) => site.whoIs({ ...sameAddress, ...withKey(`guess-${i}`) }));
  expect(await site.whoIs({ ...sameAddress, ...withKey("globex") })).toBe("globex");
});

test("a key that was refused works a second after another isolate has added it", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  expect(await site.whoIs(withKey("t0"), 1)).toBe(401);
  await store(site, 1);
  await site.advance(SECOND);
  expect(await site.whoIs(withKey("t0"), 1)).toBe("t0");
});

longTest(
  "500 first-time callers at once share a few calls to the object and one fetch of the provider's keys, and none after a rotation",
  async () => {
    const front = await watchedProvider();
    const site = await front.start({ isolates: 3 });
    await store(site, 500);
    const callers = await times(500, (i) => (i % 2 ? withKey(`t${i}`) : front.bearer({ org: `t${i}` })));
    for (const isolate of [1, 2]) await site.control({ store: 250 }, isolate);
    const everyone = async () =>
      expect(await times(500, (i) => site.whoIs(callers[i], 1))).toEqual(callers.map((_, i) => `t${i}`));
    expect((await costOf(site, 1, everyone)).calls).toBeLessThan(25);
    expect(front.requests).toEqual(["/.well-known/openid-configuration", "/keys"]);

    const publicCards = async () =>
      expect(distinct(await times(500, async () => (await site.fetch(CARD, { isolate: 2 })).status))).toEqual(
        [200],
      );
    expect((await costOf(site, 2, publicCards)).calls).toBeLessThanOrEqual(2);

    await site.admin("POST", "/keys/revoke-all");
    await site.advance(30 * SECOND);
    expect(await costOf(site, 1, everyone)).toEqual({ calls: 1, signatures: 500 });
    expect(kidsOf((await site.extended("t1", { isolate: 1 })).json)).toEqual([
      (await site.keys("active")).kid,
    ]);
  },
);

test("a write to one tenant leaves the others in memory, even across a restart of the object", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  await store(site, 20);
  const everyone = () => times(20, (i) => site.whoIs(withKey(`t${i}`), 1));
  await everyone();
  await site.admin("PUT", "/tenants/t3", { profiles: ["pro"] });
  await site.control({ call: ["restart"] }).catch(() => {});
  await site.advance(30 * SECOND);
  expect(await costOf(site, 1, everyone)).toEqual({ calls: 2, signatures: 1 });
});

longTest("an isolate that is too far behind drops everything", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  await store(site, 1);
  expect(await site.whoIs(withKey("t0"), 1)).toBe("t0");
  await site.admin("DELETE", "/tenants/t0");
  for (let i = 0; i < 1002; i++) await site.admin("PUT", "/tenants/busy", { scopes: [`s${i}`] });
  await site.advance(30 * SECOND);
  expect(await site.whoIs(withKey("t0"), 1)).toBe(401);
});

test("large tenants that do not fit in one answer are all served", async () => {
  const site = await Site.start();
  await store(site, 9, { card: { skills: [skill("large", { description: "x".repeat(400_000) })] } });
  await site.control({ store: 100 });
  expect(await times(9, (i) => site.whoIs(withKey(`t${i}`)))).toEqual(
    Array.from({ length: 9 }, (_, i) => `t${i}`),
  );
});

longTest(
  "a full isolate turns new callers away with a true Retry-After, and serves the known ones and the public card",
  async () => {
    const site = await Site.start();
    await site.extended("acme");
    await site.control({ store: "hang" });
    // Each of these holds 64 KB while it waits.
    const heavy = (i) => site.rpc({ params: { padding: "x".repeat(64_000) } }, withKey(`new-${i}`));
    const crowd = times(600, heavy);
    await expect.poll(() => site.logs).toContain('"status":429');
    expect((await site.fetch(CARD)).status).toBe(200);
    expect(await site.whoIs(withKey("acme"))).toBe("acme");
    const answers = await crowd;
    expect(
      distinct(answers.map(({ status, headers }) => `${status} ${headers["retry-after"]}`)).sort(),
    ).toEqual(["429 1", "503 5"]);
    await site.control({ store: null });
    await site.advance(5 * SECOND);
    expect(await site.whoIs(withKey("globex"))).toBe("globex");
  },
);

describe("the identity provider", () => {
  test("may hang without holding up callers who have API keys", async () => {
    const front = await watchedProvider();
    const site = await front.start();
    front.mode = "hang";
    const headers = await front.bearer();
    const waiting = times(300, () => site.whoIs(headers));
    await expect.poll(() => front.requests.length).toBe(1);
    expect(await site.whoIs(withKey("globex"))).toBe("globex");
    expect(distinct(await waiting)).toEqual([503]);
  });

  test("may be down for up to an hour, and is asked less and less often", async () => {
    const front = await watchedProvider();
    const site = await front.start();
    expect(await site.whoIs(await front.bearer())).toBe("acme");
    front.mode = "down";
    await site.advance(11 * MINUTE);
    for (let i = 0; i < 30; i++) expect(await site.whoIs(await front.bearer())).toBe("acme");
    expect(front.requests.length).toBeLessThan(10);

    await site.advance(HOUR);
    const { status, headers } = await site.fetch("/extendedAgentCard", { headers: await front.bearer() });
    expect(status).toBe(503);
    front.mode = "up";
    await site.advance(headers["retry-after"] * SECOND);
    expect(await site.whoIs(await front.bearer())).toBe("acme");
  });

  test("may start a new key right after a fetch, while made-up key ids cost a fetch a second", async () => {
    const own = await startProvider();
    onTestFinished(own.stop);
    const front = await watchedProvider(own);
    const site = await front.start();
    expect(await site.whoIs(await front.bearer())).toBe("acme");
    const { kid } = await own.server.issuer.keys.generate("ES256");
    expect(await site.whoIs(await front.bearer({}, kid))).toBe("acme");

    const forged = await times(100, () => provider.bearer({ iss: front.issuer, jti: crypto.randomUUID() }));
    const before = front.requests.length;
    expect(distinct(await times(100, (i) => site.whoIs(forged[i])))).toEqual([401]);
    expect(front.requests.length - before).toBeOneOf([1, 2, 3]);
  });

  test("may put a new key under an old key id, or name no key id while it has two keys", async () => {
    const published = [];
    const { url } = await listen((_, response) => send(response, 200, { keys: published }));
    const site = await Site.start(withTokens({ ...provider.auth, issuer: url, jwksUrl: url }));
    const whoHasNewKey = async (index, kid) => {
      const { publicKey, privateKey } = await generateKeyPair("ES256");
      published[index] = { ...(await exportJWK(publicKey)), kid };
      const claims = { iss: url, aud: "agent", org: "acme", exp: inADay() };
      const token = await new SignJWT(claims).setProtectedHeader({ alg: "ES256", kid }).sign(privateKey);
      return site.whoIs({ authorization: `Bearer ${token}` });
    };
    expect([await whoHasNewKey(0, "k"), await whoHasNewKey(0, "k"), await whoHasNewKey(1)]).toEqual([
      "acme",
      "acme",
      "acme",
    ]);
  });

  test("is not taken to be down long after one failure, so a key that it has withdrawn is refused", async () => {
    const own = await startProvider();
    onTestFinished(own.stop);
    const source = { ...own };
    const front = await watchedProvider(source);
    const site = await front.start();
    expect(await site.whoIs(await front.bearer())).toBe("acme");
    front.mode = "down";
    await site.advance(11 * MINUTE);
    expect(await site.whoIs(await front.bearer())).toBe("acme");
    [front.mode, source.server] = ["up", provider.server];
    await site.advance(30 * MINUTE);
    expect(await site.whoIs(await front.bearer())).toBe(401);
  });

  longTest("holds up only so many callers while it introspects, however few their tokens", async () => {
    const { url } = await listen(() => {});
    const auth = introspectionAt(url);
    const site = await Site.start(withTokens(auth), { env: { S: "secret" } });
    const heavy = (i) =>
      site.rpc({ params: { padding: "x".repeat(64_000) } }, { authorization: `Bearer t${i % 4}` });
    expect(distinct((await times(400, heavy)).map(({ status }) => status)).sort()).toEqual([429, 503]);
  });

  test("is asked once about an opaque token that many callers bring at once", async () => {
    let asked = 0;
    const { url } = await listen((_, response) => {
      asked++;
      setTimeout(() => send(response, 200, { active: true, aud: "agent", org: "acme", exp: inADay() }), 200);
    });
    const auth = introspectionAt(url);
    const site = await Site.start(withTokens(auth), { env: { S: "secret" } });
    expect(distinct(await times(100, () => site.whoIs({ authorization: "Bearer opaque" })))).toEqual([
      "acme",
    ]);
    expect(asked).toBe(1);
  });
});

test("an isolate that outlives a change of the master key signs under the new one", async () => {
  const site = await Site.start(undefined, {
    isolates: 2,
    env: { CARDSEAL_MASTER_KEY: masterKey(2) },
    othersEnv: { CARDSEAL_MASTER_KEY: masterKey(1) },
  });
  expect(await site.whoIs(withKey("acme"), 1)).toBe(503);
  await site.control({ secrets: { CARDSEAL_MASTER_KEY: masterKey(2) } }, 1);
  await site.advance(30 * SECOND);
  expect(await site.whoIs(withKey("acme"), 1)).toBe("acme");
});

test("an isolate that could not follow its own revocation asks again as soon as it may", async () => {
  const site = await Site.start();
  const { kid } = await site.keys("active");
  await site.control({ store: "fail" });
  expect(await site.whoIs(withKey("acme"))).toBe(503);
  await site.control({ store: null });
  await site.admin("POST", `/keys/${kid}/revoke`);
  await site.advance(SECOND);
  expect((await site.jwks()).keys.map((key) => key.kid)).not.toContain(kid);
});

test("an overlay of 30,000 broken skills is refused with a bounded number of findings", async () => {
  const site = await Site.start();
  const skills = Array.from({ length: 30_000 }, (_, i) => ({ id: `${i}` }));
  const { status, json } = await site.admin("PUT", "/tenants/new", { card: { skills } });
  expect(status).toBe(422);
  expect(json.findings).toHaveLength(100);
});
