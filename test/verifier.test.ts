import { createPublicKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generateAgentCardSignature } from "@a2a-js/sdk";
import canonicalize from "canonicalize";
import { build } from "esbuild";
import fc from "fast-check";
import { FlattenedSign } from "jose";
import { Miniflare } from "miniflare";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hybridOf } from "../src/card/hybrid.ts";
import { readCard } from "../src/card/read/read.ts";
import { CardError, chooseInterface, extensionsHeader, verifyCard } from "../src/client/index.ts";
import { anyCard, mutated } from "./support/arbitraries.ts";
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
import { needShared, ROOT, SHARED } from "./support/scratch.ts";
import { newSigner } from "./support/signing.ts";
import vectors from "./vectors/signed-by-others.json";

let signer;
beforeAll(async () => {
  signer = await newSigner();
});
const codeOf = (promise) =>
  promise.then(
    () => "verified",
    (error) => (error instanceof CardError ? error.code : error),
  );
const verdict = (text, options = {}) => codeOf(verifyCard(text, { jwks: signer.jwks, ...options }));

describe("a card that others signed", () => {
  test.each(vectors.cases)("$name, by $signer, is $expected", async ({ card: source, expected }) => {
    const { jwks } = vectors;
    const codes = {
      verified: ["verified", "verified"],
      // All that these leave out is a requirement without scopes.
      "partly signed": ["verified", "verified"],
      "not verified": ["schemes_unsigned", "schemes_unsigned"],
    };
    expect([await verdict(source, { jwks }), await verdict(source, { jwks, allowPartial: true })]).toEqual(
      codes[expected],
    );
    if (expected === "partly signed") expect((await verifyCard(source, { jwks })).uncovered).not.toEqual([]);
    expect(await verdict({ ...source, name: "Other" }, { jwks, allowPartial: true })).toBe("bad_signature");
  });

  test("verifies with the key that is printed in it", async (context) => {
    needShared(context);
    const bytes = readFileSync(join(SHARED, "cards/hypeprinter007-stack__anchor-x402__1.json"));
    const [{ key_id: kid, public_key_der_base64: der }] =
      JSON.parse(bytes).extensions["anchor-x402:a2a"].card_signing_keys;
    const key = {
      ...createPublicKey({ key: Buffer.from(der, "base64"), format: "der", type: "spki" }).export({
        format: "jwk",
      }),
      kid,
    };
    expect(await verifyCard(bytes, { jwks: { keys: [key] } })).toMatchObject({
      kid,
      uncovered: [],
      expiresAt: undefined,
      trust: { by: "pin" },
    });
  });

  const bySdk = (source) =>
    generateAgentCardSignature(signer.privateKey, { alg: "ES256", typ: "JOSE", kid: signer.kid })(source);

  test("loses an empty value of the wrong type, which an SDK would read as true", async () => {
    const edited = { ...(await bySdk(card())), capabilities: { streaming: false, pushNotifications: [] } };
    expect((await verifyCard(edited, { jwks: signer.jwks })).card.capabilities).toEqual({ streaming: false });
  });

  test("loses, and names, what its signature leaves out", async () => {
    const signed = await bySdk({
      ...withExtensions({ uri: "urn:x", required: false, params: { a: "", b: 1 } }),
      securitySchemes: {},
      "x-note": "hi",
    });
    const { card: covered, uncovered, dialect } = await verifyCard(signed, { jwks: signer.jwks });
    expect([dialect, uncovered]).toEqual([
      "pruned",
      [["capabilities", "extensions", 0, "params", "a"], ["x-note"]],
    ]);
    expect([covered.capabilities.extensions[0].params, "x-note" in covered]).toEqual([{ b: 1 }, false]);
  });

  test.each([
    { url: "https://evil.invalid" },
    { security_requirements: [{}] },
    { securitySchemes: { oauth: { ...oauthScheme(), apiKeySecurityScheme: "" } } },
    {
      securitySchemes: {
        oauth: {
          oauth2SecurityScheme: {
            flows: { ...oauthScheme().oauth2SecurityScheme.flows, authorizationCode: {} },
          },
        },
      },
    },
    { supportedInterfaces: [{ ...endpoint(), tenant: {} }] },
    { securityRequirements: [{ schemes: { oauth: { list: ["read"] } } }, {}] },
    { securitySchemes: { oauth: { ...oauthScheme(), type: "apiKey" } } },
    { securitySchemes: { oauth: oauthScheme(), tls: { mtlsSecurityScheme: {} } } },
    { skills: [skill("public", { security: [{}] })] },
  ])("is only partly signed once %j is slipped in", async (addition) => {
    const signed = await bySdk(
      card({
        securitySchemes: { oauth: oauthScheme() },
        securityRequirements: [{ schemes: { oauth: { list: ["read"] } } }],
      }),
    );
    expect([await verdict(signed), await verdict({ ...signed, ...addition })]).toEqual([
      "verified",
      "partly_signed",
    ]);
  });
});

describe("a card that cardseal signed", () => {
  test("never verifies once any one value is changed, added or removed, whichever signatures are kept", async () => {
    const forms = fc
      .tuple(anyCard, fc.boolean())
      .map(([source, old]) => (old && hybridOf(readCard(source).card)) || readCard(source).card);
    const edits = forms.chain((form) =>
      fc.tuple(fc.constant(form), mutated(form), fc.integer({ min: 1, max: 15 }), fc.boolean()),
    );
    const property = fc.asyncProperty(edits, async ([form, changed, subset, canonical]) => {
      fc.pre(canonicalize(changed) !== canonicalize(form));
      const all = JSON.parse(await signer.sign(form)).signatures;
      const signatures = all.filter((_, i) => subset & (1 << i) || i === subset % all.length);
      const text = (content) =>
        JSON.stringify({ ...(canonical ? JSON.parse(canonicalize(content)) : content), signatures });
      expect(await verdict(text(form))).toBe("verified");
      expect(await verdict(text(changed), { allowPartial: true })).toMatch(/^(altered|malformed)$/);
    });
    await fc.assert(property, runs(600));
  });

  test.each(["ES256", "EdDSA", "RS256"])(
    "with %s, says which key signed, why it is trusted, and until when",
    async (alg) => {
      const own = await newSigner(alg);
      const source = withParams({ large: 1e21, text: "é" });
      const result = await verifyCard(Buffer.from(`\uFEFF${await own.sign(source, { exp: 4e9 })}`), {
        url: ORIGIN,
        fetch: async () => Response.json(own.jwks),
      });
      expect(result).toMatchObject({
        card: source,
        kid: own.kid,
        alg,
        expiresAt: new Date(4e12),
        uncovered: [],
        trust: { by: "origin", jwksUrl: `${ORIGIN}/.well-known/jwks.json` },
      });
    },
  );

  test("fails after its openIdConnectUrl is edited, its requirement is dropped, or a key is doubled", async () => {
    const securitySchemes = {
      id: { openIdConnectSecurityScheme: { openIdConnectUrl: `${ORIGIN}/oidc` } },
      bearer: httpScheme(),
    };
    const text = await signer.sign(
      card({ securitySchemes, securityRequirements: [{ schemes: { bearer: {} } }] }),
    );
    expect([
      await verdict(text.replace("/oidc", "/evil")),
      await verdict({ ...JSON.parse(text), securityRequirements: undefined }),
    ]).toEqual(["altered", "altered"]);
    expect([
      await verdict(`{"name":"Evil",${text.slice(1)}`),
      await verdict(`${text.slice(0, -1)},"name":"Test agent"}`),
    ]).toEqual(["malformed", "malformed"]);
  });

  test("fails past its exp, and for the wrong audience either way", async () => {
    const [open, bound] = [await signer.sign(card()), await signer.sign(card(), { aud: "acme" })];
    expect(await verdict(open, { now: new Date(Date.now() + 3601_000) })).toBe("expired");
    expect([
      await verdict(bound),
      await verdict(bound, { tenant: "ACME" }),
      await verdict(open, { tenant: "acme" }),
    ]).toEqual(Array(3).fill("wrong_audience"));
  });

  test.each([
    "https://evil.invalid/agents/a/jwks.json",
    `${ORIGIN}.evil.invalid/agents/a/jwks.json`,
    `${ORIGIN}/agents/ab/jwks.json`,
    `${ORIGIN}/agents/a/../b/jwks.json`,
    `${ORIGIN}/agents/a/..%2fb/jwks.json`,
    `${ORIGIN}/agents/a/proxy?to=evil`,
    "http://agent.cardseal.dev/agents/a/jwks.json",
  ])("fails with the jku %s, which is never fetched", async (jku) => {
    const fetched = [];
    const fetch = async (url) => fetched.push(url) && Response.json(signer.jwks);
    expect([
      await verdict(await signer.sign(card(), { jku }), {
        jwks: undefined,
        url: `${ORIGIN}/agents/a`,
        fetch,
      }),
      fetched,
    ]).toEqual(["untrusted_jku", []]);
  });

  test("needs its key to be pinned and still live, and says when it could not tell", async () => {
    const [text, other] = [await signer.sign(card()), await newSigner()];
    const impostor = { keys: [{ ...other.jwks.keys[0], kid: signer.kid }] };
    const live = (jwks, answer) => verdict(text, { url: ORIGIN, jwks, fetch: async () => answer });
    expect(await live(signer.jwks, Response.json(signer.jwks))).toBe("verified");
    expect(await live(signer.jwks, Response.json(other.jwks))).toBe("unknown_key");
    expect([
      await live(other.jwks, Response.json(signer.jwks)),
      await live(impostor, Response.json(signer.jwks)),
    ]).toEqual(["unpinned_key", "unpinned_key"]);
    expect([
      await live(undefined, Response.json(impostor)),
      await verdict(text, { jwks: undefined }),
    ]).toEqual(["bad_signature", "no_trust"]);
    expect(await live(undefined, Response.redirect("https://evil.invalid/"))).toBe("redirect");
    expect([
      await live(undefined, Response.json({ keys: [], pad: "x".repeat(3e5) })),
      await live(undefined, new Response("", { status: 503 })),
    ]).toEqual(["too_large", "http_status"]);
    expect(await verdict(text, { url: "http://agent.cardseal.dev" })).toBe("insecure_url");
  });
});

test("a symmetric or unlisted algorithm, junk, and input past a limit each get their code", async () => {
  const secret = Buffer.alloc(32);
  const hmac = await new FlattenedSign(Buffer.from(canonicalize(card())))
    .setProtectedHeader({ alg: "HS256", kid: "k" })
    .sign(secret);
  expect(
    await verdict(
      { ...card(), signatures: [hmac] },
      { algorithms: ["HS256"], jwks: { keys: [{ kty: "oct", kid: "k", k: secret.toString("base64url") }] } },
    ),
  ).toBe("algorithm");
  const signed = JSON.parse(await signer.sign(card()));
  const junk = {
    protected: Buffer.from('{"alg":"ES256","kid":"x","jku":{"toString":1}}').toString("base64url"),
    signature: "!",
  };
  const withJunk = (count) =>
    verdict({ ...signed, signatures: [...Array(count).fill(junk), ...signed.signatures] });
  expect([await verdict(signed, { algorithms: ["EdDSA"] }), await withJunk(15), await withJunk(16)]).toEqual([
    "algorithm",
    "verified",
    "too_large",
  ]);
  expect([
    await verdict(card()),
    await verdict("<html>"),
    await verdict("null"),
    await verdict({ ...signed, signatures: [junk] }),
  ]).toEqual(["unsigned", "malformed", "malformed", "malformed"]);
  expect([
    await verdict(" ".repeat(6e5)),
    await verdict(JSON.stringify({ ...signed, name: "語".repeat(2e5) })),
    await verdict(JSON.stringify(signed).replace('"1.0.0"', "[".repeat(1e5) + "]".repeat(1e5))),
  ]).toEqual(["too_large", "too_large", "too_large"]);
});

test("the first interface that the client supports is chosen, with its tenant, by exact version", () => {
  const offered = [
    endpoint("GRPC"),
    endpoint("JSONRPC", "1.1"),
    { ...endpoint("HTTP+JSON"), tenant: "eu" },
    endpoint(),
  ];
  expect(chooseInterface(card({ supportedInterfaces: offered }))).toEqual(offered[2]);
  expect(chooseInterface(oldCard(), { versions: ["0.3"] })).toEqual(endpoint("JSONRPC", "0.3"));
  expect(() => chooseInterface(oldCard())).toThrow(/offers JSONRPC 0.3/);
});

test("the extensions header lists what both sides have, and a required one that is lacking is an error", () => {
  const source = withExtensions(
    { uri: "urn:a:v1" },
    { uri: "urn:b:v2", required: true },
    { uri: "urn:c:v1" },
  );
  expect(extensionsHeader(source, ["urn:z:v1", "urn:b:v2", "urn:a:v1"])).toBe("urn:a:v1,urn:b:v2");
  expect(() => extensionsHeader(source, ["urn:b:v1"])).toThrow(
    expect.objectContaining({ code: "extension_required", message: expect.stringContaining("urn:b:v2") }),
  );
});

test("the library depends on jose alone, and runs on workerd", async () => {
  const contents = `import { verifyCard } from "cardseal/client";
    export default { async fetch(request) { const { card, jwks } = await request.json(); return Response.json(await verifyCard(card, { jwks })); } };
    import * as all from "cardseal/client"; globalThis.all = all;`;
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  expect(
    [
      ...new Set(
        Object.keys(metafile.inputs).flatMap((file) => /node_modules\/([^/]+)/.exec(file)?.[1] ?? []),
      ),
    ].sort(),
  ).toEqual(["jose"]);
  const runtime = new Miniflare({
    modules: true,
    script: outputFiles[0].text,
    compatibilityDate: "2026-04-26",
    cf: false,
  });
  onTestFinished(() => runtime.dispose());
  const response = await runtime.dispatchFetch("http://localhost/", {
    method: "POST",
    body: JSON.stringify({ card: await signer.sign(card()), jwks: signer.jwks }),
  });
  expect((await response.json()).kid).toBe(signer.kid);
});
