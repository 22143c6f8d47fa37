import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { verifyCaller } from "../src/agent/index.ts";
import { DAY, MINUTE, SECOND } from "../src/base/time.ts";
import { createResolver, verifyCard, verifyingFetch } from "../src/client/index.ts";
import { filesOf, nextRepository } from "../src/signing/repository.ts";
import { followRoot } from "../src/trust/index.ts";
import { kidsOf, tenantSettings } from "./support/cards.ts";
import { adminCli, backUp, cli } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { addRoot, newSigner, nextRoot, startTrust, stockClient, TRUST, travel } from "./support/pinning.ts";
import { folder } from "./support/scratch.ts";
import { CARD, masterKey, Site, sdkVerifies, withKey } from "./support/site.ts";

const kids = ({ keys }) => keys.map(({ kid }) => kid);
const rotate = (site) => site.admin("POST", "/keys/rotate?force=true");
const revoke = (site, kid) => site.admin("POST", `/keys/${kid}/revoke`, { reason: "drill" });
const revokeAll = (site) => adminCli(site, ["keys", "revoke", "--all", "--reason", "theft", "--yes"]);

/** A host on loopback, which answers with what `answer` gives for a path, or 404. */
async function host(answer) {
  const server = createServer(async (request, response) => {
    const body = await answer(request.url, request.headers);
    response.writeHead(body === undefined ? 404 : 200, { connection: "close" }).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A host that serves a copy of these files. */
const mirror = (files) => host((path) => files[path.slice(TRUST.length)]);
const copyOf = async (site) =>
  filesOf(
    JSON.parse(
      (await site.control({ call: ["query", "SELECT body FROM documents WHERE name = 'trust'"] })).result[0]
        .body,
    ),
  );

describe("a stock tuf-js client with only the first root", () => {
  longTest("verifies cards for ten years", async () => {
    let site = await Site.start();
    let { signer, root } = await startTrust(site);
    const [client, seen, revoked] = [stockClient(root, site.url), new Set(), []];
    for (let step = 1; step <= 60; step++) {
      await travel(site, 61 * DAY);
      await site.control({ call: ["ring"] });
      if (step % 7 === 0) {
        revoked.push((await site.keys("active")).kid);
        await revoke(site, revoked.at(-1));
      }
      if (step === 23) {
        const successor = await newSigner();
        await addRoot(site, [successor], { signers: [signer, successor] });
        signer = successor;
      }
      if (step === 33) {
        const [file, { clock, ports }] = [await backUp(site), site];
        await site.close();
        site = await Site.start(tenantSettings(), { ports });
        await travel(site, clock + MINUTE);
        expect(await adminCli(site, ["restore", file, "--with-keys", "--yes"])).toMatchObject({ code: 0 });
      }
      if (step === 44) await revokeAll(site);
      if (step % 5 === 0 || step === 44) await addRoot(site, [signer]);
      const [jwks, { text, json }] = [await client(), await site.fetch(CARD)];
      const { kid } = await verifyCard(text, { jwks });
      expect([
        step,
        await sdkVerifies(json, jwks),
        kids(jwks).filter((each) => revoked.includes(each)),
      ]).toEqual([step, true, []]);
      seen.add(kid);
    }
    expect(site.clock).toBeGreaterThan(3650 * DAY);
    expect(seen.size).toBeGreaterThan(25);
  });

  longTest(
    "is never caught between two versions, though each request may reach another isolate",
    async () => {
      const site = await Site.start(tenantSettings(), { isolates: 3 });
      const { signer, root } = await startTrust(site);
      let [turn, isChanging] = [0, true];
      const front = await host(async (path) => {
        const { status, text } = await site.fetch(path, { isolate: turn++ % 3 });
        return status === 200 ? text : undefined;
      });
      const polls = [1, 2, 3].map(async () => {
        const [client, seen] = [stockClient(root, front), new Set()];
        while (isChanging) seen.add(kids(await client()).join());
        return [seen.size > 3, kids(await client())];
      });
      for (let i = 0; i < 24; i++) {
        await (i % 6 === 5 ? addRoot(site, [signer]) : revoke(site, (await site.keys("active")).kid));
        await stockClient(root, site.url)();
      }
      isChanging = false;
      expect(await Promise.all(polls)).toEqual(Array(3).fill([true, kids(await site.jwks())]));
    },
  );

  test("gets the newest timestamp from every isolate", async () => {
    const site = await Site.start(tenantSettings(), { isolates: 2 });
    await startTrust(site);
    const versionAt = async (isolate) =>
      (await site.fetch(`${TRUST}timestamp.json`, { isolate })).json.signed.version;
    const before = await versionAt(1);
    await rotate(site);
    expect([await versionAt(1), await versionAt(0)].map((version) => version > before)).toEqual([true, true]);
  });

  test("refuses a new store on the same host", async () => {
    const first = await Site.start();
    const client = stockClient((await startTrust(first)).root, first.url);
    await client();
    await first.close();
    await startTrust(await Site.start(tenantSettings(), { ports: first.ports }));
    await expect(client()).rejects.toThrow(/signed by 0\/1 keys/);
  });

  test("refuses a revoked key, a rolled-back repository and a frozen one", async () => {
    const site = await Site.start();
    const { root } = await startTrust(site);
    const [client, old, { text, json }] = [
      stockClient(root, site.url),
      await mirror(await copyOf(site)),
      await site.fetch(CARD),
    ];
    await client(old);
    await revoke(site, kidsOf(json)[0]);
    await expect(verifyCard(text, { jwks: await client() })).rejects.toMatchObject({ code: "unpinned_key" });
    await expect(client(old)).rejects.toThrow(/is less than current version/);
    await travel(site, 8 * DAY);
    await expect(stockClient(root, old)()).rejects.toThrow(/timestamp.json is expired/);
  });

  test("recovers from a thief who has the online key, and has run the versions ahead", async () => {
    const site = await Site.start();
    const [signer, stolen] = [await newSigner(), await newSigner()];
    const { onlineKey } = (await site.admin("GET", "/trust")).json;
    // The real key cannot be got out of the object, so the first root names one that this test holds.
    const first = await nextRoot(site, [signer], { online: stolen.key });
    const second = await nextRoot(site, [signer], { version: 2 });
    const forge = async (roots, version) => {
      const terms = { expiresAt: Date.now() + DAY, maxAge: 0 };
      const content = { roots, version, jwks: '{"keys":[{"kid":"thief"}]}' };
      return mirror(filesOf(await nextRepository(undefined, content, stolen, terms, Date.now())));
    };
    const client = stockClient(first, site.url);
    expect(kids(await client(await forge([first], 2 ** 40)))).toEqual(["thief"]);
    await site.admin("POST", "/trust/roots", { roots: [first, second] });
    expect(await client()).toEqual(await site.jwks());
    await expect(client(await forge([first], 2 ** 41))).rejects.toThrow(/signed by 0\/1 keys/);

    const before = await mirror(await copyOf(site));
    expect((await revokeAll(site)).stderr).toContain("trust renew");
    expect((await site.admin("GET", "/trust")).json.onlineKey).not.toEqual(onlineKey);
    expect((await site.status()).problems).toMatchObject([{ code: "online_key" }]);
    await expect(client()).rejects.toThrow(/signed by 0\/1 keys/);
    await addRoot(site, [signer]);
    expect([await client(), (await site.status()).healthy]).toEqual([await site.jwks(), true]);
    await expect(client(before)).rejects.toThrow(/signed by 0\/1 keys/);
  });
});

describe("the store", () => {
  test("takes only the next root, for this site, from the last one's keys", async () => {
    const site = await Site.start();
    expect((await site.fetch(`${TRUST}timestamp.json`)).text).toContain("trust init");
    const [{ signer, root }, stranger] = [await startTrust(site), await newSigner()];
    const before = await copyOf(site);
    const altered = await nextRoot(site, [signer]);
    altered.signed.expires = altered.signed.expires.replace(/\d\dZ/, (end) =>
      end === "00Z" ? "01Z" : "00Z",
    );
    for (const [cause, bad] of [
      ["is a replay", root],
      ["is a replay", await nextRoot(site, [stranger], { version: 1 })],
      ["skips a version", await nextRoot(site, [signer], { version: 3 })],
      ["not signed by any key of root 1", await nextRoot(site, [stranger])],
      ["not signed by any key of root 1", altered],
      ["not signed by any of its own", await nextRoot(site, [stranger], { signers: [signer] })],
      ["is for the site", await nextRoot(site, [signer], { site: "https://other.example.com" })],
      ["within a year", await nextRoot(site, [signer], { now: Date.now() + 30 * DAY })],
      ["within a year", await nextRoot(site, [signer], { now: Date.now() - 400 * DAY })],
      ["online key", await nextRoot(site, [signer], { online: stranger.key })],
    ]) {
      const { status, text } = await site.admin("POST", "/trust/roots", { roots: [bad] });
      expect([status, text]).toEqual([409, expect.stringContaining(cause)]);
    }
    const roots = [await nextRoot(site, [stranger], { version: 1 })];
    const { part } = (await site.admin("GET", "/backup")).json;
    for (const startOver of ["yes", part])
      expect((await site.admin("POST", "/trust/roots", { roots, startOver })).status).toBe(403);
    expect(await copyOf(site)).toEqual(before);
  });

  test("has the metadata cached as the JWKS is, and serves it from KV while it is down", async () => {
    const site = await Site.start(tenantSettings(), { isolates: 2 });
    const { root } = await startTrust(site);
    const [jwks, timestamp] = [
      await site.fetch("/.well-known/jwks.json"),
      await site.fetch(`${TRUST}timestamp.json`),
    ];
    for (const name of ["cache-control", "access-control-allow-origin"])
      expect(timestamp.headers[name]).toBe(jwks.headers[name]);
    const again = await site.fetch(`${TRUST}timestamp.json`, {
      headers: { "if-none-match": timestamp.headers.etag },
    });
    expect(again.status).toBe(304);
    for (const name of ["2.root.json", "__proto__", ""])
      expect((await site.fetch(TRUST + name)).status).toBe(404);
    await site.control({ store: "fail" }, 1);
    expect(await stockClient(root, `http://127.0.0.1:${site.ports[1]}`)()).toEqual(jwks.json);
  });

  test("warns from 60 days before the root expires, and serves cards after it has", async () => {
    const site = await Site.start();
    const { root } = await startTrust(site);
    const alertsAfter = async (days) => {
      await travel(site, days * DAY);
      await site.control({ call: ["ring"] });
      const { warnings, problems } = await site.status();
      return [warnings, problems].map((list) => list.map(({ message }) => message));
    };
    const renew = [expect.stringContaining("cardseal trust renew")];
    expect([await alertsAfter(304), site.logs.includes("trust.renew")]).toEqual([[[], []], false]);
    expect(await alertsAfter(2)).toEqual([renew, []]);
    await expect.poll(() => site.logs).toContain("trust.renew");
    expect(await alertsAfter(60)).toEqual([[], renew]);
    expect((await createResolver().resolve(site.url)).trust.by).toBe("origin");
    await expect(stockClient(root, site.url)()).rejects.toThrow(/root.json is expired/);
  });

  longTest("goes on publishing through a burst of rotations, each with a larger JWKS", async () => {
    const site = await Site.start();
    const client = stockClient((await startTrust(site)).root, site.url);
    for (let i = 0; i < 250; i++) expect((await rotate(site)).status).toBe(200);
    expect(await client()).toEqual(await site.jwks());
  });

  test("keeps the online key through a change of master key", async () => {
    const site = await Site.start();
    const client = stockClient((await startTrust(site)).root, site.url);
    for (const keys of [`${masterKey(2)},${masterKey(1)}`, masterKey(2)]) {
      await site.deploy(undefined, { env: { CARDSEAL_MASTER_KEY: keys } });
      await site.status();
    }
    await rotate(site);
    expect(await client()).toEqual(await site.jwks());
  });

  test("takes back neither a revoked online key nor an earlier root from a backup", async () => {
    const site = await Site.start();
    const { signer } = await startTrust(site);
    const file = await backUp(site);
    await revokeAll(site);
    for (const isRenewed of [false, true]) {
      if (isRenewed) await addRoot(site, [signer]);
      const before = (await site.admin("GET", "/trust")).json;
      await adminCli(site, ["restore", file, "--with-keys", "--yes"]);
      expect((await site.admin("GET", "/trust")).json).toEqual(before);
    }
  });

  test("rebuilt from an old backup, names no online key that a later root has dropped", async () => {
    const first = await Site.start();
    const [{ signer, root }, file] = [await startTrust(first), await backUp(first)];
    await revokeAll(first);
    const second = await addRoot(first, [signer]);
    await first.close();
    const site = await Site.start(tenantSettings(), { ports: first.ports });
    expect((await adminCli(site, ["restore", file, "--with-keys", "--yes"])).all).toContain(
      "online key will sign again",
    );
    const renew = async () =>
      site.admin("POST", "/trust/roots", { roots: [second, await nextRoot(site, [signer], { version: 3 })] });
    expect((await renew()).text).toContain("a later root has dropped it");
    await revokeAll(site);
    expect([(await renew()).status, await stockClient(root, site.url)()]).toEqual([200, await site.jwks()]);
  });

  test("says that it has moved, and the first root leads to the new URL's keys", async () => {
    const [first, site] = [await Site.start(), await Site.start()];
    const { signer, file } = await startTrust(first);
    await adminCli(site, ["restore", await backUp(first), "--with-keys", "--moved", "--yes"]);
    await first.close();
    expect((await site.status()).warnings).toMatchObject([{ code: "root_moved" }]);
    await addRoot(site, [signer]);
    const { code } = await cli(["verify", site.url, "--root", file, "--site", site.url], {
      env: { XDG_CACHE_HOME: folder() },
    });
    expect([code, (await site.status()).warnings]).toEqual([0, []]);
  });

  test("restored without its keys, needs one renewal", async () => {
    const first = await Site.start();
    const { signer, root } = await startTrust(first);
    const [client, file] = [stockClient(root, first.url), await backUp(first)];
    await client();
    await first.close();
    const site = await Site.start(tenantSettings(), { ports: first.ports });
    expect((await adminCli(site, ["restore", file])).all).toContain("trust renew");
    await addRoot(site, [signer]);
    expect(await client()).toEqual(await site.jwks());
  });
});

describe("cardseal/trust", () => {
  test("gives the resolver, the verifying fetch and the caller check their keys", async () => {
    const upstream = await host((_, headers) => headers["cardseal-caller"]);
    const site = await Site.start(tenantSettings({ upstream, calls: "authenticate" }));
    const jwks = followRoot((await startTrust(site)).file, { cacheDir: folder() });
    const { url } = site;
    expect((await createResolver({ jwks }).resolve(url)).trust).toEqual({ by: "root" });
    await revoke(site, (await site.keys("next")).kid);
    await revoke(site, (await site.keys("active")).kid);
    const mine = await verifyingFetch(url, { jwks, tenant: "acme" })(`${url}/extendedAgentCard`, {
      headers: withKey("acme"),
    });
    expect(kidsOf(await mine.json())).toEqual([(await site.keys("active")).kid]);
    const token = (await site.rpc({ method: "SendMessage" }, withKey("acme"))).text;
    expect((await verifyCaller({ "cardseal-caller": token }, { url, jwks })).tenant).toBe("acme");

    const strangers = followRoot((await startTrust(await Site.start())).file, {
      cacheDir: folder(),
      site: url,
    });
    await expect(createResolver({ jwks: strangers }).resolve(url)).rejects.toMatchObject({
      code: "untrusted_metadata",
    });
    await expect(verifyCaller({ "cardseal-caller": token }, { url, jwks: strangers })).rejects.toMatchObject({
      code: "no_keys",
    });
  });

  test("asks once in each max-age, and once for a crowd of unknown keys", async () => {
    const site = await Site.start();
    let asked = 0;
    const counting = (url, init) => {
      asked += Number(String(url).endsWith("timestamp.json"));
      return fetch(url, init);
    };
    const jwks = followRoot((await startTrust(site)).file, { cacheDir: folder(), fetch: counting });
    const { kid } = await site.keys("active");
    await Promise.all(Array.from({ length: 50 }, () => jwks(kid)));
    await revoke(site, kid);
    await travel(site, 4 * MINUTE);
    expect([kids(await jwks(kid)).includes(kid), asked]).toEqual([true, 1]);
    await travel(site, MINUTE + SECOND);
    expect([kids(await jwks(kid)).includes(kid), asked]).toEqual([false, 2]);
    await Promise.all(Array.from({ length: 50 }, (_, i) => jwks(`unknown-${i}`)));
    expect(asked).toBe(3);
  });

  test("reads a pin however it was saved, and blames the file if it was changed", async () => {
    const text = JSON.stringify((await startTrust(await Site.start())).root, null, 1);
    const follow = async (content) =>
      followRoot(`${folder({ pin: content })}/pin`, { cacheDir: folder() })("any");
    expect(await follow(`\ufeff${text.replaceAll("\n", "\r\n")}`)).toEqual(await follow(text));
    for (const changed of [text.replace('"version": 1', '"version": 2'), text.replace('Z"', '+00:00"'), "{}"])
      await expect(follow(changed)).rejects.toThrow(/pin cannot be used as a root. It has been changed/);
  });

  test("does not put back what a slow process saw before another's refresh", async () => {
    const site = await Site.start();
    const [{ file, signer }, cacheDir] = [await startTrust(site), folder()];
    const old = await mirror(await copyOf(site));
    await followRoot(file, { cacheDir })("any");
    async function stalled() {
      await revokeAll(site);
      await addRoot(site, [signer]);
      await followRoot(file, { cacheDir })("any");
      throw new Error("timed out");
    }
    await expect(followRoot(file, { cacheDir, fetch: stalled })("any")).rejects.toMatchObject({
      code: "network",
    });
    await expect(followRoot(file, { cacheDir, site: old })("any")).rejects.toMatchObject({
      code: "untrusted_metadata",
    });
  });

  test("remembers across processes what it has seen, and tells an outage from a refusal", async () => {
    const site = await Site.start();
    const [{ file }, cacheDir] = [await startTrust(site), folder()];
    const old = await mirror(await copyOf(site));
    await rotate(site);
    await followRoot(file, { cacheDir })("any");
    await expect(followRoot(file, { cacheDir, site: old })("any")).rejects.toMatchObject({
      code: "untrusted_metadata",
    });
    await expect(followRoot(file, { cacheDir: file })("any")).rejects.toThrow(/cacheDir/);
    await site.close();
    await expect(followRoot(file, { cacheDir })("any")).rejects.toMatchObject({ code: "network" });
  });
});
