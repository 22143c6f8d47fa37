import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { verifyReceipt } from "../src/client/index.ts";
import { kidsOf, skill, skillIds } from "./support/cards.ts";
import { adminCli, backUp } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { folder, ROOT } from "./support/scratch.ts";
import { digestOf, keyOf, masterKey, Site, sdkVerifies, storedTenant } from "./support/site.ts";

async function populated() {
  const site = await Site.start();
  const put = ["kept", "gone", "rekeyed", "+4420", "*"].map((id) => ({
    id,
    tenant: storedTenant(id, { card: { skills: [skill(`for-${id}`)] } }),
  }));
  await site.admin("POST", "/tenants", { put });
  await site.admin("DELETE", "/tenants/gone");
  await site.admin("POST", "/tenants/globex/keys/revoke", { key: "dev" });
  await site.admin("POST", `/keys/${(await site.keys("active")).kid}/revoke`, { reason: "drill" });
  await site.admin("POST", "/keys/rotate?force=true");
  return site;
}

const contents = async (site) => {
  const [keys, tenants, history, audit] = await Promise.all(
    ["keys", "tenants", "history", "audit"].map(async (name) => (await site.admin("GET", `/${name}`)).json),
  );
  return {
    keys: keys.keys.map(({ kid, state, reason }) => ({ kid, state, reason })),
    tenants: tenants.tenants,
    history: history.history,
    audit: audit.entries,
  };
};
const statuses = (site, ...ids) => Promise.all(ids.map(async (id) => (await site.extended(id)).status));

test("restored into an empty store, a backup gives back everything", async () => {
  const source = await populated();
  const file = await backUp(source);
  const [before, served] = [await contents(source), await source.card()];
  const target = await Site.start();
  await target.admin("POST", "/restore?dryRun=true", JSON.parse(readFileSync(file, "utf8").split("\n")[0]));
  expect(
    (await target.control({ call: ["alarmTime"] })).result,
    "it makes no keys of its own meanwhile",
  ).toBe(null);
  expect((await adminCli(target, ["restore", file, "--with-keys", "--yes"])).code).toBe(0);
  const after = await contents(target);
  expect([after.keys, after.tenants]).toEqual([before.keys, before.tenants]);
  expect(after.audit).toEqual(expect.arrayContaining(before.audit));
  expect(after.history.slice(1).map(({ from, digest }) => [from, digest])).toEqual(
    before.history.map(({ from, digest }) => [from, digest]),
  );
  expect([kidsOf(await target.card()), await sdkVerifies(served, await target.jwks())]).toEqual([
    kidsOf(served),
    true,
  ]);
  expect(await statuses(target, "kept", "gone", "globex")).toEqual([200, 401, 401]);
});

test("signing keys come back only with --with-keys, even into a store that has made its own", async () => {
  const source = await populated();
  const [file, { kid }] = [await backUp(source), await source.keys("active")];
  const target = await Site.start();
  const own = await target.card();
  await adminCli(target, ["restore", file]);
  expect(kidsOf(await target.card())).toEqual(kidsOf(own));
  await adminCli(target, ["restore", file, "--with-keys", "--yes"]);
  expect(kidsOf(await target.card())).toEqual([...kidsOf(own), kid]);
  expect((await target.keys()).filter(({ state }) => state === "next")).toHaveLength(1);
});

test("restored over later revocations, a backup revives nothing", async () => {
  const site = await populated();
  const file = await backUp(site);
  await site.admin("POST", "/keys/revoke-all");
  await site.admin("DELETE", "/tenants/kept");
  await site.admin("POST", "/tenants/rekeyed/keys/revoke", { key: digestOf(keyOf("rekeyed")) });
  const before = await contents(site);
  expect((await adminCli(site, ["restore", file, "--with-keys", "--yes"])).code).toBe(0);
  expect(await contents(site)).toMatchObject({ keys: before.keys, tenants: before.tenants });
  expect(await statuses(site, "kept", "rekeyed")).toEqual([401, 401]);
});

test("a backup that is cut, spliced, altered or under another master key is refused, and changes nothing", async () => {
  const source = await populated();
  const [file, other] = [await backUp(source), await backUp(source)];
  const text = readFileSync(file, "utf8");
  const lines = text.trim().split("\n");
  const target = await Site.start();
  const before = await contents(target);
  const damaged = [
    "",
    text.slice(0, -40),
    lines.slice(0, -1).join("\n"),
    lines.toSpliced(1, 1).join("\n"),
    lines.with(1, readFileSync(other, "utf8").split("\n")[1]).join("\n"),
    `${text.slice(0, -60)}AAAA${text.slice(-56)}`,
    text.replaceAll('"format":2', '"format":1'),
    text.replaceAll('"format":2', '"format":99'),
  ];
  for (const content of damaged) {
    writeFileSync(other, content);
    expect(await adminCli(target, ["restore", other, "--with-keys", "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/backup/),
    });
  }
  expect(await contents(target)).toEqual(before);

  const stranger = await Site.start(undefined, { env: { CARDSEAL_MASTER_KEY: masterKey(2) } });
  expect(await adminCli(stranger, ["restore", file])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/under master key/),
  });
  expect((await stranger.status()).tenants.stored).toBe(0);
  expect((await adminCli(source, ["backup", file])).stderr).toMatch(/never overwritten/);
  writeFileSync(other, `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`);
  expect((await adminCli(target, ["restore", other])).code).toBe(0);
});

longTest("a backup of many parts holds every tenant", async () => {
  const source = await Site.start();
  for (let batch = 0; batch < 5; batch++) {
    await source.admin("POST", "/tenants", {
      put: Array.from({ length: 1000 }, (_, i) => ({
        id: `${batch}${i}`,
        tenant: storedTenant(`${batch}${i}`),
      })),
    });
  }
  const target = await Site.start();
  await adminCli(target, ["restore", await backUp(source)]);
  expect([(await target.status()).tenants.stored, await statuses(target, "00", "4999")]).toEqual([
    5000,
    [200, 200],
  ]);
});

describe("what format 1 stored still opens", () => {
  const fixture = (name) => join(ROOT, "test/fixtures/format-1", name);
  const expected = () => JSON.parse(readFileSync(fixture("expected.json"), "utf8"));

  async function expectWhole(site) {
    const { keys, tenants, history, audit } = await contents(site);
    const was = expected();
    expect(keys.map(({ kid }) => kid)).toEqual(expect.arrayContaining(was.keys.map(({ kid }) => kid)));
    expect([keys[0], tenants]).toEqual([was.keys[0], was.tenants]);
    expect(history.map(({ from }) => from)).toEqual(
      expect.arrayContaining(was.history.map(({ from }) => from)),
    );
    expect(audit).toEqual(expect.arrayContaining(was.audit));
    expect(
      was.keys.map(({ kid }) => kid),
      "its private keys still sign",
    ).toContain((await site.keys("active")).kid);
    expect([skillIds((await site.extended("kept")).json), await statuses(site, "gone", "globex")]).toEqual([
      ["public", "for-kept"],
      [401, 401],
    ]);
  }

  test("a store's tenants get their first version, so that a revert reaches back to the upgrade", async () => {
    const site = await Site.start(undefined, {
      dir: folder({ [expected().storeFile]: gunzipSync(readFileSync(fixture("store.sqlite.gz"))) }),
    });
    await site.status();
    await site.advance(1000);
    const to = site.now.toISOString();
    await site.advance(1000);
    await site.admin("DELETE", "/tenants/kept");
    expect((await site.admin("POST", "/revert", { to: "2020-01-01" })).json).toMatchObject({
      created: 0,
      deleted: 0,
      skipped: expect.arrayContaining([expect.objectContaining({ id: "kept" })]),
    });
    await site.admin("POST", "/revert", { to });
    expect((await site.admin("GET", "/tenants/kept/history")).json.history.map(({ state }) => state)).toEqual(
      ["served", "deleted", "served"],
    );
    await expectWhole(site);
  });

  test("a store", async () => {
    await expectWhole(
      await Site.start(undefined, {
        dir: folder({ [expected().storeFile]: gunzipSync(readFileSync(fixture("store.sqlite.gz"))) }),
      }),
    );
  });

  test("a backup", async () => {
    const site = await Site.start();
    await adminCli(site, ["restore", fixture("backup.jsonl"), "--with-keys", "--yes"]);
    await expectWhole(site);
  });

  test("a receipt", async () => {
    const receipt = JSON.parse(readFileSync(fixture("receipt.json"), "utf8"));
    const offline = () => Promise.reject(new Error("offline"));
    expect(await verifyReceipt(receipt, { jwks: { keys: [receipt.key] }, fetch: offline })).toMatchObject({
      tenant: "kept",
      revocationChecked: false,
    });
  });
});

test("a restored tenant whose key another tenant has taken gets 503, and works once that is mended", async () => {
  const file = await backUp(await populated());
  const target = await Site.start();
  await target.admin("PUT", "/tenants/rival", storedTenant("kept"));
  await adminCli(target, ["restore", file]);
  expect([await statuses(target, "kept"), (await target.status()).healthy]).toEqual([[503], false]);
  await target.admin("PUT", "/tenants/rival", { apiKeys: [] });
  expect([await statuses(target, "kept"), (await target.status()).healthy]).toEqual([[200], true]);
});
