import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Report } from "../src/base/findings.ts";
import { compileConfig } from "../src/config/compile.ts";
import { filled, valuesOf } from "../src/tenants/template.ts";
import { endpoint, ORIGIN, skill, skillIds, tenantSettings, withTokens } from "./support/cards.ts";
import { runs } from "./support/effort.ts";
import { startProvider } from "./support/provider.ts";
import { Site, storedTenant, withKey } from "./support/site.ts";

function fill(overlay, value) {
  const report = new Report();
  const result = filled(overlay, valuesOf("id", { vars: { x: value, other: "SECOND" } }), [], report);
  return report.findings.length > 0 ? undefined : result;
}

test("a value stays text, is filled in once, and in a URL fills one label or one segment", () => {
  const pieces = fc.constantFrom(
    "a",
    "B",
    "-",
    ".",
    "..",
    "/",
    "\\",
    "@",
    ":",
    "?",
    "#",
    "%2f",
    "%2e",
    " ",
    "。",
    "$&",
    "{tenant.vars.other}",
    "evil.com",
  );
  let fitting = 0;
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 3 }), (parts) => {
      const value = parts.join("");
      expect(fill({ description: "For {tenant.vars.x}!" }, value)).toEqual({ description: `For ${value}!` });
      for (const [key, before] of [
        ["tokenUrl", ""],
        ["description", "See "],
      ]) {
        const [host, path] = [
          "https://{tenant.vars.x}.example.com/a",
          "https://example.com/t/{tenant.vars.x}/a",
        ].map((template) => {
          const text = fill({ [key]: before + template }, value)?.[key];
          return text && new URL(text.slice(before.length));
        });
        if (host) expect(host.href).toMatch(/^https:\/\/[a-z-]+\.example\.com\/a$/);
        if (path)
          expect([
            path.origin,
            path.pathname.split("/").map(decodeURIComponent),
            path.search + path.hash,
          ]).toEqual(["https://example.com", ["", "t", value, "a"], ""]);
        fitting += Boolean(host) + Boolean(path);
      }
    }),
    runs(1000, 1000),
  );
  expect(fitting).toBeGreaterThan(500);
});

test.each([
  "{tenant.vars.x}",
  "https://{tenant.vars.x}/a",
  "https://{tenant.vars.x}.com/a",
  "https://example.{tenant.vars.x}/a",
  "https://agent.example.com{tenant.vars.x}",
  "https://{tenant.vars.x}.agent.example.co{tenant.vars.x}/",
  "https://agent.example.com:{tenant.vars.x}/",
  "{tenant.vars.x}://agent.example.com/",
  "https://example.com/{tenant.name}",
])("no value may fill %s", (url) => {
  expect(fill({ url }, "a")).toBeUndefined();
});

const PROFILES = {
  dedicated: {
    card: {
      description: "Quotes at {tenant.vars.company}'s own rates.",
      supportedInterfaces: [
        endpoint("JSONRPC", "1.0", "/t/{tenant.id}/a2a"),
        endpoint("HTTP+JSON", "1.0", "/t/{tenant.id}/rest"),
      ],
    },
  },
};

test("each tenant gets its own values, and its card at its own paths", async () => {
  const site = await Site.start(tenantSettings({ profiles: PROFILES, tenants: {} }));
  for (const id of ["bigco", "büro 1"]) {
    await site.admin(
      "PUT",
      `/tenants/${id}`,
      storedTenant(id, { profiles: ["dedicated"], vars: { company: `<${id}>` } }),
    );
    const { description, supportedInterfaces } = (await site.extended(id)).json;
    const [rpc, rest] = supportedInterfaces.map(({ url }) => url.replace(site.url, ""));
    expect([description, rpc]).toEqual([
      `Quotes at <${id}>'s own rates.`,
      `/t/${encodeURIComponent(id)}/a2a`,
    ]);
    expect((await site.rpc({}, withKey(id), rpc)).json.result.description).toBe(description);
    expect((await site.fetch(`${rest}/extendedAgentCard`, { headers: withKey(id) })).json.description).toBe(
      description,
    );
  }
  expect((await site.rpc({}, withKey("bigco"), "/t/a/b/c/a2a")).status).toBe(404);
});

test("a missing value, a path that the Worker would not answer, and a patch that breaks a tenant are refused, and change nothing", async () => {
  const site = await Site.start(tenantSettings({ profiles: PROFILES, tenants: {} }));
  const tenant = { profiles: ["dedicated"], vars: { company: "Big" } };
  await site.admin("PUT", "/tenants/bigco", tenant);
  const own = (path) => ({ card: { supportedInterfaces: [endpoint("JSONRPC", "1.0", path)] } });
  for (const [patch, rule] of [
    [{ vars: { company: null } }, "unfilled-placeholder"],
    [{ vars: { company: 7 } }, "wrong-type"],
    [{ vars: { company: "a\nb" } }, "wrong-type"],
    [{ profiles: ["gold"] }, "unknown-profile"],
    [{ profile: ["dedicated"] }, "unknown-key"],
    [own("/own/bigco/a2a"), "unanswered-interface"],
  ])
    expect((await site.admin("PATCH", "/tenants/bigco", patch)).json).toMatchObject({
      status: 422,
      findings: [{ rule }],
    });
  expect((await site.admin("GET", "/tenants/bigco")).json).toEqual(tenant);
  expect((await site.admin("PATCH", "/tenants/nobody", {})).status).toBe(404);
  expect((await site.admin("PATCH", "/tenants/bigco", own("/t/big/a2a"))).status).toBe(200);

  const { findings } = await compileConfig(
    tenantSettings({ profiles: PROFILES, tenants: { a: storedTenant("a", { profiles: ["dedicated"] }) } }),
  );
  expect(findings).toMatchObject([{ message: 'For the tenant "a", "{tenant.vars.company}" has no value.' }]);
  expect(PROFILES.dedicated.card.supportedInterfaces[0].url).toContain(ORIGIN);
});

test("a token's claims choose a profile, and two tokens of one tenant get their own cards", async () => {
  const provider = await startProvider();
  onTestFinished(provider.stop);
  const profiles = {
    pro: { claims: { plan: ["pro", "max"] }, card: { skills: [skill("pro")] } },
    both: { scope: "write", claims: { "org_info.tier": 1 }, card: { skills: [skill("both")] } },
  };
  const site = await Site.start(
    withTokens(provider.auth, { profiles, tenants: { acme: { scopes: ["write"] } } }),
  );
  const skills = async (claims) =>
    skillIds((await site.fetch("/extendedAgentCard", { headers: await provider.bearer(claims) })).json).slice(
      1,
    );
  expect([
    await skills({ plan: "max" }),
    await skills({ plan: "free" }),
    await skills({ plan: ["x", "pro"] }),
  ]).toEqual([["pro"], [], ["pro"]]);
  const tier = { org_info: { tier: 1 } };
  expect([
    await skills(tier),
    await skills({ scope: "write" }),
    await skills({ ...tier, scope: "write" }),
  ]).toEqual([[], [], ["both"]]);
  expect(skillIds((await site.extended("acme")).json)).toEqual(["public"]);
});

test.each([
  ["{tenant.vars.x}.example.com:443", "other.test/"],
  ["{tenant.vars.x}/hook", "other"],
  ["/t/{tenant.vars.x}/a", "../../b"],
  ["https://example.com/t/{tenant.vars.x}/a", "..;"],
])("in params, %s is an address too, and does not take %s", (address, value) => {
  expect(fill({ params: { endpoints: [address] } }, value)).toBeUndefined();
});
