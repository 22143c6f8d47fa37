import { createHmac } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { Response as OutboundResponse } from "miniflare";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { OPERATIONS } from "../src/api/operations.ts";
import { DAY, SECOND } from "../src/base/time.ts";
import { skill, skillIds, tenantSettings, withTokens } from "./support/cards.ts";
import { adminCli, backUp, run } from "./support/cli.ts";
import { listen, send } from "./support/http.ts";
import { samplesOf } from "./support/manual.ts";
import { newSigner, nextRoot } from "./support/pinning.ts";
import { folder, installedFolder } from "./support/scratch.ts";
import { digestOf, Site, storedTenant } from "./support/site.ts";

const GITHUB = "https://token.actions.githubusercontent.com";
const { privateKey, publicKey } = await generateKeyPair("RS256");
const keys = [{ ...(await exportJWK(publicKey)), kid: "k" }];
const outboundService = ({ url }) =>
  OutboundResponse.json(url.endsWith("/keys") ? { keys } : { issuer: GITHUB, jwks_uri: `${GITHUB}/keys` });
const jwt = (claims, key = privateKey) =>
  new SignJWT({ iss: GITHUB, aud: "cardseal", sub: "someone", exp: Date.now() / 1000 + 600, ...claims })
    .setProtectedHeader({ alg: "RS256", kid: "k" })
    .sign(key);
const as = (token) => ({ headers: { authorization: `Bearer ${token}` } });
const tokenFor = async (site, role, more = {}) =>
  (await site.admin("POST", "/tokens", { name: role, role, ...more })).json.token;
const OVERLAY = { skills: [skill("own")] };

// Written out by hand, so that a slip in the table of operations does not pass.
const READ =
  "status audit history cardAt listKeys listTenants getTenant tenantCard tenantUse tenantAudit tenantHistory tenantCardAt listTokens deployed lookUp getTrust".split(
    " ",
  );
const CUSTOMERS = [
  ...READ,
  ..."applyTenants revertTenants putTenant patchTenant deleteTenant addApiKey revokeApiKey".split(" "),
];
const ALLOWED = { read: READ, customers: CUSTOMERS, admin: Object.keys(OPERATIONS) };

test.each(
  Object.keys(ALLOWED).flatMap((role) => [
    [role, "a named token"],
    [role, "a JWT"],
  ]),
)("the role %s, with %s, may call just its operations", async (role, kind) => {
  const admins = Object.keys(ALLOWED).map((each) => ({
    role: each,
    issuer: GITHUB,
    audience: "cardseal",
    claims: { groups: each },
  }));
  const site = await Site.start(tenantSettings({ admins }), { outboundService });
  const token = kind === "a JWT" ? await jwt({ groups: ["read", role] }) : await tokenFor(site, role);
  const { format, part } = (await site.admin("GET", "/backup")).json;
  const [passed, signer] = [[], await newSigner()];
  for (const [name, { method, path, body }] of Object.entries(OPERATIONS)) {
    await site.admin("PUT", "/tenants/t", { apiKeys: [{ digest: digestOf(name), label: "k" }] });
    await site.admin("POST", "/tokens", { name: "other", role: "read" });
    const { kid } = await site.keys("next");
    const at = new Date().toISOString();
    const bodies = {
      addApiKey: { digest: digestOf("new") },
      revokeApiKey: { key: "k" },
      restore: { format, part },
      addRoots: { roots: [await nextRoot(site, [signer])] },
      revertTenants: { to: at },
      createToken: { name: "new", role: "read" },
    };
    const query = { cardAt: `?at=${at}`, tenantCardAt: `?at=${at}`, rotate: "?force=true" }[name] ?? "";
    const target = path.replace(":id", "t").replace(":kid", kid).replace(":name", "other") + query;
    const latest = async () => (await site.admin("GET", "/audit?limit=1")).json.entries[0];
    const before = await latest();
    const { status } = await site.admin(method, target, body && (bodies[name] ?? {}), as(token));
    expect(status, name).toBeOneOf([200, 403]);
    if (status === 200) passed.push(name);
    if (status === 403 || READ.includes(name)) expect(await latest(), name).toEqual(before);
    else if (name === "patchTenant")
      expect((await latest()).actor).toBe(kind === "a JWT" ? "jwt:someone" : `name:${role}`);
  }
  expect(passed.sort()).toEqual(ALLOWED[role].toSorted());
  expect(site.logs + JSON.stringify((await site.admin("GET", "/audit?limit=1000")).json)).not.toContain(
    token,
  );
});

test("a customers token changes no overlay, by any route, and a read token makes only dry runs", async () => {
  const site = await Site.start();
  const [customers, read] = [as(await tokenFor(site, "customers")), as(await tokenFor(site, "read"))];
  await site.admin("PUT", "/tenants/had", { card: OVERLAY });
  await site.advance(SECOND);
  const to = site.now.toISOString();
  await site.advance(SECOND);
  await site.admin("PUT", "/tenants/had", {});
  await site.admin("PUT", "/tenants/has", { card: OVERLAY });
  const before = (await site.admin("GET", "/tenants")).json;
  for (const [method, path, body] of [
    ["PUT", "/tenants/new", { card: OVERLAY }],
    ["PUT", "/tenants/has", {}],
    ["PATCH", "/tenants/has", { card: { description: "Whatever the billing system likes." } }],
    ["PATCH", "/tenants/has", { card: null }],
    ["POST", "/tenants", { put: [{ id: "fine" }, { id: "new", tenant: { card: OVERLAY } }] }],
    ["POST", "/tenants", { patch: [{ id: "new", tenant: { card: OVERLAY } }] }],
    ["POST", "/revert", { to, ids: ["had"] }],
    ["DELETE", "/tenants/has?forget=true"],
  ])
    expect((await site.admin(method, path, body, customers)).json, `${method} ${path}`).toMatchObject({
      status: 403,
      detail: expect.stringContaining("role admin"),
    });
  for (const query of ["", "?dryRun=false", "?dryRun=true&dryRun=false"])
    expect((await site.admin("POST", `/tenants${query}`, { put: [{ id: "new" }] }, read)).status).toBe(403);
  expect(
    (await site.admin("POST", "/tenants?dryRun=true", { put: [{ id: "new" }] }, read)).json.created,
  ).toBe(1);
  expect((await site.admin("POST", "/restore?dryRun=true", { format: 2, part: "x" }, read)).status).toBe(403);
  expect((await site.admin("GET", "/tenants")).json).toEqual(before);
  expect((await site.admin("PATCH", "/tenants/has", { profiles: ["pro"] }, customers)).json).toEqual({
    card: OVERLAY,
    profiles: ["pro"],
  });
});

test("a token that has expired or is revoked says so, status warns first, and no restore revives it", async () => {
  const site = await Site.start();
  const inDays = (days) => new Date(Date.now() + days * DAY).toISOString();
  const create = (...words) => adminCli(site, ["tokens", "create", ...words]);
  expect(await create("x", "--role", "root")).toMatchObject({
    code: 1,
    all: expect.stringContaining("one of read, customers, admin"),
  });
  const [brief, gone, kept] = await Promise.all(
    [["brief", "--expires", "20d"], ["gone"], ["kept"]].map(async (words) =>
      (await create(...words, "--role", "read")).stdout.trim(),
    ),
  );
  expect((await create("kept", "--role", "admin")).all).toContain("already");
  await site.admin("PUT", "/tenants/t", {
    apiKeys: [
      { digest: digestOf("a"), expires: inDays(18) },
      { digest: digestOf("b"), expires: inDays(40) },
    ],
  });
  expect((await site.status()).warnings).toEqual([]);
  await site.advance(7 * DAY);
  expect(await adminCli(site, ["status"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /warning: The admin token "brief" expires.*\nwarning: The API key sha256:ca978112.* of "t" expires.*\n$/,
    ),
  });

  const early = await backUp(site);
  expect(await adminCli(site, ["tokens", "revoke", "gone", "--yes"])).toMatchObject({ code: 0 });
  await site.advance(14 * DAY);
  const codes = (at) =>
    Promise.all(
      [brief, gone, kept, `${kept}x`].map(
        async (token) => (await at.admin("GET", "/keys", undefined, as(token))).json.code,
      ),
    );
  expect(await codes(site)).toEqual(["token_expired", "token_revoked", undefined, "unauthorized"]);
  const other = await Site.start();
  for (const file of [await backUp(site), early])
    expect(await adminCli(other, ["restore", file])).toMatchObject({ code: 0 });
  await other.advance(21 * DAY);
  expect(await codes(other)).toEqual(["token_expired", "token_revoked", undefined, "unauthorized"]);
});

test("a named token opens no card, and is never shown to a provider", async () => {
  let asked = 0;
  const { url } = await listen((_, response) =>
    send(response, 200, { active: ++asked > 0, aud: "a", org: "acme" }),
  );
  const site = await Site.start(
    withTokens({
      type: "introspection",
      url,
      clientId: "w",
      clientSecretEnv: "S",
      audience: "a",
      tenantClaim: "org",
    }),
    { env: { S: "s" } },
  );
  expect([await site.whoIs(as(await tokenFor(site, "admin")).headers), asked]).toEqual([401, 0]);
});

test("health needs no token, gives no detail, and follows the store", async () => {
  const site = await Site.start();
  const health = async () => site.fetch("/_admin/health");
  expect(await health()).toMatchObject({ status: 200, text: "" });
  await site.control({ store: "fail" });
  await site.advance(30 * SECOND);
  expect(await health()).toMatchObject({ status: 503, text: "" });
});

const [adminsSample, workflow, webhook] = samplesOf("docs/operators.md").filter(
  ({ language }) => language !== "sh",
);

test("the manual's billing webhook onboards, upgrades and suspends, and keeps a customer's keys", async () => {
  const site = await Site.start(
    tenantSettings({ profiles: { free: { card: {} }, pro: { card: { skills: [skill("pro")] } } } }),
  );
  const file = join(folder(), "webhook.mjs");
  writeFileSync(file, webhook.code.replace("https://agent.example.com", site.url));
  const env = { WEBHOOK_SECRET: "w", CARDSEAL_TOKEN: await tokenFor(site, "customers") };
  const deliver = async (event, secret = "w") => {
    const body = JSON.stringify({ customer: "north", company: "North", plan: "free", paid: true, ...event });
    const headers = { "x-signature": createHmac("sha256", secret).update(body).digest("hex") };
    return (
      await (
        await import(file)
      ).default.fetch(new Request("https://hook.invalid", { method: "POST", body, headers }), env)
    ).status;
  };
  expect(webhook.code.split("\n").length).toBeLessThan(30);
  expect([await deliver({}, "forged"), await deliver({ plan: "gold" }), await deliver({})]).toEqual([
    401, 422, 200,
  ]);
  await site.admin("POST", "/tenants/north/keys", { digest: storedTenant("north").apiKeys[0] });
  await deliver({ plan: "pro", paid: false });
  expect((await site.extended("north")).status).toBe(403);
  await deliver({ plan: "pro" });
  expect(skillIds((await site.extended("north")).json)).toEqual(["public", "pro"]);
});

test("the manual's workflow annotates a pull request with GitHub's JWT alone, and another repository's opens nothing", async () => {
  const settings = tenantSettings({
    ...parse(adminsSample.code),
    tenants: { acme: storedTenant("acme", { profiles: ["pro"] }) },
  });
  const site = await Site.start(settings, { outboundService });
  const stranger = (await generateKeyPair("RS256")).privateKey;
  for (const token of [
    await jwt({ repository: "other/agents" }),
    await jwt({ repository: "example/agents" }, stranger),
    await jwt({ repository: "example/agents", aud: "x" }),
  ])
    expect((await site.admin("GET", "/status", undefined, as(token))).json.code).toBe("jwt_refused");
  const { url } = await listen(async (request, response) =>
    send(response, 200, {
      value: await jwt({
        repository: "example/agents",
        aud: new URL(request.url, url).searchParams.get("audience"),
      }),
    }),
  );
  settings.profiles.pro.card = {};
  const cwd = installedFolder({ "cardseal.json": settings });
  const script = parse(workflow.code)
    .jobs.check.steps.at(-1)
    .run.replace("--live", `--live --url ${site.url}`);
  const env = {
    GITHUB_ACTIONS: "true",
    RUNNER_TEMP: cwd,
    ACTIONS_ID_TOKEN_REQUEST_URL: `${url}/?v=1`,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: "t",
  };
  expect(workflow.code).not.toContain("secrets.");
  expect(await run("bash", ["-e", "-c", script], { cwd, env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /::error file=cardseal.json.*title=breaking-change::For 1 tenant \("acme"\): Removed the skill "pro"/,
    ),
  });
});

test("a deletion does not let a customers token shed an overlay, or a late patch bring the tenant back", async () => {
  const site = await Site.start();
  const customers = as(await tokenFor(site, "customers"));
  await site.admin("PUT", "/tenants/has", { card: OVERLAY });
  await site.admin("PUT", "/tenants/plain", {});
  await site.advance(SECOND);
  const to = site.now.toISOString();
  await site.advance(SECOND);
  await site.admin("POST", "/tenants", { delete: ["has", "plain"] }, customers);
  expect((await site.admin("PUT", "/tenants/has", {}, customers)).status).toBe(403);
  expect((await site.admin("POST", "/tenants", { patch: [{ id: "plain" }] }, customers)).json.code).toBe(
    "tenant_deleted",
  );
  expect((await site.admin("POST", "/revert", { to }, customers)).json.created).toBe(2);
});
