import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { createResolver } from "../src/client/index.ts";
import { agentCard, card, fleetSettings, ORIGIN, oldCard, skill, skillIds } from "./support/cards.ts";
import { cli, run, serve } from "./support/cli.ts";
import { mockCloudflare } from "./support/cloudflare-api.ts";
import { longTest } from "./support/effort.ts";
import { fetchAt, listen, send } from "./support/http.ts";
import { samplesOf } from "./support/manual.ts";
import { releasedClient } from "./support/released.ts";
import { folder, installedFolder, ROOT } from "./support/scratch.ts";
import { CARD, storedTenant, withKey } from "./support/site.ts";
import { freePort, startWorkerd } from "./support/workerd.js";

const read = (...path) => readFileSync(join(...path), "utf8");
const wrangler = (cwd, args, env) =>
  run(process.execPath, [join(ROOT, "node_modules/wrangler/bin/wrangler.js"), ...args], { cwd, env });
const pasteOf = async (cwd, ...flags) =>
  (await cli(["build", "--json", ...flags], { cwd })).json().findings.find(({ paste }) => paste)?.paste;

longTest(
  "twelve agents in two environments take one config, two Workers and four secrets",
  async (context) => {
    const released = await releasedClient(context);
    const names = Array.from({ length: 12 }, (_, i) => `desk${i}`);
    const ownHosts = names.slice(9);
    const urlOf = (name, zone) =>
      ownHosts.includes(name) ? `https://${name}.${zone}` : `https://agent.${zone}/${name}`;
    const cwd = installedFolder();
    await cli(["init", "--url", ORIGIN, "--agent", "desk0"], { cwd });
    const settings = fleetSettings({ tenants: {}, profiles: {} });
    settings.agents = Object.fromEntries(
      names.map((name) => [
        name,
        { ...(ownHosts.includes(name) && { url: urlOf(name, "cardseal.dev") }), card: `agents/${name}.json` },
      ]),
    );
    const moved = Object.fromEntries(
      ownHosts.map((name) => [name, { url: urlOf(name, "staging.cardseal.dev") }]),
    );
    settings.environments = { staging: { url: "https://agent.staging.cardseal.dev", agents: moved } };
    writeFileSync(join(cwd, "cardseal.yaml"), stringify(settings));
    for (const name of names)
      writeFileSync(
        join(cwd, `agents/${name}.json`),
        JSON.stringify(agentCard(name, urlOf(name, "cardseal.dev"))),
      );

    // Each build fails first, and passes once its lines are pasted.
    const toml = join(cwd, "wrangler.toml");
    writeFileSync(
      toml,
      read(toml).replace("routes = [\n", `routes = [\n${(await pasteOf(cwd)).join("\n")}\n`),
    );
    appendFileSync(toml, `\n${(await pasteOf(cwd, "--env", "staging")).join("\n")}\n`);

    const allSecrets = new Set();
    for (const [zone, flags, suffix] of [
      ["cardseal.dev", [], ""],
      ["staging.cardseal.dev", ["--env", "staging"], ".staging"],
    ]) {
      const api = await mockCloudflare();
      await cli(["secrets", ...flags], { cwd });
      const deployed = await wrangler(
        cwd,
        ["deploy", ...flags, "--secrets-file", `keys/secrets${suffix}.json`],
        api.env,
      );
      expect(deployed.code, deployed.all).toBe(0);
      expect(api.uploads).toHaveLength(1);
      const [{ script, bindings }] = api.uploads;
      const secrets = Object.fromEntries(
        bindings.filter(({ type }) => type === "secret_text").map(({ name, text }) => [name, text]),
      );
      for (const text of Object.values(secrets)) allSecrets.add(text);
      const port = await freePort();
      onTestFinished(
        (await startWorkerd({ dir: folder(), port, modules: { "worker.js": script }, secrets })).stop,
      );
      // As on Cloudflare, only what the deployed routes cover reaches the Worker.
      const reach = fetchAt(port);
      const fetch = (input, init) => {
        const url = String(input.url ?? input).replace("https://", "");
        const isRouted = api.routes.some(({ pattern }) => url.startsWith(pattern.replace(/\*$/, "")));
        return isRouted ? reach(input, init) : new Response("the origin", { status: 404 });
      };
      const put = await fetch(`https://agent.${zone}/_admin/tenants/acme`, {
        method: "PUT",
        headers: { authorization: `Bearer ${secrets.CARDSEAL_ADMIN_TOKEN}` },
        body: JSON.stringify(storedTenant("acme")),
      });
      expect(put.status).toBe(200);

      const entries = await createResolver({ fetch }).list(`https://agent.${zone}`);
      expect(entries.map(({ url }) => url)).toEqual(names.map((name) => urlOf(name, zone) + CARD));
      for (const [i, { url }] of entries.entries()) {
        const base = urlOf(names[i], zone);
        const open = await createResolver({ fetch }).resolve(url);
        expect(open.card.supportedInterfaces[0].url).toBe(`${base}/a2a`);
        const factory = new ClientFactory({
          cardResolver: new DefaultAgentCardResolver({ fetchImpl: fetch }),
          transports: [new JsonRpcTransportFactory({ fetchImpl: reach })],
        });
        for (const path of ["", undefined]) {
          const client = await factory.createFromUrl(url, path);
          expect(skillIds(await client.getAgentCard({ serviceParameters: withKey("acme") }))).toEqual([
            `of-${names[i]}`,
          ]);
        }
        const old = released.createResolver({ fetch: reach });
        expect((await old.resolve(url)).card).toEqual(open.card);
        expect((await old.extended(base, { tenant: "acme", headers: withKey("acme") })).tenant).toBe("acme");
      }
      const onAgentsHost = await reach(`https://desk11.${zone}/_admin/status`, {
        headers: { authorization: `Bearer ${secrets.CARDSEAL_ADMIN_TOKEN}` },
      });
      expect(onAgentsHost.status).toBe(404);
    }
    expect(allSecrets.size).toBe(4);
    expect(readdirSync(join(cwd, "agents"))).toHaveLength(12);
  },
);

test("a wrangler environment that would build production's cards stops the build", async () => {
  const cwd = folder();
  await cli(["init", "--url", ORIGIN], { cwd });
  appendFileSync(
    join(cwd, "cardseal.yaml"),
    "environments:\n  staging: { url: https://staging.cardseal.dev }\n",
  );
  expect(await cli(["build"], { cwd })).toMatchObject({
    code: 0,
    all: expect.stringContaining("undeployed-environment"),
  });
  appendFileSync(join(cwd, "wrangler.toml"), '[env.staging]\nroutes = ["staging.cardseal.dev/*"]\n');
  expect(await cli(["build"], { cwd })).toMatchObject({
    code: 1,
    all: expect.stringContaining("does not build with its own --env"),
  });
  for (const command of ["build", "status"])
    expect(await cli([command, "--env", "stagin"], { cwd })).toMatchObject({
      code: 2,
      all: expect.stringContaining('Did you mean "staging"?'),
    });
});

test.each([
  ["no agents", "# mine\nurl: URL   # kept\ncard: c.json"],
  [
    "a block",
    "url: URL\r\nagents:\r\n    # first\r\n    a:\r\n        card: a.json # mine\r\n# next\r\ncache: { maxAge: 1m }\r\n",
  ],
  ["a flow map", "url: URL\nagents: { a: { card: a.json } }\n"],
  ["an empty key", "url: URL\nagents:\ncard: c.json\n"],
  ["JSON", '{\n  "url": "URL",\n  "card": "c.json"\n}\n'],
])("init adds an agent to a config with %s, and keeps what was written", async (kind, text) => {
  const [name, before] = [kind === "JSON" ? "cardseal.json" : "cardseal.yaml", text.replace("URL", ORIGIN)];
  const { url } = await listen((_, response) =>
    send(response, 200, oldCard({ url: "http://0.0.0.0:9000/rpc" })),
  );
  const cwd = folder({ [name]: before, "c.json": card(), "a.json": agentCard("a") });
  const flags = ["init", "--agent", "billing", "--card", url, "--upstream", "https://origin.other.dev"];
  expect(await cli(flags, { cwd })).toMatchObject({ code: 0 });
  const after = read(cwd, name);
  expect(parse(after).agents.billing).toEqual({
    card: "./agents/billing.json",
    upstream: { origin: "https://origin.other.dev", path: "/" },
  });
  for (const comment of before.match(/#[^\n]*/g) ?? []) expect(after).toContain(comment);
  expect(JSON.parse(read(cwd, "agents/billing.json")).supportedInterfaces[0].url).toBe(
    `${ORIGIN}/billing/rpc`,
  );
  expect(await cli(["build"], { cwd })).toMatchObject({ code: 0 });
  expect((await cli(flags, { cwd })).code).toBe(1);
  expect(read(cwd, name)).toBe(after);
});

test("pull writes the running agent's card with its public URLs, and --check only compares", async () => {
  let running = agentCard("billing", "http://localhost:9000/v2");
  const { url } = await listen((_, response) => send(response, 200, running));
  const billing = { card: "billing.json", upstream: { origin: "https://origin.other.dev", path: "/v2" } };
  const environments = { staging: { url: "https://staging.cardseal.dev" } };
  const cwd = folder({
    "cardseal.json": { url: ORIGIN, agents: { billing, other: { card: agentCard("other") } }, environments },
  });
  const pull = (...flags) => cli(["pull", ...flags, "--from", url], { cwd });
  expect(await pull()).toMatchObject({ code: 2, stderr: expect.stringContaining("billing, other") });
  expect(await pull("other")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a file for its card"),
  });
  expect((await pull("billing")).code).toBe(0);
  expect(JSON.parse(read(cwd, "billing.json"))).toEqual(agentCard("billing"));
  expect((await pull("billing", "--check", "--env", "staging")).code).toBe(0);

  running = { ...running, skills: [skill("new")] };
  expect(await pull("billing", "--check")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/breaking +Removed the skill "of-billing"/),
  });
  running.description = `Call it with csk_${"a".repeat(43)}`;
  expect(await pull("billing")).toMatchObject({ code: 1, all: expect.not.stringContaining("a".repeat(43)) });
  expect(JSON.parse(read(cwd, "billing.json"))).toEqual(agentCard("billing"));
});

longTest(
  "the example fleet builds in both environments, starts, and answers the commands that it prints",
  async () => {
    const files = ["cardseal.yaml", "agents/billing.yaml", "agents/support.yaml", "agents/payroll.yaml"];
    const cwd = installedFolder(
      Object.fromEntries(files.map((name) => [name, read(ROOT, "examples/fleet", name)])),
    );
    for (const flags of [[], ["--env", "staging"]])
      expect((await cli(["check", "--strict", ...flags], { cwd })).code).toBe(0);
    const [{ code: short }, { code: tenants }] = samplesOf("docs/agents.md");
    writeFileSync(join(cwd, "short.yaml"), short);
    writeFileSync(join(cwd, "tenants.yaml"), tenants);
    expect(
      (await cli(["check", "tenants.yaml", "--config", "short.yaml", "--env", "staging"], { cwd })).code,
    ).toBe(0);
    const server = await serve("npx", ["cardseal", "dev", "--port", String(await freePort())], {
      cwd,
      until: /--tenant globex.*\n/,
    });
    const printed = server.output.split("\n").filter((line) => /^ {2}(npx|curl)/.test(line));
    const { code, stdout } = await run("bash", ["-ec", printed.join("\n")], { cwd });
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/Verified: Billing.*retiring.*for the tenant globex/s),
    ]);
  },
);
