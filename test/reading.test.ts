import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatPath } from "../src/base/json.ts";
import { hybridOf } from "../src/card/hybrid.ts";
import { applyOverlay } from "../src/card/overlay.ts";
import { readCard } from "../src/card/read/read.ts";
import { checkCard } from "../src/card/rules/check.ts";
import { anyCard } from "./support/arbitraries.ts";
import {
  card,
  endpoint,
  httpScheme,
  ORIGIN,
  oauthScheme,
  oldCard,
  skill,
  withExtensions,
  withParams,
} from "./support/cards.ts";
import { runs } from "./support/effort.ts";

const errorsOf = (source) =>
  checkCard(source, { rules: "structural" }).findings.filter(({ level }) => level === "error");
const places = (source) => errorsOf(source).map(({ path }) => formatPath(path));
function normal(source) {
  expect(errorsOf(source)).toEqual([]);
  return readCard(source).card;
}
const flatBearer = { securitySchemes: { bearer: { type: "http", scheme: "bearer" } } };

describe("normal form", () => {
  test("is idempotent, and is what a hybrid reads back to", () => {
    const property = fc.property(anyCard, (source) => {
      const first = readCard(source);
      expect(first.findings.filter(({ level }) => level === "error")).toEqual([]);
      const second = readCard(first.card);
      expect(JSON.stringify(second.card)).toBe(JSON.stringify(first.card));
      expect(second.findings).toEqual([]);
      const third = readCard(hybridOf(first.card) ?? first.card);
      expect(third.findings.filter(({ level }) => level !== "note")).toEqual([]);
      expect(JSON.stringify(third.card)).toBe(JSON.stringify(first.card));
    });
    fc.assert(property, runs(1000));
  });

  test("drops plain defaults and keeps an explicit streaming: false", () => {
    const read = normal({
      ...withExtensions({ uri: "urn:x:v1", required: false, description: "" }),
      supportedInterfaces: [{ ...endpoint(), tenant: "" }],
    });
    expect(read.capabilities).toEqual({ streaming: false, extensions: [{ uri: "urn:x:v1" }] });
    expect(read.supportedInterfaces).toEqual([endpoint()]);
  });

  test("fills the empty values that SDKs would prune", () => {
    const flows = { clientCredentials: { tokenUrl: ORIGIN, scopes: { read: "" } } };
    const read = normal(
      card({
        capabilities: {},
        securitySchemes: { tls: { type: "mutualTLS" }, oauth: { type: "oauth2", flows } },
      }),
    );
    expect(read.capabilities).toEqual({ streaming: false });
    expect(read.securitySchemes.tls.mtlsSecurityScheme.description).toBeTruthy();
    expect(read.securitySchemes.oauth.oauth2SecurityScheme.flows.clientCredentials.scopes).toEqual({
      read: "read",
    });
  });

  test("never alters params", () => {
    const params = { snake_case: null, empty: "", list: [{}], input_modes: ["text"] };
    expect(normal(withParams(params)).capabilities.extensions[0].params).toEqual(params);
  });

  test("drops old signatures", () => {
    expect(normal(card({ signatures: [{ protected: "a", signature: "b" }] }))).toEqual(card());
  });

  test("refuses an empty required field by name", () => {
    expect(places(card({ description: "", skills: [] }))).toEqual(["description", "skills"]);
  });

  test.each([[{}], [{ skills: null }]])("names every missing field of %j in one answer", (source) => {
    expect(places(source)).toEqual(["name", "description", "version", "supportedInterfaces", "skills"]);
  });
});

describe("an older card", () => {
  test("lists a repeated url once, first, at 0.3", () => {
    const additionalInterfaces = [
      { url: `${ORIGIN}/rest`, transport: "HTTP+JSON" },
      { url: `${ORIGIN}/a2a`, transport: "JSONRPC" },
    ];
    expect(normal(oldCard({ additionalInterfaces })).supportedInterfaces).toEqual([
      endpoint("JSONRPC", "0.3"),
      endpoint("HTTP+JSON", "0.3", "/rest"),
    ]);
  });

  test("is not upgraded by being converted", () => {
    expect(normal(oldCard({ protocolVersion: "0.2.9" })).supportedInterfaces[0].protocolVersion).toBe("0.2");
  });

  test("keeps its OAuth scheme, scopes and provider", () => {
    const provider = { organization: "Org", url: ORIGIN };
    const securitySchemes = { oauth: { type: "oauth2", ...oauthScheme().oauth2SecurityScheme } };
    expect(normal(oldCard({ provider, securitySchemes, security: [{ oauth: ["read"] }] }))).toMatchObject({
      provider,
      securitySchemes: { oauth: oauthScheme() },
      securityRequirements: [{ schemes: { oauth: { list: ["read"] } } }],
    });
  });

  test("gets one scheme for each OAuth flow, and a requirement for each that has the scope", () => {
    const flow = (scopes) => ({ tokenUrl: ORIGIN, authorizationUrl: ORIGIN, scopes });
    const flows = { authorizationCode: flow({ a: "A", b: "B" }), clientCredentials: flow({ a: "A" }) };
    const read = normal(
      oldCard({ securitySchemes: { o: { type: "oauth2", flows } }, security: [{ o: ["a"] }, { o: ["b"] }] }),
    );
    expect(read.securityRequirements.map(({ schemes }) => Object.keys(schemes)[0])).toEqual([
      "o-authorizationCode",
      "o-clientCredentials",
      "o-authorizationCode",
    ]);
  });

  test("is told when its /mcp URL may be no A2A endpoint", () => {
    const { findings } = readCard(oldCard({ url: `${ORIGIN}/mcp`, preferredTransport: null }));
    expect(findings.find(({ rule }) => rule === "assumed-value").message).toMatch(
      /JSONRPC is assumed.*may not be an A2A endpoint/,
    );
  });

  test("has its Bearer authentication converted", () => {
    expect(normal(oldCard({ authentication: { schemes: ["Bearer"] } }))).toMatchObject({
      securitySchemes: { bearer: httpScheme() },
      securityRequirements: [{ schemes: { bearer: {} } }],
    });
  });

  test("stays protected when a requirement's scopes are null", () => {
    expect(normal(oldCard({ ...flatBearer, security: [{ bearer: null }] })).securityRequirements).toEqual([
      { schemes: { bearer: {} } },
    ]);
  });

  test.each([
    { authentication: { schemes: ["apiKey"] } },
    { authentication: { type: "oauth2" } },
    { authentication: true },
    { authentication: { credentials: "see the docs" } },
    { authentication: { schemes: ["none"], required: true } },
    { authConfig: { type: "bearer" } },
    { ...flatBearer, securityRequirements: [{ schemes: null }] },
    { auth: "bearer" },
    { ...flatBearer, securityRequirement: [{ bearer: [] }] },
    { ...flatBearer, Security: [{ bearer: [] }] },
    { ...flatBearer, security: { bearer: [] } },
    { ...flatBearer, security: ["bearer"] },
    { ...flatBearer, security: [{ bearer: { scope: ["read"] } }] },
    { ...flatBearer, security: [{ bearer: [] }], securityRequirements: [{}] },
    { securitySchemes: { x: { type: "bearer" } } },
    { skills: [skill("a", { authentication: { schemes: ["Bearer"] } })] },
  ])("never comes out looking open: %j is refused", (more) => {
    expect(errorsOf(oldCard(more))).not.toEqual([]);
  });
});

describe("an overlay", () => {
  const base = {
    ...withExtensions({ uri: "urn:a", description: "kept", params: { a: 1, b: 2 } }),
    skills: [skill("a"), skill("b")],
    securitySchemes: { s: oauthScheme() },
    iconUrl: ORIGIN,
  };

  test("merges skills by id and extensions by uri, and replaces params and schemes whole", () => {
    const before = structuredClone(base);
    const merged = applyOverlay(base, {
      iconUrl: null,
      skills: [{ id: "a", remove: true }, { id: "b", tags: ["new"], examples: null }, skill("c")],
      capabilities: { extensions: [{ uri: "urn:a", params: { a: null } }] },
      securitySchemes: { s: httpScheme() },
    });
    expect(merged.skills).toEqual([{ ...skill("b"), tags: ["new"], examples: undefined }, skill("c")]);
    expect(merged.capabilities).toEqual({
      streaming: false,
      extensions: [{ uri: "urn:a", description: "kept", params: { a: null } }],
    });
    expect(merged.securitySchemes).toEqual({ s: httpScheme() });
    expect(merged).not.toHaveProperty("iconUrl");
    expect(base).toEqual(before);
  });

  test("changes nothing outside its own object through __proto__", () => {
    const merged = applyOverlay(
      base,
      JSON.parse('{"__proto__":{"polluted":1},"provider":{"__proto__":{"polluted":1}}}'),
    );
    expect([{}.polluted, merged.polluted, merged.provider.polluted]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });
});
