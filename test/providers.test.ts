import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { Response } from "miniflare";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { compileConfig } from "../src/config/compile.ts";
import { oauthScheme, skillIds, tenantSettings, withTokens } from "./support/cards.ts";
import { listen, send } from "./support/http.ts";
import { samplesOf } from "./support/manual.ts";
import { INTROSPECTIONS, JWT_PROVIDERS } from "./support/provider-shapes.ts";
import { Site } from "./support/site.ts";

const RECIPES = Object.fromEntries(
  samplesOf("docs/providers.md").map(({ code }) => [/, for (.*)/.exec(code)[1], parse(code).auth]),
);
const now = () => Math.floor(Date.now() / 1000);
const { privateKey, publicKey } = await generateKeyPair("RS256");
const jwk = { ...(await exportJWK(publicKey)), kid: "k", alg: "RS256", use: "sig" };

async function bearer(claims, header = {}) {
  const token = new SignJWT({ iat: now(), exp: now() + 3600, ...claims });
  return {
    authorization: `Bearer ${await token.setProtectedHeader({ alg: "RS256", kid: "k", typ: "JWT", ...header }).sign(privateKey)}`,
  };
}

/** A config whose one tenant, acme, is known to the provider as `subject`. */
function settingsFor(auth, subject, scope) {
  const oauth = oauthScheme();
  if (scope) oauth.oauth2SecurityScheme.flows.clientCredentials.scopes[scope] = "Read";
  return tenantSettings({
    card: {
      securitySchemes: { oauth },
      securityRequirements: [{ schemes: { oauth: scope ? { list: [scope] } : {} } }],
    },
    auth,
    profiles: {},
    tenants: { acme: { subjects: { oauth: [subject] } } },
  });
}

/** Answers the Worker's fetches in place of the network. */
const serving = (documents) => (request) =>
  documents[request.url] ? Response.json(documents[request.url]) : new Response(null, { status: 404 });

test("every recipe has its provider's shapes", () => {
  expect(Object.keys(RECIPES)).toEqual([...Object.keys(JWT_PROVIDERS), "opaque tokens"]);
});

test.each(Object.entries(JWT_PROVIDERS))(
  "the recipe for %s admits its access tokens, and no others",
  async (name, shape) => {
    const settings = settingsFor(RECIPES[name], shape.subject, shape.scope);
    const { findings } = await compileConfig(structuredClone(settings));
    expect(findings.filter(({ level }) => level !== "note")).toEqual([]);
    const keys = [
      ...(shape.otherKey ? [{ ...jwk, kid: "other", ...shape.otherKey }] : []),
      { ...jwk, ...shape.key },
    ];
    const site = await Site.start(settings, {
      outboundService: serving({
        [shape.discovery]: { issuer: shape.issuer, jwks_uri: shape.keys },
        [shape.keys]: { keys },
      }),
    });
    for (const [what, claims, header, expected = "acme"] of shape.tokens)
      expect(await site.whoIs(await bearer(claims, header)), `${what} token`).toBe(expected);
  },
);

test("the recipe for opaque tokens admits access tokens, even without exp, and no others", async () => {
  const site = await Site.start(settingsFor(RECIPES["opaque tokens"], "north", "read"), {
    env: { INTROSPECTION_SECRET: "s" },
    outboundService: async (request) =>
      Response.json(INTROSPECTIONS[new URLSearchParams(await request.text()).get("token")][1]),
  });
  for (const [i, [what, , expected = "acme"]] of INTROSPECTIONS.entries())
    expect(await site.whoIs({ authorization: `Bearer ${i}` }), what).toBe(expected);
});

describe("a jwt entry", () => {
  const ISSUER = "https://login.cardseal.dev";
  const AUTH = {
    type: "jwt",
    issuer: ISSUER,
    jwksUrl: `${ISSUER}/keys`,
    audience: "agent",
    tenantClaim: "org",
  };
  async function start(auth, more = {}, keys = [jwk]) {
    const site = await Site.start(withTokens({ ...AUTH, ...auth }, more), {
      outboundService: serving({ [AUTH.jwksUrl]: { keys } }),
    });
    const headers = (claims, header) => bearer({ iss: ISSUER, aud: "agent", org: "acme", ...claims }, header);
    return {
      site,
      who: async (...token) => site.whoIs(await headers(...token)),
      skills: async (claims) =>
        skillIds((await site.fetch("/extendedAgentCard", { headers: await headers(claims) })).json),
    };
  }

  test("takes a tenant claim that names exactly one, and guesses at no other", async () => {
    const { who, site } = await start({}, { unlistedTenants: {} });
    for (const org of ["4711", 4711, [4711], ["4711", 4711], { 4711: {} }, [{ 4711: { id: "x" } }]])
      expect(await who({ org }), JSON.stringify(org)).toBe("4711");
    for (const org of [
      ["a", "b"],
      { a: {}, b: {} },
      ["a", null],
      [["a"]],
      { id: "a" },
      [],
      {},
      "",
      [""],
      true,
      null,
      1.5,
      2 ** 53,
    ])
      expect(await who({ org }), JSON.stringify(org)).toBe(401);
    expect(site.logs).toContain("oauth: a tenant claim that names several");
  });

  test("reads a claim by its very name first, and else by its path", async () => {
    const { who } = await start({
      tenantClaim: "https://x.dev/app.org.id",
      claims: { "plan.names": "paid" },
    });
    const plan = { names: ["beta", "paid"] };
    const nested = { "https://x.dev/app": { org: { id: "globex" } } };
    expect(await who({ plan, ...nested })).toBe("globex");
    expect(await who({ plan, ...nested, "https://x.dev/app.org.id": "acme" })).toBe("acme");
    expect(await who({ plan, ...nested, "https://x.dev/app.org.id": null })).toBe(401);
    expect(await who({ plan: { names: ["unpaid"] }, ...nested })).toBe(401);
    expect(await who({ plan: { names: "beta paid" }, ...nested })).toBe(401);
  });

  test("never fails on a claim that is an object with a member named toString", async () => {
    const { who } = await start({}, {}, [{ ...jwk, issuer: "other" }]);
    for (const name of ["jti", "tid", "aud", "org", "scope", "nbf", "typ", "iss"])
      expect(await who({ [name]: { toString: 0 } }), name).toBe(401);
  });

  test("finds nothing that a claim only inherits", async () => {
    const { who } = await start({ tenantClaim: "org.constructor.name" }, { unlistedTenants: {} });
    expect(await who({ org: {} })).toBe(401);
  });

  test("joins the scopes of several claims, and a mapped scope counts only under the token's names", async () => {
    const { skills } = await start({
      scopeClaim: ["scope", "realm_access.roles"],
      scopes: { write: ["Write", "editor"] },
    });
    expect(await skills({ scope: "a Write" })).toContain("write");
    expect(await skills({ scope: "a", realm_access: { roles: ["editor"] } })).toContain("write");
    expect(await skills({ scope: "write", scp: "Write" })).not.toContain("write");
  });

  test("allows a minute on nbf and iat, and none on exp", async () => {
    const { who } = await start({});
    expect(await who({ nbf: now() + 50, iat: now() + 50 })).toBe("acme");
    for (const claims of [{ nbf: now() + 75 }, { iat: now() + 75 }, { exp: now() - 1 }, { exp: undefined }])
      expect(await who(claims), JSON.stringify(claims)).toBe(401);
  });

  test("with tokenType wants that typ, in any of its spellings", async () => {
    const { who } = await start({ tokenType: "at+jwt" });
    const types = ["at+jwt", "application/AT+JWT", "JWT", undefined];
    expect(await Promise.all(types.map((typ) => who({}, { typ })))).toEqual(["acme", "acme", 401, 401]);
  });

  test("with several issuers takes just those, and a key of one directory signs for no other", async () => {
    const issuer = ["acme", "globex"].map((tid) => `${ISSUER}/${tid}/v2.0`);
    const { who } = await start({ issuer: [...issuer, "plain"] }, {}, [
      jwk,
      { ...jwk, kid: "acme", issuer: issuer[0] },
    ]);
    expect([
      await who({ iss: "plain" }),
      await who({ iss: "plain/" }),
      await who({ iss: undefined }),
    ]).toEqual(["acme", 401, 401]);
    const signedForAcme = (iss, tid) => who({ iss, tid, azp: "c" }, { kid: "acme" });
    expect(await signedForAcme(issuer[0], "acme")).toBe("acme");
    expect([await signedForAcme(issuer[1], "globex"), await signedForAcme(issuer[1], "acme")]).toEqual([
      401, 401,
    ]);
  });

  test("is refused at build if an issuer is no URL and nothing says where the keys are", async () => {
    const { findings } = await compileConfig(
      withTokens({ ...AUTH, jwksUrl: undefined, issuer: [ISSUER, "plain"] }),
    );
    expect(findings).toMatchObject([{ level: "error", message: expect.stringContaining("unless jwksUrl") }]);
  });
});

test.each([
  ["basic", "a-b_c.d~e", (header) => header === `Basic ${btoa("my-client:a-b_c.d~e")}`],
  [
    "basic",
    "a+b%c é:",
    (header) => decodeURIComponent(atob(header.slice(6)).replaceAll("+", " ")) === "my-client:a+b%c é:",
  ],
  [
    "post",
    "a+b/c=",
    (header, form) =>
      !header && form.get("client_id") === "my-client" && form.get("client_secret") === "a+b/c=",
  ],
])("clientAuth: %s gets the secret %s to a provider whole", async (clientAuth, secret, isRight) => {
  const { url } = await listen(async (request, response) => {
    const form = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
    if (isRight(request.headers.authorization, form))
      send(response, 200, { active: true, aud: "agent", org: "acme" });
    else send(response, 401, { error: "invalid_client" });
  });
  const auth = {
    type: "introspection",
    url,
    clientId: "my-client",
    clientSecretEnv: "S",
    clientAuth,
    audience: "agent",
    tenantClaim: "org",
  };
  const site = await Site.start(withTokens(auth), { env: { S: secret } });
  expect(await site.whoIs({ authorization: "Bearer opaque" })).toBe("acme");
});

test("check warns of a scope that Entra's tokens never hold, and of a mapping that nothing uses", async () => {
  const warningsFor = async (scopes) => {
    const auth = { oauth: { ...RECIPES["Entra ID"].oauth, scopes } };
    const { findings } = await compileConfig(settingsFor(auth, "x", "api://app/read"));
    return findings.filter(({ rule }) => rule === "scope-mismatch").map(({ fix }) => fix);
  };
  expect(await warningsFor(undefined)).toEqual([
    expect.stringContaining('scopes: { "api://app/read": "read" }'),
  ]);
  expect(await warningsFor({ view: "api://app/read" })).toHaveLength(2);
  expect(await warningsFor({ "api://app/read": "read" })).toEqual([]);
});
