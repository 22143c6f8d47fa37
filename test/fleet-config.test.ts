import { describe, expect, test } from "vitest";
import { compileConfig } from "../src/config/compile.ts";
import {
  agentCard,
  apiKeyScheme,
  card,
  endpoint,
  fleetSettings,
  ORIGIN,
  SUPPORT,
  skill,
  withParams,
} from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { folder } from "./support/scratch.ts";

const fleet = (agents, more = {}) => fleetSettings({ agents, tenants: {}, ...more });
const at = (name, url, more) => ({ [name]: { url, card: agentCard(name, url), ...more } });
const named = (name, more) => ({ [name]: { card: agentCard(name), ...more } });
const withInterface = (url) => ({ supportedInterfaces: [{ ...endpoint(), url }] });
const many = (count, more) =>
  Object.assign({}, ...Array.from({ length: count }, (_, i) => named(`a${i}`, more?.(`a${i}`))));
const ORIGIN_A = "https://origin.other.dev";
const STAGING = "https://agent.staging.cardseal.dev";
const staging = (more = {}) => ({
  environments: {
    staging: { url: STAGING, agents: { support: { url: "https://support.staging.cardseal.dev" } }, ...more },
  },
});
const faultsOf = async (settings, options) =>
  (await compileConfig(structuredClone(settings), options)).findings
    .filter(({ level }) => level !== "note")
    .map(({ rule, path }) => `${rule} ${path.join(".")}`);

test.each([
  ["two agents at one URL", fleet(at("twin", `${ORIGIN}/Billing/`)), "path-clash agents.twin.url"],
  [
    "an agent at the top-level agent's URL",
    fleet(at("twin", ORIGIN), { card: card() }),
    "path-clash agents.twin.url",
  ],
  ["an agent on the admin API", fleet(at("x", `${ORIGIN}/_admin/x`)), "path-clash agents.x.url"],
  ["an agent on the catalog", fleet(at("x", `${ORIGIN}/.well-known`)), "path-clash agents.x.url"],
  ["an agent on another's interface", fleet(named("a2a"), { card: card() }), "path-clash agents.a2a.url"],
  [
    "an agent below another's interface",
    fleet(at("x", `${ORIGIN}/billing/a2a/x`)),
    "path-clash agents.x.url",
  ],
  [
    "an agent on another's extended card",
    fleet(at("x", `${ORIGIN}/billing/extendedAgentCard`)),
    "path-clash agents.x.url",
  ],
  [
    "an agent on another's tasks",
    fleet(named("tasks"), { card: card({ supportedInterfaces: [endpoint("HTTP+JSON", "1.0", "")] }) }),
    "path-clash agents.tasks.url",
  ],
  [
    "an interface under another agent",
    fleet(named("x", { card: agentCard("x", `${ORIGIN}/billing/v2`) })),
    "path-clash agents.x.card.supportedInterfaces.0.url",
  ],
  [
    "an interface that two agents have",
    fleet({ x: { card: card() }, y: { card: card() } }),
    "path-clash agents.y.card.supportedInterfaces.0.url",
  ],
  [
    "a tenant's own path over an agent",
    fleet(
      {},
      {
        card: card({ securitySchemes: { key: apiKeyScheme() } }),
        profiles: { pro: { card: withInterface(`${ORIGIN}/{tenant.id}/a2a`) } },
      },
    ),
    "path-clash agents.billing.url",
  ],
  [
    "an agent on another's tenant segment",
    fleet(
      {},
      { card: card({ supportedInterfaces: [{ ...endpoint("HTTP+JSON", "1.0", ""), tenant: "billing" }] }) },
    ),
    "path-clash agents.billing.url",
  ],
  [
    "an interface that has no place at the origin",
    fleet(named("x", { card: agentCard("x", `${ORIGIN}/api`), upstream: { origin: ORIGIN_A, path: "/" } })),
    "path-clash agents.x.card.supportedInterfaces.0.url",
  ],
  [
    "an overlay that can never apply",
    fleet({}, { card: card(), tenants: { a: { disabled: true, card: {}, agents: {} } } }),
    "unused-overlay tenants.a.card",
  ],
  ["a name that is no path", fleet(named("Bad Name")), "wrong-type agents.Bad Name"],
  ["the top-level agent's name", fleet(named("default")), "wrong-type agents.default"],
  ["201 agents", fleet(many(198)), "limit agents"],
  [
    "cards past 8 MiB",
    fleet(
      many(20, (name) => ({
        card: agentCard(name, undefined, { description: "A long tale. ".repeat(35_000) }),
      })),
    ),
    "site-size agents",
  ],
  [
    "a tenant's unknown agent",
    fleet({}, { tenants: { a: { disabled: true, agents: { biling: {} } } } }),
    "unknown-agent tenants.a.agents.biling",
  ],
  [
    "a tenant's card with no top-level agent",
    fleet({}, { tenants: { a: { disabled: true, card: {} } } }),
    "unknown-agent tenants.a.card",
  ],
  [
    "a profile's card with no top-level agent",
    fleet({}, { profiles: { pro: { card: {} } } }),
    "unknown-agent profiles.pro.card",
  ],
  ["an upstream with no top-level agent", fleet({}, { upstream: ORIGIN_A }), "unknown-agent upstream"],
  [
    "an agent's unknown profile",
    fleet({}, { profiles: { gold: {} } }),
    "unknown-profile agents.billing.profiles.pro",
  ],
  ["a slip in the overlay", fleet({}, { overlay: { provder: {} } }), "unknown-key overlay.provder"],
  [
    "a placeholder in the overlay",
    fleet({}, { overlay: { description: "For {tenant.id}." } }),
    "unfilled-placeholder overlay",
  ],
  [
    "a private agent that nobody can open",
    fleet({}, { auth: {}, profiles: {} }),
    "unreachable-tenant agents.payroll.private",
  ],
  [
    "a private agent's keys where no verifier trusts them",
    fleet({}, { paths: { jwks: "/keys.json" } }),
    "private-keys-path paths.jwks",
  ],
  [
    "a way round a private agent",
    fleet({
      ...named("x", { upstream: { origin: ORIGIN_A, path: "/" } }),
      ...named("y", { private: true, upstream: { origin: ORIGIN_A, path: "/inner" } }),
    }),
    "upstream-overlap agents.y.upstream",
  ],
])("the build stops at %s", async (_, settings, expected) => {
  expect(await faultsOf(settings)).toContain(expected);
});

test.each([
  ["the plain fleet", fleet()],
  ["200 agents", fleet(many(197))],
  ["a top-level agent whose interface is its URL", fleet({}, { card: card(withInterface(`${ORIGIN}/`)) })],
  ["an agent below another", fleet(at("eu", `${ORIGIN}/billing/eu`))],
  [
    "one origin with paths unchanged",
    fleet(named("y", { private: true, upstream: ORIGIN_A }), { card: card(), upstream: ORIGIN_A }),
  ],
  [
    "a card that only the overlay completes",
    fleet(
      {
        x: {
          card: { ...agentCard("x"), version: undefined, securityRequirements: [{ schemes: { key: {} } }] },
        },
      },
      { overlay: { ...fleet().overlay, version: "2.0.0" } },
    ),
  ],
])("%s builds with no warning, also under dev", async (_, settings) => {
  const clean = JSON.parse(JSON.stringify(settings));
  expect(await faultsOf(clean)).toEqual([]);
  expect(await faultsOf(clean, { local: { origin: "http://127.0.0.1:1" } })).toEqual([]);
});

describe("an environment", () => {
  const env = { env: "staging" };
  const docs = (url) => named("x", { card: agentCard("x", undefined, { documentationUrl: url }) });

  test("moves each card's URLs with its agent, once, and leaves the others", async () => {
    const settings = fleet(docs("https://docs.other.dev/x"), {
      card: card(),
      ...staging({ url: `${ORIGIN}/staging` }),
    });
    settings.environments.staging.card = { iconUrl: `${ORIGIN}/staging/icon.png` };
    const { agents } = (await compileConfig(settings, env)).config;
    expect(agents.map(({ card }) => card.supportedInterfaces[0].url)).toEqual([
      `${ORIGIN}/staging/a2a`,
      `${ORIGIN}/staging/billing/a2a`,
      "https://support.staging.cardseal.dev/a2a",
      `${ORIGIN}/staging/payroll/a2a`,
      `${ORIGIN}/staging/x/a2a`,
    ]);
    expect(agents[0].card.iconUrl).toBe(`${ORIGIN}/staging/icon.png`);
    expect(agents[4].card.documentationUrl).toBe("https://docs.other.dev/x");
  });

  test.each([
    [fleet({}, staging({ agents: {} })), "other-environment agents.support.url"],
    [fleet(docs(`${SUPPORT}/docs`), staging()), "other-environment agents.x.card.documentationUrl"],
    [
      fleet(
        named("x", {
          card: { ...withParams({ hook: `${ORIGIN}/x/hook` }), ...withInterface(`${ORIGIN}/x/a2a`) },
        }),
        staging(),
      ),
      "other-environment agents.x.card.capabilities.extensions.0.params.hook",
    ],
    [
      fleet(
        named("x", {
          profiles: { pro: { card: withInterface("https://{tenant.id}.agent.cardseal.dev/x/a2a") } },
        }),
        staging(),
      ),
      "other-environment agents.x.profiles.pro.card.supportedInterfaces.0.url",
    ],
    [
      fleet(
        named("x", { profiles: { pro: { card: withInterface("https://{tenant.id}.x.cardseal.dev/a2a") } } }),
        staging(),
      ),
      "other-environment agents.x.profiles.pro.card.supportedInterfaces.0.url",
    ],
    [
      fleet(named("x", { card: agentCard("x", `${ORIGIN}/api`) }), staging({ url: `${ORIGIN}/staging` })),
      "other-environment agents.x.card.supportedInterfaces.0.url",
    ],
    [fleet(named("x", { upstream: ORIGIN_A }), staging()), "shared-upstream agents.x.upstream"],
    [fleet({}, staging({ cache: { maxAge: "soon" } })), "wrong-type environments.staging.cache.maxAge"],
  ])("may not lean on another (%#)", async (settings, expected) => {
    expect(await faultsOf(settings, env)).toEqual([expected]);
    expect(await faultsOf(settings)).toEqual([]);
  });

  test("may not be pointed at from production", async () => {
    expect(await faultsOf(fleet(docs(`${STAGING}/docs`), staging()))).toEqual([
      "other-environment agents.x.card.documentationUrl",
    ]);
  });

  test("that names another card file replaces the card, and each fault is at its own line", async () => {
    const cwd = folder({
      "cardseal.yaml": `url: ${ORIGIN}\nagents:\n  a: { card: a.json }\n  b: { card: b.json }\nenvironments:\n  staging:\n    url: ${STAGING}\n    agents:\n      a: { card: a2.json }\n      b: { card: { version: [] } }\n`,
      "a.json": agentCard("a", undefined, { documentationUrl: "nowhere" }),
      "a2.json": agentCard("a", undefined, { skills: [skill("x"), skill("x")] }),
      "b.json": agentCard("b"),
    });
    const { findings } = (await cli(["check", "--env", "staging", "--json"], { cwd })).json();
    expect(findings.filter(({ level }) => level === "error")).toMatchObject([
      { file: "cardseal.yaml", line: 10, rule: "wrong-type" },
      { file: "a2.json", rule: "duplicate-entry" },
    ]);
  });
});
