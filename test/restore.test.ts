import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CompactEncrypt } from "jose";
import { describe, expect, test } from "vitest";
import { DAY, HOUR } from "../src/base/time.ts";
import { createReceipt, createResolver, verifyReceipt } from "../src/client/index.ts";
import { kidsOf, ORIGIN, skillIds, tenantSettings } from "./support/cards.ts";
import { adminCli, applyFile, backUp } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { folder } from "./support/scratch.ts";
import { newSigner } from "./support/signing.ts";
import { CARD, digestOf, keyOf, masterKey, Site, storedTenant, withKey } from "./support/site.ts";

const restore = (site, file, ...flags) => adminCli(site, ["restore", file, ...flags]);
const issue = (site, id, name) =>
  site.admin("POST", `/tenants/${id}/keys`, { digest: digestOf(keyOf(name)) });

/** A backup as 0.1.0 wrote it, with one part for each `[table, rows]`. */
async function formatOneBackup(...parts) {
  const header = { alg: "dir", enc: "A256GCM", kid: digestOf(masterKey(1)).slice(7, 19), cty: "backup/1" };
  const lines = parts.map(async ([table, rows], index) => {
    const text = JSON.stringify({ backup: "b", index, last: index === parts.length - 1, table, rows });
    const sealing = new CompactEncrypt(Buffer.from(text)).setProtectedHeader(header);
    return JSON.stringify({ format: 1, part: await sealing.encrypt(Buffer.from(masterKey(1), "base64url")) });
  });
  const file = join(folder(), "backup.jsonl");
  writeFileSync(file, (await Promise.all(lines)).join("\n"));
  return file;
}

test.each(["apply, then restore", "restore, then apply"])(
  "on a new store, issued keys and suspensions are back after %s",
  async (order) => {
    const source = await Site.start();
    await applyFile(source, "t.json", { initech: {}, late: storedTenant("late") });
    await issue(source, "initech", "issued");
    await source.admin("PUT", "/tenants/late", { disabled: true });
    const file = await backUp(source);

    const target = await Site.start();
    const steps = {
      apply: async () => {
        await applyFile(target, "t.json", { initech: { profiles: ["pro"] }, late: {} });
        await issue(target, "initech", "newer");
      },
      restore: () => restore(target, file),
    };
    for (const step of order.split(", then ")) await steps[step]();
    expect(await target.whoIs(withKey("issued"))).toBe("initech");
    expect(await target.whoIs(withKey("late"))).toBe(403);
    expect(skillIds((await target.extended("newer")).json)).toEqual(["public", "pro"]);
  },
);

test.each([[["monday", "tuesday"]], [["tuesday", "monday"]]])(
  "of a deletion and a later tenant of that id, the later wins: %j",
  async (days) => {
    const source = await Site.start();
    await source.admin("PUT", "/tenants/initech", storedTenant("first-owner"));
    const sunday = await backUp(source);
    await source.admin("DELETE", "/tenants/initech");
    const backups = { monday: await backUp(source) };
    await source.admin("PUT", "/tenants/initech", storedTenant("second-owner"));
    backups.tuesday = await backUp(source);

    const target = await Site.start();
    for (const file of [...days.map((day) => backups[day]), sunday]) await restore(target, file);
    expect(await target.whoIs(withKey("second-owner"))).toBe("initech");
    expect(await target.whoIs(withKey("first-owner"))).toBe(401);
  },
);

test("an old deletion does not lock out a config's tenant that was released since", async () => {
  const site = await Site.start(tenantSettings({ tenants: {} }));
  await site.admin("PUT", "/tenants/acme", {});
  await site.admin("DELETE", "/tenants/acme");
  const file = await backUp(site);
  await site.deploy(tenantSettings());
  await site.admin("DELETE", "/tenants/acme?release=true");
  await restore(site, file);
  expect(await site.whoIs(withKey("acme"))).toBe("acme");
});

test("backups from 0.1.0 give issued keys back, and not those that a later one had dropped", async () => {
  const day = (revision, ...names) => {
    const tenant = JSON.stringify({ apiKeys: names.map((name) => ({ digest: digestOf(keyOf(name)) })) });
    return formatOneBackup(["tenants", [{ id: "initech", tenant, deleted: 0, revision }]]);
  };
  const site = await Site.start();
  await site.admin("PUT", "/tenants/initech", {});
  for (const file of [
    await day(1000, "dropped", "kept"),
    await day(2000, "kept"),
    await day(1000, "dropped"),
  ])
    await restore(site, file);
  expect(await site.whoIs(withKey("kept"))).toBe("initech");
  expect(await site.whoIs(withKey("dropped"))).toBe(401);
});

test("restore names what it restored, kept and skipped, and a dry run says the same and changes nothing", async () => {
  const source = await Site.start(tenantSettings({ tenants: {} }));
  const put = ["missing", "edited", "same", "acme"].map((id) => ({ id, tenant: storedTenant(`${id}-key`) }));
  await source.admin("POST", "/tenants", { put });
  const file = await backUp(source);
  const target = await Site.start();
  await target.admin("POST", "/tenants", { put: put.slice(1, 3) });
  await target.admin("PUT", "/tenants/edited", { profiles: ["pro"], apiKeys: [] });

  const before = (await target.admin("GET", "/audit")).text;
  const dry = await restore(target, file, "--dry-run");
  expect(dry.code).toBe(0);
  expect((await target.admin("GET", "/audit")).text).toBe(before);
  for (const { stdout } of [dry, await restore(target, file)]) {
    expect(stdout).toMatch(/restored +The tenant "missing"/);
    expect(stdout).toMatch(/kept +The tenant "edited".*later/);
    expect(stdout).toMatch(new RegExp(`skipped +.*${digestOf(keyOf("edited-key")).slice(0, 19)}`));
    expect(stdout).toMatch(/skipped +The tenant "acme".*config/);
    expect(stdout).toMatch(/Tenants: 1 restored, 1 kept, 1 skipped, 1 the same/);
  }
});

test("restore names the old key before it signs again, even with --yes", async () => {
  const source = await Site.start();
  const [{ kid }, file] = [await source.keys("active"), await backUp(source)];
  const target = await Site.start();
  for (const flags of [[], ["--dry-run"], ["--yes"]]) {
    expect(kidsOf(await target.card())).not.toContain(kid);
    expect((await restore(target, file, "--with-keys", ...flags)).stderr).toMatch(
      new RegExp(`warning: .*${kid}.*sign again`),
    );
  }
  expect(kidsOf(await target.card())).toContain(kid);
});

describe("another agent's backup, under the same master key, is refused unless the site has moved", () => {
  const settings = (url) => tenantSettings({ url, tenants: {} });

  test("from this release", async () => {
    const source = await Site.start(settings(`${ORIGIN}/other`), { deployed: true });
    await adminCli(source, ["tenants", "apply", "-"], { input: "theirs: {}" });
    const file = await backUp(source);
    const target = await Site.start(settings(ORIGIN), { deployed: true });
    expect(await restore(target, file)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/cardseal\.dev\/other.*--moved/),
    });
    expect((await target.status()).tenants.stored).toBe(0);
    await restore(target, file, "--moved");
    expect((await target.status()).tenants.stored).toBe(1);
  });

  test("from 0.1.0, by the keys that its signatures name", async () => {
    const madeAt = (url) => {
      const header = Buffer.from(JSON.stringify({ jku: `${url}/.well-known/jwks.json` })).toString(
        "base64url",
      );
      const signatures = JSON.stringify([{ protected: header, signature: "" }]);
      return formatOneBackup(
        ["tenants", [{ id: "theirs", tenant: "{}", deleted: 0, revision: 1 }]],
        [
          "publications",
          [{ revision: 1, at: 1, expires_at: 2, digest: "d", kids: "[]", signatures, is_new: 1 }],
        ],
      );
    };
    const site = await Site.start(settings(ORIGIN), { deployed: true });
    expect((await restore(site, await madeAt(`${ORIGIN}/other`))).code).toBe(1);
    expect((await site.status()).tenants.stored).toBe(0);
    expect((await restore(site, await madeAt(ORIGIN))).code).toBe(0);
  });
});

test("restored without its signing keys, a store still vouches for the receipts that they signed", async () => {
  const source = await Site.start();
  const receipt = createReceipt(await createResolver().resolve(source.url));
  const file = await backUp(source);
  await source.close();
  const target = await Site.start(undefined, { port: source.ports[0] });
  await restore(target, file);
  expect(await verifyReceipt(receipt)).toMatchObject({ revoked: undefined, revocationChecked: true });
  expect((await target.jwks()).keys.map(({ kid }) => kid)).not.toContain(receipt.key.kid);
});

longTest(
  "with 12,000 ended keys, every answer stays small, and the oldest key is still known and revocable",
  async () => {
    const site = await Site.start();
    const oldest = await newSigner("ES256", site.url);
    const start = Date.now() - 2 * 365 * DAY;
    const rows = Array.from({ length: 12_000 }, (_, i) => {
      const kid = i === 0 ? oldest.kid : String(i).padStart(43, "k");
      const [createdAt, endedAt] = [start + i * HOUR, start + (i + 2) * HOUR];
      const times = { createdAt, readyAt: createdAt, activatedAt: createdAt, signedUntil: endedAt, endedAt };
      return { kid, key: JSON.stringify({ kid, alg: "ES256", publicJwk: {}, state: "retired", ...times }) };
    });
    const parts = Array.from({ length: 12 }, (_, i) => ["keys", rows.slice(i * 1000, (i + 1) * 1000)]);
    expect(await restore(site, await formatOneBackup(...parts))).toMatchObject({ code: 0 });
    await site.deploy();

    const revoked = await site.admin("POST", "/keys/revoke-all");
    const history = await site.fetch("/.well-known/agent-card-keys.json");
    for (const { status, text } of [revoked, history]) {
      expect(status).toBe(200);
      expect(text.length).toBeLessThan(200_000);
    }
    const receipt = {
      cardsealReceipt: 1,
      url: site.url,
      fetchedAt: new Date(start + HOUR).toISOString(),
      key: oldest.jwks.keys[0],
      card: await oldest.sign(tenantSettings().card),
    };
    expect((await verifyReceipt(receipt)).revoked).toBe(undefined);
    await adminCli(site, ["keys", "revoke", oldest.kid, "--reason", "found in a log", "--yes"]);
    expect((await verifyReceipt(receipt)).revoked.reason).toBe("found in a log");
    expect((await adminCli(site, ["keys", "list", "--json"])).json().keys.length).toBeGreaterThan(12_000);
    await backUp(site);
  },
);

test("while publishing fails, the last card is served, status says why, and a backup can be made", async () => {
  const site = await Site.start();
  const { text } = await site.fetch(CARD);
  await site.control({ sign: "fail" });
  await site.advance(2 * DAY);
  expect((await site.fetch(CARD)).text).toBe(text);
  expect(await adminCli(site, ["status"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("signing is broken"),
  });
  await backUp(site);
  await site.control({ sign: null });
  await site.advance(HOUR);
  expect((await site.status()).healthy).toBe(true);
});

test("restore warns of a deleted tenant that a stale file has put in the new store", async () => {
  const source = await Site.start();
  await source.admin("PUT", "/tenants/gone", {});
  await source.admin("DELETE", "/tenants/gone");
  const target = await Site.start();
  await target.admin("PUT", "/tenants/gone", {});
  expect((await restore(target, await backUp(source))).stderr).toMatch(
    /warning: The tenant "gone" was deleted/,
  );
});
