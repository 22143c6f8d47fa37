import { Validator } from "@cfworker/json-schema";
import { describe, expect, test } from "vitest";
import { loadProject } from "../src/cli/files/project.ts";
import { parseSource } from "../src/cli/files/read.ts";
import { configJsonSchema } from "../src/config/json-schema.ts";
import { RULES } from "../src/config/rules/table.ts";
import {
  apiKeyScheme,
  card,
  endpoint,
  httpScheme,
  ORIGIN,
  oauthScheme,
  oldCard,
  skill,
  tenantSettings,
  withExtensions,
  withParams,
} from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { folder } from "./support/scratch.ts";
import { storedTenant } from "./support/site.ts";

async function findingsOf(config, options = {}) {
  const text = typeof config === "string" ? config : JSON.stringify(config, null, 1);
  return (await loadProject(await parseSource("cardseal.json", Buffer.from(text)), options)).findings;
}

const of = (source, more = {}) => ({ url: ORIGIN, card: source, ...more });
const having = (more) => of(card(more));
const at = (url, binding = "JSONRPC") => having({ supportedInterfaces: [{ ...endpoint(binding), url }] });
const needing = (schemes) =>
  having({ securitySchemes: { oauth: oauthScheme() }, securityRequirements: [{ schemes }] });
const described = (description) => having({ skills: [skill("a", { description }), skill("b")] });
const serving = (tenants, more = {}) => tenantSettings({ tenants, ...more });
const overlaid = (overlay) => serving({ acme: storedTenant("acme", { card: overlay }) });
const jwt = { type: "jwt", issuer: "https://login.cardseal.dev/", audience: "a", tenantClaim: "org" };
const introspection = (url) => ({
  type: "introspection",
  url,
  clientId: "c",
  clientSecretEnv: "IDP",
  audience: "a",
  tenantClaim: "org",
});
const byToken = (auth, more = {}) =>
  tenantSettings({
    card: { securitySchemes: { a: oauthScheme(), b: httpScheme() } },
    auth,
    tenants: {},
    ...more,
  });
const X = "urn:x:v1";
const extension = (entries, terms) => of(withExtensions(...entries), { extensions: { [X]: terms } });
const regions = {
  paramsSchema: {
    type: "object",
    properties: { regions: { items: { enum: ["eu"] } } },
    required: ["regions"],
  },
};
const githubToken = ["ghp", "Zx81kQ0aB7cD2eF3gH4iJ5kL6mN7oP8qR9sT"].join("_");

/** For each rule, configs that trip it, and then near misses that do not. */
const CASES = {
  syntax: [['{"url": 1,}'], [of(card())]],
  unsignable: [
    ['{"url": 1, "url": 2}', of(withParams({ n: 2 ** 53 + 2 }))],
    [of(withParams({ n: 2 ** 53 - 1, big: 1e21 }))],
  ],
  limit: [
    [
      having({ description: "é".repeat(270_000) }),
      having({
        skills: Array.from({ length: 600 }, (_, i) =>
          skill(`${i}`, { id: String(i).padEnd(400, "x"), tags: [] }),
        ),
      }),
    ],
    [having({ description: "e".repeat(520_000) })],
  ],
  "missing-field": [
    [having({ version: " " }), { url: ORIGIN }, overlaid({ name: null })],
    [having({ provider: null })],
  ],
  "wrong-type": [
    [
      having({ skills: [skill("a", { tags: "x" })] }),
      of(card(), { cache: { maxAge: 300 } }),
      of(card(), { lint: { ignore: ["syntax"] } }),
    ],
    [of(card(), { cache: null })],
  ],
  "conflicting-spellings": [
    [having({ default_input_modes: ["a/b"] })],
    [having({ default_input_modes: ["text/plain"] })],
  ],
  "unreadable-security": [[having({ securitySchemas: {} })], [having({ "x-security-contact": "a" })]],
  "unknown-field": [[having({ author: "a" })], [having({ icon_url: ORIGIN })]],
  "assumed-value": [[of(oldCard({ protocolVersion: null }))], [of(oldCard())]],
  "duplicate-entry": [
    [
      having({ skills: [skill("a"), skill("a")] }),
      of(withExtensions({ uri: X }, { uri: X })),
      overlaid({ skills: [skill("a"), skill("a")] }),
    ],
    [overlaid({ skills: [skill("public")] })],
  ],
  "url-not-absolute": [
    [
      at("/a2a"),
      at("htps://agent.cardseal.dev"),
      at("agent.cardseal.dev:443"),
      having({ iconUrl: "javascript://x/%0Aalert(1)" }),
    ],
    [at("agent.cardseal.dev:443", "GRPC")],
  ],
  "insecure-url": [
    [at("http://agent.cardseal.dev"), of(card(), { upstream: "http://origin.cardseal.dev" })],
    [having({ documentationUrl: "http://docs.cardseal.dev" })],
  ],
  "private-host": [
    [
      "http://0.0.0.0:8000/",
      "https://localhost",
      "https://0x7f.1",
      "https://[fd00::1]",
      "https://172.16.0.1",
      "https://agent.internal",
      "https://agent",
    ]
      .map((url) => at(url))
      .concat(at("10.0.0.1:443", "GRPC")),
    [at("https://172.32.0.1"), at("https://internal.cardseal.dev"), at("https://10.cardseal.dev")],
  ],
  "credentials-in-url": [
    [
      at("https://u:p@agent.cardseal.dev"),
      at(`${ORIGIN}?api_key=1`),
      at("u:p@agent.cardseal.dev:443", "GRPC"),
    ],
    [at(`${ORIGIN}/@me?keyword=1`)],
  ],
  "endpoint-is-card": [[at(`${ORIGIN}/.well-known/agent-card.json`)], [at(`${ORIGIN}/agent`)]],
  "api-key-location": [
    [
      having({ securitySchemes: { k: apiKeyScheme("body") } }),
      having({ securitySchemes: { k: apiKeyScheme("header", "X Key") } }),
    ],
    [having({ securitySchemes: { k: apiKeyScheme("cookie") } })],
  ],
  "undeclared-scheme": [[needing({ constructor: {} })], [needing({ oauth: {} })]],
  "undeclared-scope": [[needing({ oauth: { list: ["admin"] } })], [needing({ oauth: { list: ["read"] } })]],
  "extended-card-without-scheme": [
    [having({ capabilities: { extendedAgentCard: true } })],
    [having({ capabilities: { extendedAgentCard: false } })],
  ],
  "extension-uri-not-absolute": [[of(withExtensions({ uri: "ext/v1" }))], [of(withExtensions({ uri: X }))]],
  secret: [
    [
      of(withParams({ deep: [githubToken] })),
      of(withParams({ clientSecret: "k3jf8s7dh2kd9x" })),
      overlaid({ description: `Use ${["npm", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"].join("_")} here` }),
    ],
    [
      of(
        withParams({
          clientSecret: "<your secret>",
          token: "0x36f0a00000000000000000000000000000000000",
          how: "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE_1",
        }),
      ),
    ],
  ],
  "suspicious-host": [
    [at("https://api-staging.cardseal.dev"), at("https://admin.cardseal.dev"), at("https://example.com")],
    [at("https://developer.cardseal.dev"), at("https://myexample.com")],
  ],
  "skill-without-examples": [[having({ skills: [skill("a", { examples: [] })] })], [of(card())]],
  "vague-description": [
    [described("Does stuff"), described("検索する")],
    [described("見積の総額を比べる"), described("比较报价的总额")],
  ],
  "long-description": [
    [described("word ".repeat(1200)), described("見".repeat(900))],
    [described("word ".repeat(390)), described("見".repeat(700))],
  ],
  "catch-all-skill": [
    [having({ skills: [skill("a", { description: "Can do anything that you ask." })] })],
    [described("Can do anything that you ask.")],
  ],
  "mode-not-media-type": [
    [having({ defaultOutputModes: ["json"] })],
    [having({ defaultOutputModes: ["image/*", "text/html; charset=utf-8"] })],
  ],
  "version-not-semver": [[having({ version: "1.10" })], [having({ version: "1.10.0-rc.1" })]],
  "unknown-protocol-version": [
    [of(oldCard({ protocolVersion: "2.4.1" }))],
    [of(oldCard({ protocolVersion: "0.2.5" }))],
  ],
  "api-key-in-query": [
    [having({ securitySchemes: { k: apiKeyScheme("query") } })],
    [having({ securitySchemes: { k: apiKeyScheme() } })],
  ],
  "unseen-by-sdk-verifiers": [
    [needing({ oauth: {} }), of(withParams({ a: [""] }))],
    [needing({ oauth: { list: ["read"] } }), of(withParams({ a: 0, b: false }))],
  ],
  "extension-without-version": [
    [of(withExtensions({ uri: "https://v2.cardseal.dev/ext" }))],
    [of(withExtensions({ uri: `${ORIGIN}/ext?v=2026-01-11` }))],
  ],
  "extension-params": [
    [
      extension([{ uri: X, params: { regions: ["us"] } }], regions),
      extension([{ uri: X }], regions),
      extension([{ uri: X }], { paramsSchema: { $ref: "other.json" } }),
    ],
    [extension([{ uri: X, params: { regions: ["eu"] } }], regions)],
  ],
  "data-only-extension-required": [
    [extension([{ uri: X, required: true }], { dataOnly: true })],
    [extension([{ uri: X, required: true }], {})],
  ],
  "extension-dependency": [
    [extension([{ uri: X }, { uri: "urn:y:v2" }], { requires: ["urn:y:v1"] })],
    [extension([{ uri: X }, { uri: "urn:y:v1" }], { requires: ["urn:y:v1"] })],
  ],
  "unknown-key": [[of(card(), { tenant: {} }), overlaid({ skils: [] })], [of(card(), { "x-anchors": {} })]],
  "signature-lifetime": [
    [of(card(), { keys: { signatureLifetime: "11m" } })],
    [of(card(), { keys: { signatureLifetime: "12m" } })],
  ],
  "path-clash": [
    [of(card(), { paths: { admin: "/a2a" } }), of(card(), { paths: { admin: "/.well-known" } })],
    [of(card(), { paths: { admin: "/a2" } })],
  ],
  "upstream-loop": [[of(card(), { upstream: `${ORIGIN}/` })], [of(card(), { upstream: "route" })]],
  "url-with-path": [[of(card(), { url: `${ORIGIN}/a` })], [of(card(), { url: `${ORIGIN}/` })]],
  "auth-scheme": [
    [byToken({ c: jwt }), byToken({ a: { type: "apiKey" } })],
    [byToken({ b: { type: "apiKey" } })],
  ],
  "ambiguous-provider": [
    [
      byToken({ a: jwt, b: jwt }, { unlistedTenants: {} }),
      byToken({ a: introspection(ORIGIN), b: { type: "apiKey" } }),
      byToken({ a: introspection(`${ORIGIN}/1`), b: introspection(`${ORIGIN}/2`) }),
    ],
    [byToken({ a: jwt }, { unlistedTenants: {} })],
  ],
  "open-issuer": [
    [byToken({ a: { ...jwt, issuer: `${ORIGIN}/{tenantid}` } })],
    [byToken({ a: { ...jwt, issuer: `${ORIGIN}/{tenantid}`, tenantClaim: "tid" } })],
  ],
  "unsatisfiable-requirement": [
    [
      tenantSettings({
        card: {
          securitySchemes: { key: apiKeyScheme(), b: httpScheme() },
          securityRequirements: [{ schemes: { key: {}, b: {} } }],
        },
      }),
    ],
    [
      tenantSettings({
        card: {
          securitySchemes: { key: apiKeyScheme(), b: httpScheme() },
          securityRequirements: [{ schemes: { key: {} } }],
        },
      }),
    ],
  ],
  "unreachable-tenant": [
    [
      serving({ acme: {} }),
      serving({}, { card: { capabilities: {} } }),
      byToken({ a: jwt, b: jwt }, { tenants: { acme: {} } }),
    ],
    [serving({ acme: { disabled: true } }), byToken({ a: jwt }, { tenants: { acme: null } })],
  ],
  "extended-card-not-configured": [[of(tenantSettings().card)], [serving({})]],
  "extension-only-in-overlay": [
    [overlaid({ capabilities: { extensions: [{ uri: X }] } })],
    [
      serving(
        { a: storedTenant("a", { card: { capabilities: { extensions: [{ uri: X }] } } }) },
        { card: { capabilities: { extendedAgentCard: true, extensions: [{ uri: X }] } } },
      ),
    ],
  ],
  "interface-elsewhere": [
    [serving({}, { url: "https://cards.cardseal.dev" })],
    [serving({}), of(card(), { url: "https://cards.cardseal.dev" })],
  ],
  "unfilled-placeholder": [
    [overlaid({ description: "Quotes for {tenant.vars.x}." })],
    [overlaid({ description: "Quotes freight for {tenant.id}." })],
  ],
  "older-clients": [[having({ url: `${ORIGIN}/a2a` })], [of(oldCard())]],
  unfetchable: [[of(card(), { upstream: "https://203.0.114.7" })], [of(card(), { upstream: "route" })]],
  "same-zone": [[byToken({ a: jwt })], [byToken({ a: { ...jwt, issuer: "https://login.other.dev" } })]],
  "scope-mismatch": [
    [byToken({ a: { ...jwt, scopes: { wirte: "w" } } })],
    [byToken({ a: { ...jwt, scopes: { write: "w" } } })],
  ],
  "removes-nothing": [
    [overlaid({ skills: [{ id: "pubic", remove: true }] })],
    [overlaid({ skills: [{ id: "write", remove: true }] })],
  ],
  "unknown-profile": [
    [
      serving({ a: { profiles: ["toString"] } }),
      byToken({ a: jwt }, { unlistedTenants: { profiles: ["gold"] } }),
    ],
    [serving({ a: { profiles: ["pro"] } })],
  ],
  "unknown-subject-scheme": [
    [serving({ a: { subjects: { key: ["1"] } } })],
    [byToken({ a: jwt }, { tenants: { t: { subjects: { a: ["1"] } } } })],
  ],
  "shared-credential": [
    [
      serving({ a: storedTenant("x"), b: storedTenant("x") }),
      byToken({ a: jwt }, { tenants: { t: { subjects: { a: ["u"] } }, u: {} } }),
    ],
    [serving({ a: storedTenant("x"), b: storedTenant("y") })],
  ],
};

test("every rule has its cases here, or needs a store or a project and has them elsewhere", () => {
  expect(
    [
      ...Object.keys(CASES),
      "converted",
      "tenant-in-config",
      "breaking-change",
      "missing-route",
      "tenant-change",
      "tenant-leaves",
      "unread-column",
      "unanswered-interface",
      "other-environment",
      "private-keys-path",
      "shared-upstream",
      "site-size",
      "unknown-agent",
      "unusable-gate",
      "open-interface",
      "ungated-agent",
      "unannounced-gate",
      "caller-token-size",
      "unused-overlay",
      "undeployed-environment",
      "upstream-overlap",
    ].sort(),
  ).toEqual(RULES.map(({ id }) => id).sort());
});

test.each(Object.entries(CASES))("%s is tripped, and not by a near miss", async (id, [trips, misses]) => {
  const { level } = RULES.find((rule) => rule.id === id);
  for (const config of trips) {
    expect(await findingsOf(config), JSON.stringify(config).slice(0, 600)).toContainEqual(
      expect.objectContaining({ rule: id, level, fix: expect.stringMatching(/\w/) }),
    );
  }
  for (const config of misses)
    expect((await findingsOf(config)).filter(({ rule }) => rule === id)).toEqual([]);
});

test("a clean config has no findings, a rule can be ignored, and dev allows a private host", async () => {
  expect(await findingsOf(of(card()))).toEqual([]);
  const local = at("http://0.0.0.0:8000/");
  expect(await findingsOf(local)).toMatchObject([
    { rule: "private-host", path: "card.supportedInterfaces[0].url" },
  ]);
  expect(await findingsOf({ ...local, lint: { ignore: ["private-host"] } })).toEqual([]);
  expect(await findingsOf(local, { local: { origin: "http://127.0.0.1:1" } })).toEqual([]);
});

describe("check", () => {
  const files = {
    "cardseal.yaml": `url: ${ORIGIN}\ncard: cards/old.json\nkeys:\n  rotateEvry: 30d\nprofiles:\n  pro:\n    card:\n      skills:\n        - { id: public, name: Better }\n        - id: new\n          name: New\n`,
    "cards/old.json": oldCard({ url: "http://localhost:8000", version: null }),
  };

  test("reports every fault at once, each at its file, line and column, with an excerpt and a fix", async () => {
    const cwd = folder(files);
    const { code, stdout } = await cli(["check"], { cwd });
    expect(code).toBe(1);
    expect(stdout).toContain(
      'cardseal.yaml:4:3: error: Unknown key "rotateEvry". [unknown-key]\n     4 | rotateEvry: 30d\n    fix: Did you mean "rotateEvery"?',
    );
    expect(stdout).toMatch(/cardseal.yaml:10:11: error: .*description is missing/);
    expect(stdout).toMatch(
      /old.json:4:3: error: version is missing[\s\S]*old.json:\d+:3: error: .*localhost:8000.*\n.*"url": "http:/,
    );
    expect((await cli(["build"], { cwd })).code).toBe(1);
    expect((await cli(["dev", "--port", "0"], { cwd })).code).toBe(1);
  });

  test("annotates under GitHub Actions", async () => {
    const { stderr } = await cli(["check"], { cwd: folder(files), env: { GITHUB_ACTIONS: "true" } });
    expect(stderr).toContain(
      '::error file=cardseal.yaml,line=4,col=3,title=unknown-key::Unknown key "rotateEvry".%0ADid you mean',
    );
  });

  test.each([
    [
      "on one line with other findings",
      "card.json",
      JSON.stringify(
        card({
          version: "x",
          defaultInputModes: [githubToken],
          skills: [skill("a", { examples: [githubToken] })],
        }),
      ),
    ],
    ["in a file that does not parse", "card.json", `{"a": "${githubToken}" "password": "hunter2hunter2"}`],
    ["in a URL", "card.json", JSON.stringify(oldCard({ url: "https://user:hunter2hunter2@{host}/a2a" }))],
    ["in a comment", "cardseal.yaml", `url: nonsense # ${githubToken}\n`],
    [
      "pasted in place of its digest",
      "cardseal.yaml",
      "tenants:\n  a:\n    apiKeys:\n      - hunter2hunter2\nauth:\n  x: { type: apiKey, clientSecret: hunter2hunter2 }\n",
    ],
  ])("never prints a secret %s", async (_, name, text) => {
    const cwd = folder({ [name]: text });
    for (const args of [
      ["check", name],
      ["check", name, "--json"],
      ["diff", name, name],
    ]) {
      const { code, all } = await cli(args, { cwd });
      expect(code).toBe(args[0] === "diff" ? code : 1);
      expect(all).not.toMatch(/Zx81kQ0a|hunter2/);
    }
  });
});

test("the JSON Schema accepts what cardseal accepts, and catches a slip", () => {
  const isValid = (config) => new Validator(configJsonSchema(), "2020-12").validate(config).valid;
  const good = [
    of("./card.json"),
    of(oldCard({ version: 1.1 })),
    serving({ a: null, b: storedTenant("b") }),
    byToken({ a: jwt }),
    extension([], { paramsSchema: "s.json" }),
  ];
  const bad = [
    { url: ORIGIN },
    of(card(), { tenant: {} }),
    of(card(), { keys: { overlap: "2 weeks" } }),
    having({ skills: {} }),
    serving({ a: { apiKeys: ["raw"] } }),
  ];
  expect([good.map(isValid), bad.map(isValid)]).toEqual([Array(5).fill(true), Array(5).fill(false)]);
});
