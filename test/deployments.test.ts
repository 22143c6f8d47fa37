import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { gzipSync } from "node:zlib";
import { SendMessageRequest } from "@a2a-js/sdk";
import * as current from "@a2a-js/sdk/client";
import * as older from "a2a-sdk-0.3/client";
import express from "express";
import { describe, expect, test } from "vitest";
import { relay } from "../src/agent/relay.ts";
import { verifyingFetch } from "../src/client/index.ts";
import { EVERY_INTERFACE, sdkAgent } from "./support/agent.ts";
import { apiKeyScheme, oauthScheme, skillIds, tenantSettings } from "./support/cards.ts";
import { listen, send, textOf } from "./support/http.ts";
import { keyOf, Site } from "./support/site.ts";
import { freePort } from "./support/workerd.js";

const settings = (more = {}) =>
  tenantSettings({
    card: {
      supportedInterfaces: EVERY_INTERFACE,
      securitySchemes: { key: apiKeyScheme(), oauth: oauthScheme() },
    },
    ...more,
  });

/** Passes requests on as they are, with `edit` applied to each answer's text if it is given. */
function proxyTo(originOf, edit = undefined) {
  return (request, response) => {
    const { method, headers, url } = request;
    const outgoing = httpRequest(
      originOf(url) + url,
      { method, headers: { ...headers, "accept-encoding": "identity" } },
      async (answer) => {
        if (edit) return send(response, answer.statusCode, edit(await textOf(answer), request));
        response.writeHead(answer.statusCode, answer.headers);
        answer.pipe(response);
      },
    );
    request.pipe(outgoing.on("error", () => response.destroy()));
  };
}

async function inFront() {
  const agent = sdkAgent(settings().card);
  const site = await Site.start(settings({ upstream: (await listen(agent.app)).url }));
  return { agent, url: site.url };
}

/** A zone whose routes send a few paths to the Worker, and the rest to the agent with its relay. */
async function beside(edit = undefined) {
  const [zonePort, workerPort] = [await freePort(), await freePort()];
  const url = `http://127.0.0.1:${zonePort}`;
  await Site.start(settings(), { port: workerPort, publicPort: zonePort });
  const agent = sdkAgent(settings().card, { before: [relay({ url })] });
  const origin = await listen(agent.app);
  await listen(
    proxyTo(
      (path) =>
        /^\/(\.well-known|extendedAgentCard)/.test(path) ? `http://127.0.0.1:${workerPort}` : origin.url,
      edit,
    ),
    { port: zonePort },
  );
  return { agent, url };
}

const asTenant =
  (tenant, inner = fetch) =>
  (input, init) =>
    inner(input, { ...init, headers: { ...init?.headers, "x-api-key": keyOf(tenant) } });
const SDKS = {
  "1.3.0": {
    sdk: current,
    message: (text) =>
      SendMessageRequest.fromJSON({
        message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] },
      }),
  },
  "0.3.14": {
    sdk: older,
    message: (text) => ({
      message: {
        kind: "message",
        messageId: crypto.randomUUID(),
        role: "user",
        parts: [{ kind: "text", text }],
      },
    }),
  },
};
function connect(sdk, binding, url, fetchImpl) {
  const Transport = binding === "JSONRPC" ? sdk.JsonRpcTransportFactory : sdk.RestTransportFactory;
  return new sdk.ClientFactory({
    transports: [new Transport({ fetchImpl })],
    cardResolver: new sdk.DefaultAgentCardResolver({ fetchImpl }),
  }).createFromUrl(url);
}
const CLIENTS = Object.keys(SDKS).flatMap((version) =>
  ["JSONRPC", "HTTP+JSON"].map((binding) => [version, binding]),
);

describe.each([
  ["in front of", inFront],
  ["beside", beside],
])("with the Worker %s the agent", (_, deploy) => {
  test.each(CLIENTS)(
    "the SDK %s over %s discovers it, gets its own card, sends and streams",
    async (version, binding) => {
      const { agent, url } = await deploy();
      const { sdk, message } = SDKS[version];
      const verified = [];
      const verifying = verifyingFetch(url, {
        tenant: "globex",
        onVerified: ({ tenant }) => verified.push(tenant),
      });
      for (const [tenant, inner] of [
        ["acme", fetch],
        ["globex", verifying],
      ]) {
        const client = await connect(sdk, binding, url, asTenant(tenant, inner));
        expect(skillIds(await client.getAgentCard()).at(-1)).toBe(`for-${tenant}`);
        expect(JSON.stringify(await client.sendMessage(message("hello")))).toContain("echo: hello");
        // The agent sends its second event only after the first has arrived here.
        const stream = client.sendMessageStream(message("slowly"));
        expect((await stream.next()).done).toBe(false);
        agent.release();
        expect([(await stream.next()).done, (await stream.next()).done]).toEqual([false, true]);
      }
      expect(verified).toEqual([undefined, "globex"]);
      await expect((await connect(sdk, binding, url, asTenant("nobody"))).getAgentCard()).rejects.toThrow();
    },
  );
});

test.each(CLIENTS)(
  "with the verifying fetch, the SDK %s over %s fails when a proxy edits tokenUrl",
  async (version, binding) => {
    let victim;
    const { url } = await beside((text) =>
      text.includes(victim) ? text.replaceAll("login.cardseal.dev", "evil.invalid") : text,
    );
    const start = () =>
      connect(SDKS[version].sdk, binding, url, asTenant("acme", verifyingFetch(url, { tenant: "acme" })));
    victim = "tokenUrl";
    await expect(start()).rejects.toMatchObject({ code: "altered" });
    victim = "for-acme";
    await expect((await start()).getAgentCard()).rejects.toMatchObject({ code: "altered" });
  },
);

/** Starts a POST, and finishes it only once the far end has had its first part. */
async function uploadInTwoParts(url, headers, hasStarted) {
  const half = Buffer.alloc(10 * 1024 * 1024, "x");
  const request = httpRequest(url, { method: "POST", headers });
  request.write(half);
  await hasStarted;
  request.end(half);
  return textOf((await once(request, "response"))[0]);
}
const countingBytes = (started) => async (request, response) => {
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    started.resolve();
  }
  response.end(String(size));
};
const signal = () => {
  const box = {};
  box.promise = new Promise((resolve) => Object.assign(box, { resolve }));
  return box;
};
const UPLOADS = [
  ["of known length", { "content-length": 20 * 1024 * 1024 }],
  ["in chunks", {}],
];

describe("forwarding", () => {
  test.each(UPLOADS)("does not buffer a 20 MB upload %s", async (_, headers) => {
    const started = signal();
    const site = await Site.start(settings({ upstream: (await listen(countingBytes(started))).url }));
    expect(await uploadInTwoParts(`${site.url}/a2a`, headers, started.promise)).toBe(
      String(20 * 1024 * 1024),
    );
  });

  test("changes no body, follows no redirect, reaches no other host, and keeps the admin prefix to itself", async () => {
    const seen = [];
    const elsewhere = await listen((_, response) => response.end(String(seen.push("elsewhere"))));
    const upstream = await listen(async (request, response) => {
      seen.push(`${request.method} ${request.url} ${request.headers.authorization} ${await textOf(request)}`);
      response
        .writeHead(307, { location: elsewhere.url, "content-encoding": "gzip", "cache-control": "max-age=5" })
        .end(gzipSync("moved"));
    });
    const site = await Site.start(settings({ upstream: upstream.url }));
    const body = '{ "method": "SendMessage", "params": "GetExtendedAgentCard" }';
    const answer = await site.fetch("/a2a?x=%2F", {
      method: "POST",
      body,
      headers: { authorization: "Bearer theirs" },
    });
    expect(answer).toMatchObject({
      status: 307,
      text: "moved",
      headers: { location: elsewhere.url, "cache-control": "private, max-age=5" },
    });
    const sneaky = `/${elsewhere.url.slice(6)}/x`;
    for (const path of [
      "/",
      sneaky,
      "/_admin",
      "/_admin/nothing",
      "/%5Fadmin/keys",
      "//_admin/keys",
      "/_admin%2Fkeys",
    ])
      await site.fetch(path);
    expect(seen).toEqual([
      `POST /a2a?x=%2F Bearer theirs ${body}`,
      "GET / undefined ",
      `GET ${sneaky} undefined `,
    ]);
    upstream.close();
    expect((await site.fetch("/a2a")).status).toBe(502);
  });

  test("passes on a GET that declares an empty body", async () => {
    const site = await Site.start(
      settings({ upstream: (await listen((_, response) => response.end("fine"))).url }),
    );
    const request = httpRequest(`${site.url}/x`, { headers: { "content-length": 0 } }).end();
    expect(await textOf((await once(request, "response"))[0])).toBe("fine");
  });

  test("ends a loop back to the Worker", async () => {
    const alias = await listen(proxyTo(() => site.url));
    const site = await Site.start(settings({ upstream: alias.url }));
    expect((await site.fetch("/anything")).status).toBe(508);
  });
});

describe("the relay", () => {
  const call = {
    method: "POST",
    headers: { "content-type": "application/json", "x-api-key": keyOf("acme") },
    body: '{"jsonrpc":"2.0","id":7,"method":"GetExtendedAgentCard"}',
  };
  const plain = (middleware, handler) => (request, response) =>
    middleware(request, response, () => handler(request, response));
  const echo = async (request, response) => response.end(await textOf(request));

  test("returns the Worker's bytes, status and headers, in a plain server or behind a body parser", async () => {
    const site = await Site.start();
    const direct = await site.rpc({}, call.headers);
    for (const handler of [
      plain(relay(site), echo),
      express().use(express.json()).use("/a2a", relay(site)),
    ]) {
      const { url } = await listen(handler);
      const relayed = await fetch(`${url}/a2a`, call);
      expect([await relayed.text(), relayed.headers.get("cache-control")]).toEqual([
        direct.text,
        "private, no-store",
      ]);
      const refused = await fetch(`${url}/a2a`, { ...call, headers: { "content-type": "application/json" } });
      expect([refused.status, refused.headers.has("www-authenticate")]).toEqual([401, true]);
    }
  });

  test("leaves every other body for the agent, and says when it cannot reach the Worker", async () => {
    const { url } = await listen(plain(relay({ url: `http://127.0.0.1:${await freePort()}` }), echo));
    for (const body of ["", "{", '{"method":"SendMessage"}', "x".repeat(65_536), "x".repeat(200_000)]) {
      expect(await (await fetch(url, { method: "POST", body })).text()).toBe(body);
      expect(
        await (await fetch(url, { method: "POST", body: new Blob([body]).stream(), duplex: "half" })).text(),
      ).toBe(body);
    }
    expect((await fetch(url, call)).status).toBe(503);
  });

  test.each(UPLOADS)("does not buffer a 20 MB upload %s", async (_, headers) => {
    const started = signal();
    const { url } = await listen(plain(relay({ url: "http://127.0.0.1:1" }), countingBytes(started)));
    expect(await uploadInTwoParts(url, headers, started.promise)).toBe(String(20 * 1024 * 1024));
  });

  test("leaves the end of an empty chunked body for the agent to see", async () => {
    const { url } = await listen(
      plain(relay({ url: "http://127.0.0.1:1" }), (request, response) =>
        request.on("end", () => response.end("ended")).resume(),
      ),
    );
    for (const delay of [0, 50]) {
      const request = httpRequest(url, { method: "POST", headers: { "transfer-encoding": "chunked" } });
      if (delay) request.flushHeaders();
      setTimeout(() => request.end(), delay);
      expect(await textOf((await once(request, "response"))[0])).toBe("ended");
    }
  });

  test("ends a loop when the Worker's route is missing", async () => {
    const port = await freePort();
    const { url } = await listen(plain(relay({ url: `http://127.0.0.1:${port}` }), echo), { port });
    expect((await fetch(`${url}/a2a`, call)).status).toBe(508);
  });
});
