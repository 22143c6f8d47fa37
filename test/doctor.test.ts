import { AgentCard, generateAgentCardSignature } from "@a2a-js/sdk";
import { agentCardHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { expect, test } from "vitest";
import { createResolver } from "../src/client/index.ts";
import { EVERY_INTERFACE, sdkAgent } from "./support/agent.ts";
import { apiKeyScheme, card, endpoint, skill, tenantSettings } from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { listen, send, textOf } from "./support/http.ts";
import { newSigner } from "./support/signing.ts";
import { CARD, JWKS, keyOf, Site } from "./support/site.ts";

const AS_ACME = ["--tenant", "acme", "--header", `X-API-Key: ${keyOf("acme")}`];
async function examine(url, ...flags) {
  const result = await cli(["doctor", url, "--json", ...flags]);
  const { checks } = result.json();
  const ids = (...statuses) => [
    ...new Set(checks.filter(({ status }) => statuses.includes(status)).map(({ id }) => id)),
  ];
  return { code: result.code, checks, faults: ids("warn", "fail"), passed: ids("pass") };
}

const capabilities = {
  streaming: true,
  extendedAgentCard: true,
  extensions: [{ uri: "urn:must:v1", required: true }],
};
async function workerBefore(agent, supportedInterfaces = EVERY_INTERFACE) {
  const upstream = (await listen(agent.app)).url;
  return (await Site.start(tenantSettings({ card: { capabilities, supportedInterfaces }, upstream }))).url;
}

test.each([0, 1, 2, 3])(
  "doctor passes our Worker in front of a real agent, with interface %i preferred",
  async (first) => {
    let messages = 0;
    const counting = [
      express.json(),
      (request, _, next) => {
        if (JSON.stringify(request.body ?? "").includes("ping")) messages++;
        next();
      },
    ];
    const url = await workerBefore(
      sdkAgent(card({ capabilities, supportedInterfaces: EVERY_INTERFACE }), { before: counting }),
      [...new Set([EVERY_INTERFACE[first], ...EVERY_INTERFACE])],
    );
    expect([(await examine(url)).faults, messages]).toEqual([[], 0]);
    const { code, checks, passed } = await examine(url, ...AS_ACME, "--send", "ping");
    expect([
      code,
      checks.filter(
        ({ status, id }) => status !== "pass" && !["root", "https", "calls", "origin"].includes(id),
      ),
    ]).toEqual([0, []]);
    expect(passed).toEqual(
      expect.arrayContaining([
        "dialect-python-0.3",
        "extended-signature",
        "send",
        "streaming",
        "extensions-enforced",
        "extensions-echoed",
      ]),
    );
  },
);

test("doctor finds an agent that does not stream, enforce or echo as its card says", async () => {
  const url = await workerBefore(
    sdkAgent(card({ supportedInterfaces: EVERY_INTERFACE }), { echoesExtensions: false }),
  );
  expect(await examine(url, ...AS_ACME, "--send", "ping")).toMatchObject({
    code: 1,
    faults: ["extensions-echoed", "extensions-enforced", "streaming"],
  });
});

/** A sound agent, but for what `fault` changes. */
async function mockAgent(fault = {}) {
  const seen = [];
  const { url } = await listen(async (request, response) => {
    seen.push(request.headers["x-api-key"]);
    const cors = fault.cors ?? { "access-control-allow-origin": "*", "access-control-allow-headers": "*" };
    if (request.url.endsWith("jwks.json")) return send(response, 200, signer.jwks);
    if (request.url.endsWith("agent-card.json")) {
      const isSame = request.headers["if-none-match"] === '"1"' && !fault.ignoresEtag;
      const headers = { ...cors, "cache-control": "max-age=60", etag: '"1"', ...fault.headers };
      return send(
        response,
        isSame ? 304 : 200,
        isSame ? "" : text,
        Object.fromEntries(Object.entries(headers).filter(([, value]) => value)),
      );
    }
    const isCardCall = (await textOf(request)).includes("Extended");
    if (!isCardCall)
      return send(response, ...(fault.task ?? [200, { jsonrpc: "2.0", id: 1, error: { code: -32001 } }]));
    if (!request.headers["x-api-key"]) return send(response, ...(fault.anonymous ?? [401, {}]));
    send(response, 200, `{"result":${await signer.sign(source, { aud: fault.aud ?? "acme" })}}`, {
      "cache-control": fault.extendedCaching ?? "no-store",
    });
  });
  const signer = await newSigner("ES256", url);
  const source = card({
    name: "Café",
    capabilities: { extendedAgentCard: true },
    securitySchemes: { key: apiKeyScheme() },
    supportedInterfaces: [{ ...endpoint(), url }],
    ...fault.card,
  });
  const signed = JSON.parse(await signer.sign(source));
  const text = JSON.stringify({ ...signed, ...fault.edit?.(signed) });
  return { url, seen };
}

test.each([
  [[], {}],
  [["content-type"], { headers: { "content-type": "text/html" } }],
  [["cache-control"], { headers: { "cache-control": "" } }],
  [["etag"], { headers: { etag: "" } }],
  [["not-modified"], { ignoresEtag: true }],
  [["cors"], { cors: { "access-control-allow-origin": "*" } }],
  [
    ["cors"],
    { cors: { "access-control-allow-origin": "https://one.invalid", "access-control-allow-headers": "*" } },
  ],
  [["signature"], { edit: () => ({ version: "1.0.1" }) }],
  [["signature"], { edit: () => ({ signatures: [] }) }],
  [["dialect-python-1.1"], { edit: ({ signatures }) => ({ signatures: signatures.slice(0, 1) }) }],
  [["duplicate-entry"], { card: { skills: [skill("a"), skill("a")] } }],
  [["interface"], { task: [502, "Bad gateway"] }],
  [["extended-anonymous"], { anonymous: [200, { result: card() }] }],
  [["extended-answered"], { anonymous: [200, { error: { code: -32007 } }] }],
  [["extended-caching"], { extendedCaching: "public, max-age=60" }],
  [["extended-signature"], { aud: "globex" }],
])("doctor finds %j in a mock", async (faults, fault) => {
  expect((await examine((await mockAgent(fault)).url, ...AS_ACME)).faults).toEqual(faults);
});

test("doctor refuses plain http off this machine", async () => {
  expect(await cli(["doctor", "http://agent.invalid"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not an https URL"),
  });
});

test("doctor sends credentials only to the origin that was named, unless told otherwise", async () => {
  const other = await mockAgent();
  const { url } = await mockAgent({ card: { supportedInterfaces: [{ ...endpoint(), url: other.url }] } });
  await examine(url, ...AS_ACME, "--send", "ping");
  expect([other.seen.length > 2, other.seen.filter(Boolean)]).toEqual([true, []]);
  await examine(url, ...AS_ACME, "--trust-origin", other.url);
  expect(other.seen).toContain(keyOf("acme"));
});

test("doctor finds the changing ETag of the SDK's own signing server", async () => {
  const app = express();
  const { url } = await listen(app);
  const { privateKey, kid, jwks } = await newSigner();
  const sign = generateAgentCardSignature(privateKey, { alg: "ES256", typ: "JOSE", kid, jku: `${url}/keys` });
  const source = AgentCard.fromJSON(card({ supportedInterfaces: [{ ...endpoint(), url }] }));
  app
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: () => sign(source) }))
    .get("/keys", (_, response) => response.json(jwks));
  expect((await examine(url)).checks).toEqual(
    expect.arrayContaining([
      { id: "etag", status: "fail", message: expect.stringContaining("changes on every request") },
      expect.objectContaining({ id: "signature", status: "pass" }),
    ]),
  );
});

test("doctor and the resolver get a 304 from a stock Express agent", async () => {
  const statuses = [];
  const app = express().get(CARD, async (_, response) => {
    response
      .on("finish", () => statuses.push(response.statusCode))
      .type("json")
      .send(text);
  });
  const { url } = await listen(app.get(JWKS, (_, response) => response.json(signer.jwks)));
  const signer = await newSigner("ES256", url);
  const text = await signer.sign(card({ supportedInterfaces: [{ ...endpoint(), url }] }));
  const resolver = createResolver();
  await resolver.resolve(url);
  await resolver.resolve(url);
  expect(statuses).toEqual([200, 304]);
  expect((await examine(url)).passed).toContain("not-modified");
});

test("doctor fails a hybrid whose flat members say less than Python 1.x needs to verify it", async () => {
  const { url } = await listen((request, response) =>
    send(response, 200, request.url === JWKS ? signer.jwks : text),
  );
  const signer = await newSigner("ES256", url);
  const flow = { authorizationUrl: url, tokenUrl: url, scopes: { r: "Read" } };
  const scheme = {
    type: "oauth2",
    flows: { authorizationCode: flow },
    oauth2SecurityScheme: { flows: { authorizationCode: { ...flow, pkceRequired: true } } },
  };
  const supportedInterfaces = [{ ...endpoint("JSONRPC", "0.3"), url }];
  const text = await signer.sign(card({ supportedInterfaces, url, securitySchemes: { scheme } }));
  expect((await examine(url)).faults).toContain("dialect-python-1.1");
});
