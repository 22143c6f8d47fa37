import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { SECOND } from "../src/base/time.ts";
import { verifyCard } from "../src/client/index.ts";
import { EVERY_INTERFACE } from "./support/agent.ts";
import { card, endpoint, headersOf, ORIGIN, skillIds, tenantSettings } from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { folder } from "./support/scratch.ts";
import { keyOf, Site, sdkVerifies } from "./support/site.ts";

const ACME = { "x-api-key": keyOf("acme") };
const OLD_CALL = { method: "agent/getAuthenticatedExtendedCard" };

describe("an agent with every binding", () => {
  let site;
  beforeAll(async () => {
    const capabilities = { extendedAgentCard: true, extensions: [{ uri: "urn:ext:v1", required: true }] };
    const settings = tenantSettings({
      card: { capabilities, supportedInterfaces: [...EVERY_INTERFACE, { ...endpoint(), tenant: "eu" }] },
    });
    settings.tenants.globex.card = {
      supportedInterfaces: [{ ...endpoint("JSONRPC", "1.0", "/globex-only"), tenant: "g-1" }],
      capabilities: { extensions: [{ uri: "urn:globex:v1" }] },
    };
    site = await Site.start(settings, { shared: true });
  });
  afterAll(() => site.close());

  const rest = (path, headers = {}) => site.fetch(path, { headers: { ...ACME, ...headers } });

  test("answers a 1.0 call with the pure card, and a 0.3 call with the hybrid", async () => {
    const paths = [
      "/extendedAgentCard",
      "/acme/extendedAgentCard",
      "/rest/extendedAgentCard",
      "/rest/acme/extendedAgentCard",
      "/rest/eu/extendedAgentCard",
    ];
    const calls = [
      [{}],
      [{ params: {} }],
      [{ params: { tenant: "" } }],
      [{ params: { tenant: "acme" } }],
      [{}, "/a2a/acme"],
      [{ id: 'é"' }, "/a2a/"],
    ];
    const pure = await Promise.all([
      ...paths.map(async (path) => (await rest(path)).json),
      ...calls.map(async ([call, path]) => (await site.rpc(call, ACME, path)).json.result),
    ]);
    const hybrid = [(await rest("/rest/v1/card")).json, (await site.rpc(OLD_CALL, ACME)).json.result];
    const jwks = await site.jwks();
    for (const served of [...pure, ...hybrid]) {
      expect([skillIds(served), "url" in served]).toEqual([
        ["public", "pro", "for-acme"],
        hybrid.includes(served),
      ]);
      expect(new Set(headersOf(served).map(({ aud }) => aud))).toEqual(new Set(["acme"]));
      expect(await sdkVerifies(served, jwks)).toBe(true);
    }
    expect((await site.rpc({ id: 'é"' }, ACME)).json).toMatchObject({ jsonrpc: "2.0", id: 'é"' });
    const ids = Array.from({ length: 100 }, (_, i) => "é".repeat(i));
    const answers = await Promise.all(ids.map((id) => site.rpc({ id }, ACME)));
    expect(
      answers.map(({ json }) => json.id),
      "each of many callers gets its own id",
    ).toEqual(ids);
  });

  test("lets no cache keep the card, and revalidates it only for its owner", async () => {
    const { headers } = await site.extended("acme");
    const kept = { "cache-control": "private, no-store", "cdn-cache-control": "no-store", vary: "X-API-Key" };
    expect(headers).toMatchObject({ ...kept, etag: expect.stringMatching(/^W\//) });
    expect((await site.rpc({}, ACME)).headers).toMatchObject(kept);
    const conditional = { headers: { "if-none-match": headers.etag } };
    expect(await site.extended("acme", conditional)).toMatchObject({ status: 304, headers: kept });
    expect([
      (await site.extended("globex", conditional)).status,
      (await site.extended("nobody", conditional)).status,
    ]).toEqual([200, 401]);
    expect(await site.kvCopy()).not.toContain("for-acme");
  });

  test("gives the same 403 for another tenant's name and for nobody's", async () => {
    const named = async (tenant) =>
      [
        await rest(`/${tenant}/extendedAgentCard`),
        await rest(`/extendedAgentCard?tenant=${tenant}`),
        await site.rpc({ params: { tenant } }, ACME),
        await site.rpc({}, ACME, `/a2a/${tenant}`),
      ].map(({ status, text }) => [status, text]);
    const refusals = await named("globex");
    expect(refusals.map(([status]) => status)).toEqual([403, 403, 403, 403]);
    expect([await named("nobody"), await named("g-1"), await named("%ff")]).toEqual([
      refusals,
      refusals,
      refusals,
    ]);
    expect(
      (await site.rpc({ params: { tenant: "g-1" } }, { "x-api-key": keyOf("globex") }, "/globex-only")).json
        .result,
    ).toBeDefined();
  });

  test("answers bad calls with the spec's errors", async () => {
    const info = [
      {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        reason: "VERSION_NOT_SUPPORTED",
        domain: "a2a-protocol.org",
      },
    ];
    expect(await site.rpc({}, { ...ACME, "a2a-version": "2.0" })).toMatchObject({
      status: 200,
      json: { id: 7, error: { code: -32009, data: info } },
    });
    expect(await rest("/extendedAgentCard?A2A-Version=2.0")).toMatchObject({
      status: 400,
      json: { error: { code: 400, status: "FAILED_PRECONDITION", details: info } },
    });
    expect((await rest("/extendedAgentCard", { "a2a-version": "1.0.1" })).status).toBe(200);
    const codeOf = async (call, headers = ACME) => (await site.rpc(call, headers)).json.error.code;
    expect([
      await codeOf({ params: { tenant: 5 } }),
      await codeOf({ params: [] }),
      await codeOf({ jsonrpc: "1.0" }),
    ]).toEqual([-32602, -32602, -32600]);
    expect(await codeOf(OLD_CALL, { "x-api-key": keyOf("globex") }), "its card has no 0.3 interface").toBe(
      -32009,
    );
  });

  test("echoes only the requested extensions that the caller's card declares", async () => {
    const asked = "urn:ext:v1, urn:ext:v2,urn:globex:v1";
    expect((await rest("/extendedAgentCard", { "a2a-extensions": asked })).headers["a2a-extensions"]).toBe(
      "urn:ext:v1",
    );
    expect(
      (await site.extended("globex", { headers: { "a2a-extensions": asked } })).headers["a2a-extensions"],
    ).toBe("urn:ext:v1, urn:globex:v1");
    expect(
      (await site.rpc(OLD_CALL, { ...ACME, "x-a2a-extensions": asked })).headers["x-a2a-extensions"],
    ).toBe("urn:ext:v1");
    expect((await site.extended("acme")).headers).not.toHaveProperty("a2a-extensions");
  });

  test("`verify --tenant` accepts the tenant's card and no other", async () => {
    const verify = (tenant) =>
      cli(["verify", site.url, "--tenant", tenant, "--header", `X-API-Key: ${keyOf("acme")}`]);
    expect(await verify("acme")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("for the tenant acme"),
    });
    expect(await verify("globex")).toMatchObject({ code: 1, stderr: expect.stringContaining('"acme"') });
    expect((await cli(["verify", site.url, "--header", "X-API-Key: wrong"])).stderr).toMatch(
      /answered 401: Send a valid/,
    );
    const cwd = folder({ "card.json": (await site.extended("acme")).json, "jwks.json": await site.jwks() });
    const fromFile = async (...more) => (await cli(["verify", "card.json", ...more], { cwd })).code;
    expect([
      await fromFile("--jwks", "jwks.json", "--tenant", "acme"),
      await fromFile("--jwks", "jwks.json"),
      await fromFile(),
    ]).toEqual([0, 1, 2]);
  });
});

test.each([
  ["off", card(), -32004],
  ["on with nothing configured", tenantSettings().card, -32007],
])("with the capability %s, the call gets the spec's error", async (_, source, code) => {
  const site = await Site.start({ url: ORIGIN, card: source });
  expect([(await site.rpc({})).json.error.code, (await site.extended("acme")).status]).toEqual([code, 400]);
});

test("a returning caller costs no signature, until the publication or its tenant changes", async () => {
  const site = await Site.start();
  const etags = [(await site.extended("acme")).headers.etag];
  const { signatures } = await site.control({});
  for (let i = 0; i < 5; i++) {
    await site.advance(11 * SECOND);
    await site.extended("acme");
  }
  expect((await site.control({})).signatures).toBe(signatures);
  await site.admin("POST", "/keys/rotate");
  const { text, headers } = await site.extended("acme");
  await site.deploy(tenantSettings({ tenants: { acme: {} } }));
  expect(new Set([...etags, headers.etag, (await site.extended("acme")).headers.etag]).size).toBe(3);
  expect((await verifyCard(text, { url: site.url, tenant: "acme" })).tenant).toBe("acme");
});

test("a key revoked through one isolate is refused there at once, and by another within 30 s", async () => {
  const site = await Site.start(undefined, { isolates: 2 });
  const statuses = async () => [
    (await site.extended("acme")).status,
    (await site.extended("acme", { isolate: 1 })).status,
  ];
  expect(await statuses()).toEqual([200, 200]);
  await site.admin("POST", "/tenants/acme/keys/revoke", { key: "dev" });
  expect(await statuses()).toEqual([401, 200]);
  await site.advance(30 * SECOND);
  expect(await statuses()).toEqual([401, 401]);
  await site.deploy();
  expect(await statuses(), "the config still lists the key").toEqual([401, 401]);
});

test("a JSON-RPC interface at the root shares its path with the page", async () => {
  const site = await Site.start(
    tenantSettings({ card: { supportedInterfaces: [endpoint("JSONRPC", "1.0", "/")] } }),
  );
  expect([(await site.rpc({}, ACME, "/")).json.result.name, (await site.fetch("/")).text]).toEqual([
    "Test agent",
    expect.stringContaining("<!doctype html>"),
  ]);
});
