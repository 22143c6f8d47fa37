import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import express from "express";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { userBuilder } from "../src/agent/index.ts";
import { sdkAgent } from "./support/agent.ts";
import {
  apiKeyScheme,
  card,
  endpoint,
  gatedSettings,
  httpScheme,
  ORIGIN,
  oauthScheme,
  skill,
} from "./support/cards.ts";
import { BIN, cli, run, serve } from "./support/cli.ts";
import { mockCloudflare } from "./support/cloudflare-api.ts";
import { longTest } from "./support/effort.ts";
import { listen } from "./support/http.ts";
import { folder, installedFolder, ROOT } from "./support/scratch.ts";
import { CARD, keyOf, SECRETS, Site } from "./support/site.ts";
import { freePort, startWorkerd } from "./support/workerd.js";

const WRANGLER = join(ROOT, "node_modules/wrangler/bin/wrangler.js");
const read = (...path) => readFileSync(join(...path), "utf8");

const GREETERS = {
  Express: (cwd, url, port) =>
    serve(process.execPath, ["express.js"], { cwd, env: { AGENT_URL: url, PORT: port }, until: /Listening/ }),
  Hono: (cwd, url, port) =>
    serve(
      process.execPath,
      [
        WRANGLER,
        "dev",
        "--ip",
        "127.0.0.1",
        "--port",
        port,
        "--inspector-port",
        "0",
        "--var",
        `AGENT_URL:${url}`,
      ],
      { cwd: join(cwd, "hono"), until: /Ready on/ },
    ),
  Python: (cwd, url, port) =>
    serve("/usr/bin/python3", ["-m", "uvicorn", "asgi:app", "--port", port], {
      cwd,
      env: { AGENT_URL: url },
      until: /running on/,
    }),
};

longTest.for(Object.keys(GREETERS))(
  "the %s example greets the tenant, and refuses a skill that is not on its card",
  async (name) => {
    const cwd = installedFolder();
    cpSync(join(ROOT, "examples/greeter"), cwd, {
      recursive: true,
      filter: (file) => !/\/(keys|\.cardseal|\.wrangler)$/.test(file),
    });
    const [port, agentPort] = [String(await freePort()), String(await freePort())];
    const [url, origin] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${agentPort}`];
    await Promise.all([
      GREETERS[name](cwd, url, agentPort),
      serve(process.execPath, [BIN, "dev", "--port", port, "--upstream", origin], {
        cwd,
        until: /keys rotate/,
      }),
    ]);
    const admin = async (...args) => (await cli([...args, "--url", url], { cwd })).stdout.trim();
    await admin("tenants", "apply", "tenants.yaml");
    const keys = {
      acme: await admin("tenants", "issue-key", "acme"),
      globex: await admin("tenants", "issue-key", "globex"),
    };
    const client = await new ClientFactory().createFromUrl(url);
    const say = async (tenant, text) => {
      const request = SendMessageRequest.fromJSON({
        message: { messageId: "1", role: "ROLE_USER", parts: [{ text }] },
      });
      return (await client.sendMessage(request, { serviceParameters: { "X-API-Key": keys[tenant] } }))
        .parts[0].content.value;
    };
    expect(await say("globex", "greet")).toBe("Hello, globex.");
    expect(await say("globex", "shout")).toBe("That skill is not on your card.");
    await admin("keys", "rotate");
    expect(await say("acme", "shout")).toBe("HELLO, ACME!");
    const doctor = await cli([
      "doctor",
      url,
      "--tenant",
      "acme",
      "--header",
      `X-API-Key: ${keys.acme}`,
      "--origin",
      origin,
    ]);
    expect(doctor.stdout).toMatch(
      /pass +cardseal authenticates the calls.*pass .*does not serve a caller who goes round/s,
    );
    expect(doctor.code, doctor.all).toBe(0);
  },
);

test("doctor tells of the gate, an origin that answers without it, a card that has drifted, and the tenant's own interface", async () => {
  const port = await freePort();
  const profiles = {
    pro: { card: { supportedInterfaces: [endpoint("JSONRPC", "1.0", "/t/{tenant.id}/a2a")] } },
  };
  const settings = gatedSettings("", { profiles });
  async function examine({ own, more, ...options }) {
    const app = express().get(CARD, (_, response) => response.json({ ...settings.card, ...own }));
    const { url: origin } = await listen(app.use(sdkAgent(settings.card, options).app));
    const site = await Site.start({ ...settings, upstream: origin, ...more }, { port });
    const flags = [
      "--origin",
      origin,
      "--tenant",
      "acme",
      "--header",
      `X-API-Key: ${keyOf("acme")}`,
      "--json",
    ];
    const { checks } = (await cli(["doctor", site.url, ...flags])).json();
    await site.close();
    return (id) =>
      checks.filter((check) => check.id === id).map(({ status, message }) => `${status} ${message}`);
  }
  const own = { supportedInterfaces: [{ ...endpoint(), url: "http://localhost:1/a2a" }] };
  const sound = await examine({ own, userBuilder: userBuilder({ url: `http://127.0.0.1:${port}` }) });
  for (const id of ["calls", "origin", "drift"]) expect(sound(id)[0]).toMatch(/^pass/);
  expect(sound("interface")[1], "this agent has nothing at that path").toMatch(
    /^fail.*\/t\/acme\/a2a does not answer/,
  );

  const careless = await examine({ own: { ...own, skills: [skill("new")] } });
  expect(careless("origin")[0]).toMatch(/^fail.*serves callers who go round/);
  expect(careless("drift")[0]).toMatch(/^warn.*Added the skill "new"/);
  expect((await examine({ own, more: { calls: "pass" } }))("calls")[0]).toMatch(
    /^warn.*takes anonymous calls/,
  );
});

const requiring = (securitySchemes) =>
  card({
    securitySchemes,
    securityRequirements: Object.keys(securitySchemes).map((name) => ({ schemes: { [name]: {} } })),
  });

test.each([
  ["the starter", undefined, [], { upstream: "route", calls: "authenticate" }],
  [
    "a card with a key and a password",
    requiring({ k: apiKeyScheme(), b: httpScheme("Basic") }),
    [],
    { upstream: "route", calls: "authenticate" },
  ],
  [
    "a card that needs a provider",
    requiring({ k: apiKeyScheme(), o: oauthScheme() }),
    [],
    { upstream: "route" },
  ],
  ["a card without requirements", card(), [], { upstream: "route" }],
  ["a gRPC agent", card({ supportedInterfaces: [endpoint(), endpoint("GRPC")] }), [], {}],
  [
    "an agent on another host",
    card({ supportedInterfaces: [{ ...endpoint(), url: "https://agent.other.dev" }] }),
    [],
    {},
  ],
  ["--upstream none", undefined, ["--upstream", "none"], {}],
])("init sets %s up so that it builds", async (_, given, flags, expected) => {
  const cwd = folder(given && { "c.json": given });
  await cli(["init", "--url", ORIGIN, ...(given ? ["--card", "c.json"] : []), ...flags], { cwd });
  const { upstream, calls } = parse(read(cwd, "cardseal.yaml"));
  expect({ upstream, calls }).toEqual(expected);
  expect(await cli(["build"], { cwd })).toMatchObject({ code: 0 });
});

test("build fails if a route or a binding that the gate needs is missing", async () => {
  const cwd = folder();
  await cli(["init", "--url", ORIGIN, "--upstream", "none"], { cwd });
  const config = read(cwd, "cardseal.yaml");
  writeFileSync(join(cwd, "cardseal.yaml"), `${config}upstream: route\ncalls: authenticate\n`);
  expect(await cli(["build"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"agent.cardseal.dev/*",'),
  });
  writeFileSync(join(cwd, "cardseal.yaml"), `${config}upstream: { service: AGENT }\n`);
  expect(await cli(["build"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no service binding AGENT"),
  });
});

const OWN_WORKER = `import { verifyCaller } from "cardseal/agent";
export const marker = () => {};
export default {
  async fetch(request, env) {
    const caller = await verifyCaller(request.headers, env.CARDSEAL);
    return new Response(caller.tenant + " " + (await request.text()));
  },
};`;

longTest.each([
  [
    "wrangler.toml",
    '# mine\nname = "shop"\nmain = "src/index.js" # here\ncompatibility_date = "2026-04-26"\n\n[build]\ncommand = \'echo own\'\n\n[[kv_namespaces]]\nbinding = "MINE"\nid = "1"\n',
  ],
  [
    "wrangler.jsonc",
    '// mine\n{\n\t"name": "shop",\n\t"main": "src/index.js",\n\t"compatibility_date": "2026-04-26",\n\t"kv_namespaces": [/* mine too */ { "binding": "MINE", "id": "1" }],\n}\n',
  ],
])("init adds cardseal to a Worker that has a %s", async (name, text) => {
  const [cwd, api] = [installedFolder({ [name]: text, "src/index.js": OWN_WORKER }), await mockCloudflare()];
  expect(await cli(["init", "--url", ORIGIN], { cwd })).toMatchObject({ code: 0 });
  expect(read(cwd, name).match(/ mine/g)).toEqual(text.match(/ mine/g));
  const deployed = await run(process.execPath, [WRANGLER, "deploy"], { cwd, env: api.env });
  expect(deployed.code, deployed.all).toBe(0);
  const [{ script, bindings }] = api.uploads;
  expect(bindings.map((each) => each.name).sort()).toEqual(["CARDSEAL_FALLBACK", "CARDSEAL_STORE", "MINE"]);
  const server = await startWorkerd({
    dir: folder(),
    port: await freePort(),
    modules: { "worker.js": script },
    secrets: SECRETS,
  });
  onTestFinished(server.stop);
  const port = String(await freePort());
  await serve(process.execPath, [BIN, "dev", "--port", port], { cwd, until: /issue-key/ });
  for (const [url, env] of [
    [server.url, SECRETS],
    [`http://127.0.0.1:${port}`, {}],
  ]) {
    const admin = (...args) => cli(["tenants", ...args, "--url", url], { cwd, env });
    expect((await admin("create", "acme")).code).toBe(0);
    expect((await admin("create", "acme")).code).toBe(1);
    const post = (headers) => fetch(`${url}/a2a`, { method: "POST", body: "hello", headers });
    expect((await post({})).status).toBe(401);
    expect(await (await post({ "x-api-key": (await admin("issue-key", "acme")).stdout.trim() })).text()).toBe(
      "acme hello",
    );
  }
});

test.each([
  ["class A {}\nexport default A;", ""],
  ['addEventListener("fetch", () => {});', ""],
  ["export default {};", '[env.live]\nmain = "other.js"\n'],
  ["export default {};", '[build]\ncommand = "make"\ncwd = "src"\n'],
])("init leaves a Worker alone that it could not wrap safely (%#)", async (code, more) => {
  const toml = `name = "shop"\nmain = "index.js"\ncompatibility_date = "2026-04-26"\n${more}`;
  const cwd = folder({ "wrangler.toml": toml, "index.js": code });
  expect(await cli(["init", "--url", ORIGIN], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Nothing was written"),
  });
  expect(read(cwd, "wrangler.toml")).toBe(toml);
});

test("doctor does not take the gate's refusal for the agent's answer, nor a 404 for a closed origin", async () => {
  const { url: origin } = await listen(express());
  const site = await Site.start(gatedSettings(origin));
  const statuses = async (...flags) => {
    const { checks } = (await cli(["doctor", site.url, "--json", "--origin", origin, ...flags])).json();
    return ["interface", "origin"].map((id) => checks.find((check) => check.id === id).status);
  };
  expect(await statuses()).toEqual(["skip", "warn"]);
  expect(await statuses("--header", "X-API-Key: wrong")).toEqual(["fail", "warn"]);
});
