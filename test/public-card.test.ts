import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import canonicalize from "canonicalize";
import { calculateJwkThumbprint } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { verifyCard } from "../src/client/index.ts";
import {
  apiKeyScheme,
  card,
  endpoint,
  headersOf,
  ORIGIN,
  oauthScheme,
  skill,
  tenantSettings,
  withParams,
} from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { needShared, SHARED } from "./support/scratch.ts";
import { CARD, JWKS, Site, sdkVerifies } from "./support/site.ts";

describe("an agent with 1.0 interfaces only", () => {
  let site;
  const source = { ...withParams({ "😀": 1, "！": 0.000001 }), name: "Café" };
  beforeAll(async () => {
    site = await Site.start(
      { url: ORIGIN, card: { ...source, signatures: [{ protected: "old", signature: "old" }] } },
      { shared: true },
    );
  });
  afterAll(() => site.close());

  test("serves the pure card at both paths, with only its own signatures", async () => {
    const [current, older] = [await site.fetch(CARD), await site.fetch("/.well-known/agent.json")];
    expect([current.status, older.status, older.text]).toEqual([200, 200, current.text]);
    expect(current.json).not.toHaveProperty("url");
    expect(current.headers).not.toHaveProperty("vary");
    expect(current.json.signatures).toHaveLength(2);
    expect(await sdkVerifies(current.json, await site.jwks())).toBe(true);
  });

  test("signs with the documented header, whichever host was asked", async () => {
    const { signatures: _, ...content } = await site.card();
    const [header] = headersOf(await site.card({ headers: { "x-forwarded-host": "other.invalid" } }));
    const [key] = (await site.jwks()).keys;
    expect(header).toEqual({
      alg: "ES256",
      typ: "JOSE",
      kid: await calculateJwkThumbprint(key),
      jku: site.url + JWKS,
      sub: site.url,
      iat: expect.any(Number),
      exp: header.iat + 7 * 86400,
      "card#S256": createHash("sha256").update(canonicalize(content)).digest("base64url"),
    });
  });

  test.each([CARD, JWKS, "/.well-known/agent-card-keys.json", "/.well-known/agent-card.html"])(
    "%s is cacheable, conditional and open to browsers",
    async (path) => {
      const { headers, text } = await site.fetch(path);
      const shared = {
        etag: headers.etag,
        "last-modified": headers["last-modified"],
        "cache-control": "public, max-age=300, must-revalidate",
        "access-control-allow-origin": "*",
      };
      expect(headers).toMatchObject({
        ...shared,
        etag: expect.stringMatching(/^"/),
        "access-control-expose-headers": expect.stringContaining("ETag"),
      });
      const statusWith = async (conditions) => (await site.fetch(path, { headers: conditions })).status;
      for (const tags of [headers.etag, `W/${headers.etag}`, `"a,b", ${headers.etag}`, "*"]) {
        expect(await site.fetch(path, { headers: { "if-none-match": tags } })).toMatchObject({
          status: 304,
          text: "",
          headers: shared,
        });
      }
      expect(await statusWith({ "if-modified-since": headers["last-modified"] })).toBe(304);
      expect(await statusWith({ "if-modified-since": new Date(0).toUTCString() })).toBe(200);
      expect(
        await statusWith({ "if-none-match": '"other"', "if-modified-since": headers["last-modified"] }),
      ).toBe(200);
      expect(await site.fetch(path, { method: "HEAD" })).toMatchObject({
        status: 200,
        text: "",
        headers: { ...shared, "content-length": String(Buffer.byteLength(text)) },
      });
    },
  );

  test("allows a browser's preflight", async () => {
    const { status, headers } = await site.fetch(CARD, {
      method: "OPTIONS",
      headers: { "access-control-request-headers": "a2a-version, if-none-match" },
    });
    expect([status, headers["access-control-allow-headers"], headers["access-control-allow-origin"]]).toEqual(
      [204, "a2a-version, if-none-match", "*"],
    );
  });

  test("answers anything else with JSON that no cache keeps", async () => {
    for (const [path, method, status] of [
      [`${CARD}x`, "GET", 404],
      ["/_adminx/keys", "GET", 404],
      ["/_admin/keys", "GET", 401],
      [CARD, "POST", 405],
    ]) {
      expect(await site.fetch(path, { method })).toMatchObject({
        status,
        json: { status },
        headers: { "cache-control": expect.stringMatching(/^private, no-store/) },
      });
    }
  });

  test("neither signs nor asks the object while it serves", async () => {
    await site.card();
    const before = await site.control({});
    for (let i = 0; i < 50; i++) await site.card();
    const after = await site.control({});
    expect(after.signatures).toBe(before.signatures);
    expect(after.storeCalls - before.storeCalls).toBeLessThanOrEqual(1);
  });
});

test("an agent with a 0.3 interface serves the hybrid, unless 1.x is asked for", async () => {
  const requirements = [{ schemes: { oauth: { list: ["read"] } } }];
  const site = await Site.start(
    tenantSettings({
      card: {
        supportedInterfaces: [endpoint(), endpoint("HTTP+JSON", "0.3", "/old")],
        securitySchemes: { key: apiKeyScheme(), oauth: oauthScheme() },
        skills: [skill("a", { securityRequirements: requirements })],
      },
    }),
  );
  const [hybrid, pure] = [
    await site.fetch(CARD),
    await site.fetch(CARD, { headers: { "a2a-version": "1.0" } }),
  ];
  expect(hybrid.json).toMatchObject({
    url: `${site.url}/old`,
    preferredTransport: "HTTP+JSON",
    protocolVersion: "0.3.0",
    additionalInterfaces: [{ url: `${site.url}/old`, transport: "HTTP+JSON" }],
    supportsAuthenticatedExtendedCard: true,
    securitySchemes: {
      key: { type: "apiKey", in: "header", name: "X-API-Key", ...apiKeyScheme() },
      oauth: { type: "oauth2", ...oauthScheme().oauth2SecurityScheme },
    },
    skills: [{ security: [{ oauth: ["read"] }], securityRequirements: requirements }],
  });
  expect(pure.json).not.toHaveProperty("url");
  expect((await site.fetch(`${CARD}?A2A-Version=1.0`)).text).toBe(pure.text);
  expect(hybrid.headers.etag).not.toBe(pure.headers.etag);
  expect((await site.fetch(CARD, { headers: { "if-none-match": pure.headers.etag } })).status).toBe(200);
  const unchanged = await site.fetch(CARD, { headers: { "if-none-match": hybrid.headers.etag } });
  expect([hybrid, pure, unchanged].map(({ status, headers }) => [status, headers.vary])).toEqual([
    [200, "A2A-Version"],
    [200, "A2A-Version"],
    [304, "A2A-Version"],
  ]);
  for (const { json } of [hybrid, pure]) expect(await sdkVerifies(json, await site.jwks())).toBe(true);
});

test("keys, bytes and ETag survive a restart, and an edit changes the ETag though the version stays", async () => {
  const site = await Site.start({ url: ORIGIN, card: card() });
  const [first, jwks] = [await site.fetch(CARD), await site.jwks()];
  await site.deploy();
  expect(await site.fetch(CARD)).toMatchObject({ text: first.text, headers: { etag: first.headers.etag } });
  await site.deploy({ url: ORIGIN, card: card({ name: "Edited" }) });
  const edited = await site.fetch(CARD, { headers: { "if-modified-since": first.headers["last-modified"] } });
  expect([edited.json.name, await site.jwks()]).toEqual(["Edited", jwks]);
  expect(edited.headers.etag).not.toBe(first.headers.etag);
});

test("a url with a path moves every route under it", async () => {
  const site = await Site.start(
    tenantSettings({ url: `${ORIGIN}/agents/a(1)/`, paths: { jwks: "/keys.json", admin: "/ops/cards" } }),
  );
  const base = "/agents/a(1)";
  expect((await verifyCard((await site.fetch(base + CARD)).text, { url: site.url })).trust.jwksUrl).toBe(
    `${site.url}/keys.json`,
  );
  const statuses = [
    CARD,
    base + JWKS,
    `${base}/ops/cards/keys`,
    `${base}/_admin/keys`,
    `${base}/extendedAgentCard`,
  ].map(async (path) => (await site.fetch(path)).status);
  expect(await Promise.all(statuses)).toEqual([404, 404, 401, 404, 401]);
});

test.each([
  ["CARDSEAL_MASTER_KEY", undefined, CARD],
  ["CARDSEAL_MASTER_KEY", "short", CARD],
  ["CARDSEAL_ADMIN_TOKEN", undefined, "/_admin/keys"],
  ["CARDSEAL_ADMIN_TOKEN", "short", "/_admin/keys"],
  ["CARDSEAL_ADMIN_TOKEN", `${"x".repeat(40)},`, "/_admin/keys"],
])("with %s = %s, %s is a 503 that names the secret", async (name, value, path) => {
  const site = await Site.start(undefined, { env: { [name]: value } });
  expect(await site.fetch(path, { headers: { authorization: `Bearer ${value}` } })).toMatchObject({
    status: 503,
    json: { detail: expect.stringContaining(name) },
  });
});

longTest(
  "every outside card is published and verifies in the SDK, or is refused with its causes",
  async (context) => {
    needShared(context);
    const CAUSES = {
      "missing:version": /version is missing/,
      "skill-missing:id": /\.id is missing/,
      "skill-missing:description": /\.description is (missing|empty)/,
      "authentication-not-convertible": /unreadable-security/,
      "endpoint-not-absolute-url": /url-not-absolute/,
      "endpoint-is-card-url": /endpoint-is-card/,
      "wrong-type:examples": /examples\[0\] must be text/,
      "not-json": /not JSON/,
      "no-endpoint": /no endpoint/,
    };
    const rows = readFileSync(join(SHARED, "cards/SOURCES.tsv"), "utf8")
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split("\t"));
    const files = [
      ...readdirSync(join(SHARED, "inputs")).map((name) => [`inputs/${name}`]),
      ...rows.map((row) => [`cards/${row[0]}`, row[7]]),
    ];
    expect(files).toHaveLength(43);
    for (const [file, causes] of files) {
      const imported = await cli(["import", join(SHARED, file)]);
      expect(imported.code, file).toBe(causes ? 1 : 0);
      for (const cause of causes ? causes.split(",") : [])
        expect(imported.stderr, file).toMatch(CAUSES[cause]);
      if (causes) continue;
      if (file.startsWith("inputs")) expect((await cli(["check", join(SHARED, file)])).code, file).toBe(0);
      const site = await Site.start(
        { url: ORIGIN, card: JSON.parse(readFileSync(join(SHARED, file), "utf8")) },
        { shared: true },
      );
      const [jwks, pure, unversioned] = [
        await site.jwks(),
        await site.card({ headers: { "a2a-version": "1.0" } }),
        await site.card(),
      ];
      await site.close();
      expect({ ...pure, signatures: undefined }, file).toEqual(imported.json());
      expect([await sdkVerifies(pure, jwks), await sdkVerifies(unversioned, jwks)], file).toEqual([
        true,
        true,
      ]);
    }
  },
);
