import { describe, expect, test } from "vitest";
import { headersOf, skill, skillIds, tenantSettings, withTokens } from "./support/cards.ts";
import { adminCli, applyFile as apply, cli } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { folder } from "./support/scratch.ts";
import { digestOf, keyOf, Site, storedTenant } from "./support/site.ts";

const jsonLines = (entries) => entries.map((entry) => JSON.stringify(entry)).join("\n");
const withKey = (site, key) => site.fetch("/extendedAgentCard", { headers: { "x-api-key": key } });
const NO_PROVIDER = { type: "jwt", issuer: "http://127.0.0.1:1", audience: "a", tenantClaim: "org" };

describe("the admin API", () => {
  test("puts, changes, disables and deletes a tenant, and a write without apiKeys keeps them", async () => {
    const site = await Site.start();
    const { headers } = await site.admin(
      "PUT",
      "/tenants/new",
      storedTenant("new", { profiles: ["pro"], scopes: ["write"] }),
    );
    expect(skillIds((await site.extended("new")).json)).toEqual(["public", "pro", "write"]);
    expect(skillIds((await site.admin("GET", "/tenants/new/card?scope=")).json)).toEqual(["public", "pro"]);
    const putIfUnchanged = async (tenant) =>
      (await site.admin("PUT", "/tenants/new", tenant, { headers: { "if-match": headers.etag } })).status;
    expect([await putIfUnchanged({}), await putIfUnchanged({ disabled: true })]).toEqual([200, 412]);
    expect(skillIds((await site.extended("new")).json)).toEqual(["public"]);
    await site.admin("PUT", "/tenants/new", { disabled: true });
    expect((await site.admin("PUT", "/tenants/new")).status, "a body that was lost is no empty tenant").toBe(
      422,
    );
    expect((await site.extended("new")).status).toBe(403);
    await site.admin("DELETE", "/tenants/new");
    expect((await site.admin("GET", "/tenants/new")).status).toBe(404);
    await site.admin("PUT", "/tenants/new", {});
    expect((await site.extended("new")).status, "its keys went with it").toBe(401);
  });

  test("takes odd ids or refuses them by name, and pages through all", async () => {
    const site = await Site.start();
    const good = [
      "a/b",
      "*",
      "株式会社",
      "constructor",
      "a b",
      "auth0|1",
      "'; DROP TABLE tenants;--",
      "%2F",
      "ACME",
      "😀".repeat(128),
    ];
    for (const id of good) {
      const segment = encodeURIComponent(id);
      expect((await site.admin("PUT", `/tenants/${segment}`, storedTenant(id))).status, id).toBe(200);
      expect(
        headersOf(
          (await site.fetch(`/${segment}/extendedAgentCard`, { headers: { "x-api-key": keyOf(id) } })).json,
        )[0].aud,
      ).toBe(id);
    }
    for (const id of ["__proto__", "x".repeat(129), "a\nb", " a", "mu\u0308ller"]) {
      expect(await site.admin("PUT", `/tenants/${encodeURIComponent(id)}`, {})).toMatchObject({
        status: 422,
        json: { detail: expect.stringContaining("a tenant id") },
      });
    }
    const listed = [];
    for (let cursor = "config:"; cursor; ) {
      const { json } = await site.admin("GET", `/tenants?limit=3&cursor=${encodeURIComponent(cursor)}`);
      listed.push(...json.tenants.map(({ id }) => id));
      cursor = json.next;
    }
    expect(listed.sort()).toEqual([...good, "acme", "globex"].sort());
  });

  test("holds a write to the rules, and changes nothing when it refuses", async () => {
    const site = await Site.start(withTokens(NO_PROVIDER));
    await site.admin("PUT", "/tenants/first", storedTenant("first", { subjects: { oauth: ["org_1"] } }));
    const secret = `csk_${"a1".repeat(22)}`;
    const cases = [
      [{ profile: ["pro"] }, "unknown-key"],
      [{ profiles: ["gold"] }, "unknown-profile"],
      [{ apiKeys: [secret] }, "wrong-type"],
      [{ card: { skils: [] } }, "unknown-key"],
      [{ card: { skills: [{ id: "half" }] } }, "missing-field"],
      [{ card: { skills: [skill("a", { examples: [secret] })] } }, "secret"],
      [{ card: { description: "x".repeat(600_000) } }, "limit"],
      [storedTenant("first"), "shared-credential"],
      [storedTenant("acme"), "shared-credential"],
      [{ subjects: { oauth: ["org_1"] } }, "shared-credential"],
      [{ subjects: { oauth: ["acme"] } }, "shared-credential"],
    ];
    for (const [tenant, rule] of cases) {
      const { status, json, text } = await site.admin("PUT", "/tenants/second", tenant);
      expect([status, json.findings[0].rule, text.includes(secret)]).toEqual([422, rule, false]);
    }
    expect((await site.admin("PUT", "/tenants/org_1", {})).status, "its default subject is taken").toBe(422);
    const raw = async (body) => (await site.admin("PUT", "/tenants/second", undefined, { body })).status;
    expect([
      await raw("{"),
      await raw('{"disabled":true,"disabled":false}'),
      await raw("[".repeat(1e5) + "]".repeat(1e5)),
    ]).toEqual([400, 400, 400]);
    expect(await raw(`"${"x".repeat(4.2e6)}"`).catch(() => 413)).toBe(413);
    expect([
      (await site.admin("PUT", "/tenants/acme", {})).status,
      (await site.admin("DELETE", "/tenants/acme")).status,
    ]).toEqual([409, 409]);
    expect((await site.status()).tenants.stored).toBe(1);
  });
});

test("a deploy that breaks a stored tenant is foretold by check --live, costs that tenant alone, and shows in status", async () => {
  const site = await Site.start();
  const put = [
    ["fine", {}],
    ["on-pro", { profiles: ["pro"] }],
    ["patching", { card: { skills: [{ id: "public", tags: ["x"] }] } }],
    ["moved", {}],
    ["sharing", {}],
  ];
  await site.admin("POST", "/tenants", {
    put: put.map(([id, more]) => ({ id, tenant: storedTenant(id, more) })),
  });
  const next = tenantSettings({
    card: { skills: [skill("renamed")] },
    profiles: {},
    tenants: { moved: storedTenant("moved"), other: storedTenant("sharing") },
  });

  const live = await adminCli(site, ["check", "--live", "--json"], {
    cwd: folder({ "cardseal.json": next }),
  });
  const messages = live
    .json()
    .findings.map(({ message }) => message)
    .join("\n");
  expect([live.code, messages.match(/stored tenant "[\w-]+"/g).length]).toEqual([1, 4]);
  expect(messages).toContain('Removed the skill "public"');
  expect(messages).not.toMatch(/"fine" would get|interface/);

  await site.deploy(next);
  const statuses = () =>
    Promise.all([...put.map(([id]) => id), "other"].map(async (id) => (await site.extended(id)).status));
  expect(await statuses()).toEqual([200, 503, 503, 503, 503, 200]);
  expect((await adminCli(site, ["status", "--json"])).json().tenants.broken.map(({ id }) => id)).toEqual([
    "moved",
    "on-pro",
    "patching",
    "sharing",
  ]);
  await adminCli(site, ["tenants", "delete", "moved", "--release", "--yes"]);
  await site.admin("POST", "/tenants", { put: [{ id: "on-pro" }, { id: "patching" }], delete: ["sharing"] });
  expect([await statuses(), (await site.status()).healthy]).toEqual([Array(6).fill(200), true]);
});

test("rolling the config back revives no deleted tenant", async () => {
  const site = await Site.start(tenantSettings({ tenants: {} }));
  await site.admin("PUT", "/tenants/acme", {});
  await site.admin("DELETE", "/tenants/acme");
  await site.deploy(tenantSettings());
  await site.admin("DELETE", "/tenants/acme");
  expect([(await site.extended("acme")).status, (await site.status()).problems[0].message]).toEqual([
    401,
    expect.stringContaining("stays locked out"),
  ]);
});

describe("the tenants commands", () => {
  test("issue, add, show and revoke API keys", async () => {
    const site = await Site.start();
    await site.admin("PUT", "/tenants/new", { profiles: ["pro"] });
    const issued = (
      await adminCli(site, ["tenants", "issue-key", "new", "--label", "ci", "--expires", "30d"])
    ).stdout.trim();
    await adminCli(site, ["tenants", "add-key", "new", "--label", "legacy"], {
      input: `\uFEFF${keyOf("new")}\r\n`,
    });
    for (const [input, said] of [
      ["x".repeat(15), /at least 16 characters.*issue-key/],
      ["", /one key on stdin/],
      [`${keyOf("one")}\n${keyOf("two")}`, /one key on stdin/],
    ]) {
      expect(await adminCli(site, ["tenants", "add-key", "new"], { input })).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(said),
      });
    }
    expect([(await withKey(site, issued)).status, (await site.extended("new")).status]).toEqual([200, 200]);
    expect((await adminCli(site, ["tenants", "show", "new"])).stdout).toMatch(
      /ci, expires .*legacy.*Added the skill "pro"/s,
    );
    expect((await adminCli(site, ["tenants", "list"])).stdout).toMatch(
      /acme +config.*new +store +enabled +2 +pro/s,
    );

    await adminCli(site, ["tenants", "revoke-key", "new", "legacy", "--yes"]);
    expect((await adminCli(site, ["tenants", "add-key", "new"], { input: keyOf("new") })).stderr).toMatch(
      /revoked/,
    );
    expect(
      (await apply(site, "t.json", { new: { apiKeys: [digestOf(keyOf("new")), digestOf(issued)] } }, "--yes"))
        .stderr,
    ).toMatch(/had been revoked/);
    expect([(await withKey(site, issued)).status, (await site.extended("new")).status]).toEqual([200, 401]);
    expect(site.bodies.join() + site.logs).not.toContain(issued);
  });

  test.each(["tenants add-key acme", "explain"])(
    "`%s` refuses a key as an argument, names stdin, and does not repeat the key",
    async (line) => {
      const { code, stderr } = await cli([...line.split(" "), keyOf("acme")]);
      expect([code, stderr]).toEqual([2, expect.stringContaining("from stdin")]);
      expect(stderr).not.toContain(keyOf("acme"));
    },
  );

  test("issue a config tenant's key without a server, as a line to paste", async () => {
    const { stdout, stderr } = await cli(["tenants", "issue-key", "acme"], {
      cwd: folder({ "cardseal.json": tenantSettings() }),
    });
    expect(stderr).toContain(digestOf(stdout.trim()));
  });

  test("apply reads YAML, JSON and JSON Lines alike, and can dry-run and prune", async () => {
    const site = await Site.start();
    const yaml = "\uFEFFx-pro: &pro { profiles: [pro] }\r\ntenants:\r\n  007: *pro\r\n  株式会社:\r\n";
    expect((await apply(site, "t.yaml", yaml, "--dry-run")).stdout).toBe(
      "Dry run: 2 created, 0 updated, 0 unchanged, 0 deleted\n",
    );
    expect((await site.status()).tenants.stored).toBe(0);
    await apply(site, "顧客.yml", yaml);
    const list = [{ id: "007", profiles: ["pro"] }, { id: "株式会社" }];
    for (const [name, content] of [
      ["t.json", list],
      ["t.json", { "007": { profiles: ["pro"] }, 株式会社: {} }],
      ["t.jsonl", `${jsonLines(list)}\r\n\r\n`],
    ]) {
      expect((await apply(site, name, content)).stdout).toMatch(/^0 created, 0 updated, 2 unchanged/);
    }
    expect([
      (await apply(site, "t.json", list.slice(1), "--prune")).code,
      (await apply(site, "t.yaml", "", "--prune", "--yes")).code,
    ]).toEqual([2, 1]);
    expect((await apply(site, "t.json", list.slice(1), "--prune", "--yes", "--json")).json()).toMatchObject({
      deleted: 1,
      pruned: ["007"],
    });
    expect((await site.status()).tenants).toMatchObject({ stored: 1, configured: 2 });
  });

  test("apply warns of a removal that names no skill", async () => {
    const text = "new:\n  card:\n    skills:\n      - { id: pubic, remove: true }\n";
    expect(await apply(await Site.start(), "t.yaml", text)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('t.yaml:4:9: warning: There is no "pubic"'),
    });
  });

  test("apply reports every bad entry by line before it writes any", async () => {
    const site = await Site.start(withTokens(NO_PROVIDER));
    const entries = Array.from({ length: 1500 }, (_, i) => ({ id: `t${i}`, ...storedTenant(`t${i}`) }));
    Object.assign(entries[9], { profile: "pro" });
    Object.assign(entries[699], { profiles: ["gold"] });
    Object.assign(entries[999], { id: "acme" });
    Object.assign(entries[1199], storedTenant("t0"));
    Object.assign(entries[1299], { subjects: { oauth: ["t1"] } });
    const result = await apply(site, "t.jsonl", `${jsonLines(entries)}\n{"id":"t2"}\n{"id":`, "--json");
    expect(result.json().findings.map(({ line, rule }) => `${line} ${rule}`)).toEqual(
      expect.arrayContaining([
        "10 unknown-key",
        "700 unknown-profile",
        "1000 tenant-in-config",
        "1200 shared-credential",
        "1300 shared-credential",
        "1501 unsignable",
        "1502 syntax",
      ]),
    );
    expect([result.code, (await site.status()).tenants.stored]).toEqual([1, 0]);
  });

  longTest("apply finishes the job when it is run again after the Worker died", async () => {
    const site = await Site.start();
    const text = jsonLines(
      Array.from({ length: 20_000 }, (_, i) => ({ id: `t${i}`, ...storedTenant(`t${i}`) })),
    );
    const first = apply(site, "t.jsonl", text);
    await expect
      .poll(async () => (await site.status()).tenants.stored, { timeout: 30_000, interval: 20 })
      .toBeGreaterThan(0);
    await site.control({ store: "fail" });
    expect(await first).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("Run the same command again"),
    });
    await site.deploy();
    const { created, unchanged } = (await apply(site, "t.jsonl", text, "--json")).json();
    expect([created > 0, unchanged > 0, created + unchanged, (await site.extended("t19999")).status]).toEqual(
      [true, true, 20_000, 200],
    );
  });
});
