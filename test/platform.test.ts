import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileConfig } from "../src/config/compile.ts";
import { card, endpoint, ORIGIN, withTokens } from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { listen, send } from "./support/http.ts";
import { folder, ROOT } from "./support/scratch.ts";
import { Site, withKey } from "./support/site.ts";

const ON_WORKERS_DEV = "https://card.mine.workers.dev";
const jwt = (more) =>
  withTokens({ type: "jwt", issuer: "https://login.other.dev", audience: "a", tenantClaim: "o", ...more });

test.each([
  [{ upstream: "https://203.0.114.7" }, "error upstream", /hostname/],
  [{ upstream: "https://[2606:4700::1]" }, "error upstream", /hostname/],
  [jwt({ jwksUrl: "https://203.0.114.7/keys" }), "error auth.oauth.jwksUrl", /hostname/],
  [{ url: ON_WORKERS_DEV, upstream: "route" }, "error upstream", /Name the agent's origin/],
  [{ url: ON_WORKERS_DEV, upstream: "https://agent.mine.workers.dev" }, "error upstream", /custom domain/],
  [{ upstream: "https://origin.cardseal.dev" }, "note upstream", /custom domain/],
  [jwt({ issuer: "https://login.cardseal.dev" }), "note auth.oauth.issuer", /custom domain/],
  [{ url: ON_WORKERS_DEV, upstream: "https://agent.theirs.workers.dev" }],
  [{ url: "https://agent.mine.co.uk", upstream: "https://origin.theirs.co.uk" }],
  [{ upstream: "route" }],
])("check says what Cloudflare will not fetch, and what to do instead (%#)", async (more, expected, fix) => {
  const { findings } = await compileConfig({ url: ORIGIN, card: card(), ...more });
  const found = findings.filter(({ rule }) => ["unfetchable", "same-zone"].includes(rule));
  expect(found.map(({ level, path, fix }) => [`${level} ${path.join(".")}`, fix])).toEqual(
    expected ? [[expected, expect.stringMatching(fix)]] : [],
  );
});

test("init's routes cover an interface at the base path itself, and check names a route that is missing", async () => {
  const cwd = folder({ "c.json": card({ supportedInterfaces: [endpoint("JSONRPC", "1.0", "/agents/x")] }) });
  await cli(["init", "--card", "c.json", "--url", `${ORIGIN}/agents/x`, "--upstream", "route"], { cwd });
  const warnings = async () =>
    (await cli(["check", "--json"], { cwd })).json().findings.filter(({ level }) => level !== "note");
  expect(await warnings()).toEqual([]);
  const toml = join(cwd, "wrangler.toml");
  writeFileSync(toml, readFileSync(toml, "utf8").replace('"agent.cardseal.dev/agents/x",', ""));
  expect(await warnings()).toMatchObject([
    { rule: "missing-route", paste: ['  "agent.cardseal.dev/agents/x",'] },
  ]);
  writeFileSync(
    join(cwd, "wrangler.jsonc"),
    '// Mine\n{ "env": { "live": { "routes": [{ "pattern": "agent.cardseal.dev", "custom_domain": true }] } } }',
  );
  expect(await warnings()).toEqual([]);
  writeFileSync(join(cwd, "wrangler.jsonc"), '{ "route": "https://*.cardseal.dev/agents/x/.well-known/*" }');
  expect(await warnings()).toMatchObject([{ message: expect.stringContaining("and 2 more addresses") }]);
});

test("the starter and the example draw no warning that their reader could not act on", async () => {
  const cwd = folder();
  await cli(["init", "--url", ORIGIN], { cwd });
  for (const dir of [cwd, ROOT]) {
    const { code, all } = await cli(["check"], { cwd: dir });
    expect([code, all]).toEqual([
      0,
      expect.stringMatching(/note: .*unseen-by-sdk-verifiers.*0 errors, 0 warnings/s),
    ]);
  }
});

test("doctor finds a host that turns Python's urllib away", async () => {
  const { url } = await listen((request, response) =>
    request.headers["user-agent"].startsWith("Python-urllib")
      ? send(response, 403, "error code: 1010")
      : send(response, 200, card({ supportedInterfaces: [endpoint("GRPC")] })),
  );
  const { checks } = (await cli(["doctor", url, "--json"])).json();
  expect(checks).toContainEqual({
    id: "user-agent",
    status: "warn",
    message: expect.stringContaining("Browser Integrity Check"),
  });
});

test("an HTTP+JSON call gets application/a2a+json only if it asks for that, and an error never does", async () => {
  const site = await Site.start();
  const typeFor = async (accept, name = "acme") =>
    (await site.fetch("/extendedAgentCard", { headers: { accept, ...withKey(name) } })).headers[
      "content-type"
    ];
  for (const accept of ["application/a2a+json", "application/json;q=0.5, Application/A2A+JSON;q=0.9"])
    expect(await typeFor(accept)).toBe("application/a2a+json");
  for (const accept of ["*/*", "application/json", "application/a2a+json;q=0, */*"])
    expect(await typeFor(accept)).toBe("application/json");
  expect(await typeFor("application/a2a+json", "nobody")).toBe("application/json");
  expect(
    (await site.rpc({}, { accept: "application/a2a+json", ...withKey("acme") })).headers["content-type"],
  ).toBe("application/json");
});
