import { expect, onTestFinished, test } from "vitest";
import { DAY, HOUR, SECOND } from "../src/base/time.ts";
import { headersOf, skill, tenantSettings, withTokens } from "./support/cards.ts";
import { adminCli, applyFile, backUp } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { listen, send } from "./support/http.ts";
import { startProvider } from "./support/provider.ts";
import { folder } from "./support/scratch.ts";
import { digestOf, keyOf, Site, storedTenant, withKey } from "./support/site.ts";
import { freePort } from "./support/workerd.js";

const contentOf = ({ signatures: _, ...card }) => card;
const query = async (site, sql) => (await site.control({ call: ["query", sql] })).result;

longTest(
  "after a year of business, history gives every card that each customer was really served, also from a backup",
  async () => {
    const provider = await startProvider();
    onTestFinished(provider.stop);
    const settings = withTokens(provider.auth, {
      profiles: {
        pro: {
          card: { description: "Quotes at {tenant.vars.company}'s own rates.", skills: [skill("bulk")] },
        },
        beta: { claims: { beta: true }, card: { skills: [skill("beta")] } },
      },
      tenants: { acme: { card: { skills: [skill("for-acme")] } } },
    });
    const site = await Site.start(settings);
    const IDS = ["acme", "north", "south", "west"];
    const put = (id, more) =>
      site.admin("PUT", `/tenants/${id}`, storedTenant(id, { vars: { company: id }, ...more }));
    const patch = (id, body) => site.admin("PATCH", `/tenants/${id}`, body);
    const cli = async (...words) => expect(await adminCli(site, words)).toMatchObject({ code: 0 });
    const deploy = (edit) => {
      edit(settings);
      return site.deploy(settings);
    };
    let beforePrune;
    const year = [
      () => put("north"),
      () => put("south", { profiles: ["pro"], card: { skills: [skill("for-south")] } }),
      () => patch("north", { profiles: ["pro"] }),
      () => cli("tenants", "suspend", "south"),
      () => deploy(({ profiles }) => profiles.pro.card.skills.push(skill("rush"))),
      () => cli("tenants", "resume", "south"),
      () =>
        deploy(
          ({ tenants, card }) =>
            Object.assign(tenants.acme, { profiles: ["pro"], vars: { company: "Acme" } }) &&
            Object.assign(card, { version: "1.1.0" }),
        ),
      () => patch("north", { vars: { company: "North & Sons" } }),
      async () => {
        beforePrune = site.now.toISOString();
        await site.advance(SECOND);
        await applyFile(site, "t.yaml", { west: storedTenant("west") }, "--prune", "--yes");
      },
      () => cli("tenants", "revert", "--to", beforePrune, "--yes"),
      () => deploy(({ profiles }) => Object.assign(profiles.beta.card, { skills: [skill("gamma")] })),
      () => deploy((all) => Object.assign(all, { tenants: {} })),
      () => site.admin("DELETE", "/tenants/north"),
    ];
    const served = [];
    for (const event of year) {
      await event();
      await site.advance(HOUR);
      for (const id of IDS) {
        const token = await provider.bearer({ org: id, beta: true, exp: site.now / 1000 + 60 });
        const [byKey, byToken] = [
          await site.extended(id),
          await site.fetch("/extendedAgentCard", { headers: token }),
        ];
        served.push({ id, at: site.now.toISOString(), byKey, byToken });
      }
      await site.advance(28 * DAY);
    }
    const statusesAfter = (event) => served.slice(event * 4, event * 4 + 4).map(({ byKey }) => byKey.status);
    expect([3, 8, 9].map(statusesAfter)).toEqual([
      [200, 200, 403, 401],
      [200, 401, 401, 200],
      [200, 200, 200, 401],
    ]);

    const restored = await Site.start(settings, { publicPort: site.ports[0] });
    await restored.advance(site.clock);
    expect(
      await adminCli({ url: `http://127.0.0.1:${restored.ports[0]}` }, ["restore", await backUp(site)]),
    ).toMatchObject({ code: 0 });
    for (const store of [site, restored]) {
      for (const { id, at, byKey, byToken } of served) {
        const ask = async (more = "") =>
          (await store.admin("GET", `/tenants/${id}/history/card?at=${at}${more}`)).json;
        const { history } = (await store.admin("GET", `/tenants/${id}/history`)).json;
        const period = history.find(({ from, until }) => from <= at && (until === null || at < until));
        if (byKey.status !== 200) {
          expect(await ask(), `${id} at ${at}`).toMatchObject({
            card: null,
            state: byKey.status === 403 ? "suspended" : expect.stringMatching(/absent|deleted/),
          });
          expect(period?.digest ?? null).toBeNull();
          continue;
        }
        const digest = headersOf(byKey.json)[0]["card#S256"];
        expect(await ask(), `${id} at ${at}`).toEqual({
          state: "served",
          profiles: expect.any(Array),
          card: contentOf(byKey.json),
          digest,
          byToken: [{ profile: "beta", claims: { beta: [true] } }],
        });
        expect((await ask("&profiles=beta")).card).toEqual(contentOf(byToken.json));
        expect([period.digest, site.logs]).toEqual([
          digest,
          expect.stringContaining(
            `{"event":"card.issued","agent":"default","tenant":"${id}","digest":"${digest}","version":"1.0","client":"node"}`,
          ),
        ]);
      }
    }

    const { history } = (await adminCli(site, ["history", "--tenant", "south", "--json"])).json();
    const paged = [];
    for (let cursor = ""; cursor !== null; ) {
      const { json } = await site.admin(
        "GET",
        `/tenants/south/history?limit=2${cursor && `&cursor=${cursor}`}`,
      );
      paged.push(...json.history);
      cursor = json.next;
    }
    expect([history.map(({ state }) => state).join(), paged]).toEqual([
      "served,served,deleted,served,served,suspended,served",
      history,
    ]);
    expect((await adminCli(site, ["history", "--tenant", "south"])).stdout).toMatch(
      /to now: the card .*profiles +pro.*by its token +beta.*Removed the skill "beta"/s,
    );
    expect((await adminCli(site, ["audit", "--tenant", "north"])).stdout).toMatch(
      /tenant.delete.*tenants.revert.*tenants.apply.*vars: \{"company":"north"\} -> \{"company":"North & Sons"\}.*profiles: none -> \[pro\]/s,
    );
    const audit = (await adminCli(site, ["audit", "--limit", "1000"])).stdout;
    expect(audit).toMatch(/config.deploy .*Profile "pro": Changed. Added the skill "rush"/);
    expect(audit).toMatch(/tenant.patch +id=south +disabled: none -> true/);
    expect((await site.admin("GET", "/audit?limit=1000")).text).not.toContain(digestOf(keyOf("north")));
  },
);

test("a revert names what it does, asks first, keeps a revoked key revoked, and can be undone", async () => {
  const site = await Site.start();
  const ids = Array.from({ length: 1100 }, (_, i) => `t${i}`);
  await applyFile(
    site,
    "t.json",
    ids.map((id) => ({ id, ...storedTenant(id) })),
  );
  const mark = async () => {
    await site.advance(SECOND);
    const time = site.now.toISOString();
    await site.advance(SECOND);
    return time;
  };
  const good = await mark();
  await site.admin("POST", "/tenants/t1/keys/revoke", { key: digestOf(keyOf("t1")) });
  await applyFile(
    site,
    "t.json",
    { t0: { profiles: ["pro"] }, late: storedTenant("late") },
    "--prune",
    "--yes",
  );
  const bad = await mark();
  const revert = (...words) => adminCli(site, ["tenants", "revert", ...words]);
  const who = () => Promise.all(["t1", "t999", "late"].map((id) => site.whoIs(withKey(id))));
  expect(await revert("--to", good)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/"late" is removed.*"t1" was deleted.*1,101 tenants/s),
  });
  expect(await revert("--to", "yesterday")).toMatchObject({ code: 2 });
  expect(await revert("--to", good, "nobody", "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("never had"),
  });
  expect(await who()).toEqual([401, 401, "late"]);
  expect((await revert("--to", good, "t999", "--yes", "--json")).json()).toMatchObject({
    created: 1,
    updated: 0,
    deleted: 0,
  });
  expect((await revert("--to", good, "--yes", "--json")).json()).toMatchObject({
    created: 1098,
    updated: 1,
    deleted: 1,
    revokedKeysSkipped: 1,
  });
  expect([await who(), (await site.status()).tenants.stored]).toEqual([[401, "t999", 401], 1100]);
  await revert("--to", bad, "--yes");
  expect([await who(), (await site.status()).tenants.stored]).toEqual([[401, 401, "late"], 2]);
});

test("--forget leaves nothing of a tenant's data, and neither a revert nor a restore brings it back", async () => {
  const data = { vars: { company: "Hush-Company" }, card: { skills: [skill("hush-skill")] } };
  const site = await Site.start(tenantSettings({ tenants: { north: data } }));
  await site.extended("north");
  await site.deploy(tenantSettings({ tenants: {} }));
  await site.admin("PUT", "/tenants/north", data);
  await site.admin("POST", "/tenants/north/keys", { digest: digestOf("hush"), label: "hush-label" });
  await site.whoIs({ "x-api-key": "hush" });
  const [then, backup] = [site.now.toISOString(), await backUp(site)];
  await site.advance(SECOND);
  const traces = async () => {
    const tables = await query(
      site,
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '\\_%' ESCAPE '\\'",
    );
    const rows = await Promise.all(
      tables.map(async ({ name }) => [name, JSON.stringify(await query(site, `SELECT * FROM ${name}`))]),
    );
    return rows
      .filter(([, text]) => /hush/i.test(text) || text.includes(digestOf("hush").slice(7, 19)))
      .map(([name]) => name);
  };
  expect((await traces()).sort()).toEqual([
    "audit",
    "changes",
    "credential_use",
    "handles",
    "tenants",
    "versions",
  ]);
  expect(await adminCli(site, ["tenants", "delete", "north", "--forget"])).toMatchObject({ code: 2 });
  expect(await adminCli(site, ["tenants", "delete", "north", "--forget", "--yes"])).toMatchObject({
    code: 0,
  });
  expect(await traces()).toEqual([]);
  expect(
    (await adminCli(site, ["tenants", "revert", "--to", then, "--yes", "--json"])).json().skipped,
  ).toMatchObject([{ id: "north" }]);
  expect(await adminCli(site, ["restore", backup])).toMatchObject({ code: 0 });
  expect([await traces(), await site.whoIs({ "x-api-key": "hush" })]).toEqual([[], 401]);
  expect((await site.admin("GET", `/tenants/north/history/card?at=${then}`)).json.state).toBe("unknown");
});

test("each credential's last day of use is kept with one write a day, even for a caller that isolates remember", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  await site.advance(DAY - (Date.now() % DAY) + HOUR);
  const apiKeys = ["old", "new", "idle"].map((label) => ({ digest: digestOf(keyOf(label)), label }));
  await site.admin("PUT", "/tenants/north", { apiKeys });
  const day = () => site.now.toISOString().slice(0, 10);
  const first = day();
  for (const name of ["old", "new", "acme", "stranger"]) await site.whoIs(withKey(name));
  await expect.poll(async () => (await query(site, "SELECT * FROM credential_use")).length).toBe(3);
  const writes = async () => (await query(site, "SELECT total_changes() AS n"))[0].n;
  const before = await writes();
  for (const isolate of [0, 1, 1]) await site.whoIs(withKey("new"), isolate);
  await site.admin("GET", "/tenants/north/use");
  expect(await writes()).toBe(before);
  await site.advance(DAY);
  await site.whoIs(withKey("new"), 1);
  expect((await adminCli(site, ["tenants", "show", "north"])).stdout).toMatch(
    new RegExp(`old, last used ${first}.*new, last used ${day()}.*idle, not used since`, "s"),
  );
  expect(site.logs.match(/"card.issued","agent":"default","tenant":"north"/g)).toHaveLength(4);
});

test("check --live groups tenants by what a deploy changes for them, and show --config gives one's card beforehand", async () => {
  const settings = tenantSettings({ tenants: {} });
  const site = await Site.start(settings);
  const put = Array.from({ length: 12 }, (_, i) => ({
    id: `t${i}`,
    tenant: i < 8 ? { profiles: ["pro"], card: { skills: [skill(`own-${i}`)] } } : {},
  }));
  await site.admin("POST", "/tenants", { put });
  const edited = (edit) => {
    const next = structuredClone(settings);
    edit(next);
    return { cwd: folder({ "cardseal.json": next }) };
  };
  const check = async (edit, ...flags) =>
    (await adminCli(site, ["check", "--live", "--json", ...flags], edited(edit))).json();
  expect(await check(() => {})).toMatchObject({ ok: true, groups: [] });
  const takeSkill = ({ profiles }) => Object.assign(profiles.pro, { card: {} });
  expect(await check(takeSkill)).toMatchObject({
    ok: false,
    groups: [
      {
        count: 8,
        tenants: ["t0", "t1", "t2", "t3", "t4"],
        changes: [{ breaking: true, message: 'Removed the skill "pro".' }],
      },
    ],
  });
  expect(
    await check((next) => takeSkill(next) && Object.assign(next.card, { version: "2.0.0" })),
  ).toMatchObject({ ok: true, groups: [{ count: 8 }, { count: 4 }] });
  expect(await check(({ profiles }) => Object.assign(profiles.writer, { scope: "other" }))).toMatchObject({
    ok: false,
    groups: [{ count: 12 }],
  });
  const addSkill = ({ profiles }) => profiles.pro.card.skills.push(skill("more", { examples: undefined }));
  expect([(await check(addSkill)).ok, (await check(addSkill, "--strict")).ok]).toEqual([true, false]);
  const needValue = ({ profiles }) =>
    Object.assign(profiles.pro.card, { description: "Quotes for {tenant.vars.company} alone." });
  expect(
    (await check(needValue)).findings.filter(({ rule }) => rule === "unfilled-placeholder"),
  ).toHaveLength(8);

  const show = async (...flags) =>
    (await adminCli(site, ["tenants", "show", "t0", ...flags], edited(addSkill))).stdout;
  expect([/"more"/.test(await show()), /"more"/.test(await show("--config", "cardseal.json"))]).toEqual([
    false,
    true,
  ]);
});

test("a tenant that a deploy has broken can still be suspended", async () => {
  const site = await Site.start();
  await site.admin("PUT", "/tenants/north", { profiles: ["pro"] });
  await site.deploy(tenantSettings({ profiles: {}, tenants: {} }));
  expect((await site.admin("PATCH", "/tenants/north", { disabled: true })).json).toEqual({
    profiles: ["pro"],
    disabled: true,
  });
});

test("check --live and history see a skill leave one plan although another plan has it too, and pass a renamed plan", async () => {
  const plan = (name, ...ids) => ({ claims: { plan: name }, card: { skills: ids.map((id) => skill(id)) } });
  const having = (profiles, tenants = { acme: storedTenant("acme") }) =>
    tenantSettings({ profiles, tenants });
  const max = plan("max", "bulk");
  const site = await Site.start(having({ pro: plan("pro", "bulk"), max }));
  await site.admin("PUT", "/tenants/north", {});
  const check = async (settings) =>
    (
      await adminCli(site, ["check", "--live", "--json"], { cwd: folder({ "cardseal.json": settings }) })
    ).json();
  expect(await check(having({ pro: plan("pro"), max }))).toMatchObject({ ok: false, groups: [{ count: 2 }] });
  expect(await check(having({ renamed: plan("pro", "bulk"), max }))).toMatchObject({ ok: true });
  expect((await check(having({ pro: plan("pro", "bulk"), max }, {}))).findings).toMatchObject([
    { rule: "tenant-leaves", level: "warning" },
  ]);
  await site.deploy(having({ pro: plan("pro"), max }));
  expect((await site.admin("GET", "/tenants/north/history")).json.history[0].changes).toEqual([
    'Removed the skill "bulk".',
  ]);
});

test("a revert of all leaves alone, and names, a tenant that is in the config now or no longer fits it", async () => {
  const site = await Site.start(tenantSettings({ tenants: {} }));
  await site.admin("POST", "/tenants", {
    put: [{ id: "fine" }, { id: "moved" }, { id: "unfit", tenant: { profiles: ["pro"] } }],
  });
  await site.admin("DELETE", "/tenants/moved");
  await site.advance(SECOND);
  const to = site.now.toISOString();
  await site.advance(SECOND);
  await site.admin("POST", "/tenants", { delete: ["fine", "unfit"] });
  await site.deploy(tenantSettings({ profiles: {}, tenants: { moved: {} } }));
  await site.admin("DELETE", "/tenants/moved?release=true");
  expect((await site.admin("POST", "/revert", { to, ids: ["fine", "unfit"] })).status).toBe(422);
  expect(await adminCli(site, ["tenants", "revert", "--to", to, "--yes"])).toMatchObject({
    code: 0,
    stdout: "1 brought back, 0 changed back, 0 removed\n",
    stderr: expect.stringMatching(
      /"moved" stays as it is. It is in the config.*"unfit" stays as it is.*no profile "pro"/s,
    ),
  });
  expect(await site.whoIs(withKey("moved"))).toBe("moved");
});

test("check --live still compares the public card with a Worker that does not tell its config", async () => {
  const settings = tenantSettings({ tenants: {} });
  const publicPort = await freePort();
  const site = await Site.start(settings, { publicPort });
  await listen(
    async (request, response) => {
      const path = request.url.replace("/_admin/config", "/_admin/unknown");
      const { status, text, headers } = await site.fetch(path, {
        headers: { authorization: request.headers.authorization ?? "" },
      });
      send(response, status, text, { "cache-control": headers["cache-control"] });
    },
    { port: publicPort },
  );
  const check = (more) =>
    adminCli(site, ["check", "--live"], {
      cwd: folder({ "cardseal.json": { ...settings, card: { ...settings.card, ...more } } }),
    });
  expect(await check({})).toMatchObject({ code: 0, stderr: expect.stringContaining("older cardseal") });
  expect(await check({ skills: [skill("other")] })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Removed the skill "public"'),
  });
});
