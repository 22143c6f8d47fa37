import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { card, oldCard } from "./support/cards.ts";
import { cli, run } from "./support/cli.ts";
import { mockCloudflare } from "./support/cloudflare-api.ts";
import { IS_FULL, longTest } from "./support/effort.ts";
import { listen, send } from "./support/http.ts";
import { folder, installedFolder, ROOT } from "./support/scratch.ts";
import { CARD, JWKS, SECRETS, sdkVerifies } from "./support/site.ts";
import { freePort, startWorkerd } from "./support/workerd.js";

const wrangler = (cwd, args, env = {}) =>
  run(process.execPath, [join(ROOT, "node_modules/wrangler/bin/wrangler.js"), ...args], { cwd, env });
const read = (...path) => readFileSync(join(...path), "utf8");
const URL_FLAG = ["--url", "https://agent.cardseal.dev"];

longTest(
  "the bundle that wrangler writes for this repository serves a signed card, and no committed credential opens it",
  async () => {
    const dir = folder();
    expect((await wrangler(ROOT, ["deploy", "--dry-run", "--outdir", dir])).code).toBe(0);
    const script = read(dir, "worker.js");
    expect(gzipSync(script).length).toBeLessThan(150 * 1024);
    expect(read(ROOT, ".cardseal/config.js")).not.toMatch(/sha256:|127\.0\.0\.1/);
    const server = await startWorkerd({
      dir,
      port: await freePort(),
      modules: { "worker.js": script },
      secrets: SECRETS,
    });
    onTestFinished(server.stop);
    const get = async (path) => (await fetch(server.url + path)).json();
    expect([
      await sdkVerifies(await get(CARD), await get(JWKS)),
      (await get("/extendedAgentCard")).error.code,
    ]).toEqual([true, 401]);
  },
);

describe.runIf(IS_FULL)("wrangler deploy, against a mock of Cloudflare's API", () => {
  async function project(...flags) {
    const [cwd, api] = [installedFolder(), await mockCloudflare()];
    api.name = "agent-cardseal-dev-card";
    await cli(["init", ...URL_FLAG, ...flags], { cwd });
    await cli(["secrets"], { cwd });
    return { cwd, api, deploy: (...args) => wrangler(cwd, ["deploy", ...args], api.env) };
  }
  const FIRST = ["--secrets-file", "keys/secrets.json"];

  test("the manual's steps mend a failed first deploy, and leave cardseal", async () => {
    const { cwd, api, deploy } = await project();
    api.refusesUploads = true;
    expect((await deploy(...FIRST)).code).toBe(1);
    api.refusesUploads = false;
    expect((await deploy(...FIRST)).all).toContain("10014");
    const { stdout } = await wrangler(cwd, ["kv", "namespace", "list"], api.env);
    appendFileSync(join(cwd, "wrangler.toml"), `id = "${/"id": "(.*)"/.exec(stdout)[1]}"\n`);
    expect(await deploy(...FIRST)).toMatchObject({ code: 0 });
    expect(api.uploads[0].bindings).toContainEqual(
      expect.objectContaining({ namespace_id: "new-namespace" }),
    );

    expect(await wrangler(cwd, ["delete"], api.env)).toMatchObject({ code: 0 });
    expect(api.writes).toContain(`DELETE /accounts/account/workers/services/${api.name}`);
  });

  test("uploads the bindings, migration, routes and secrets, and a later deploy from another clone keeps the master key", async () => {
    const { cwd, api, deploy } = await project("--upstream", "none");
    expect([(await deploy()).all, api.uploads]).toEqual([expect.stringContaining("CARDSEAL_MASTER_KEY"), []]);
    expect(await deploy(...FIRST)).toMatchObject({ code: 0 });
    const secrets = Object.entries(JSON.parse(read(cwd, "keys/secrets.json")));
    const [first] = api.uploads;
    expect(new Set(first.bindings)).toEqual(
      new Set([
        { name: "CARDSEAL_STORE", type: "durable_object_namespace", class_name: "CardStore" },
        { name: "CARDSEAL_FALLBACK", type: "kv_namespace", namespace_id: "new-namespace" },
        ...secrets.map(([name, text]) => ({ name, type: "secret_text", text })),
      ]),
    );
    expect(first.migrations).toEqual({ new_tag: "v1", steps: [{ new_sqlite_classes: ["CardStore"] }] });
    expect(secrets.filter(([, text]) => first.script.includes(text))).toEqual([]);
    const paths = [
      "/.well-known/agent-card",
      "/.well-known/agent.json",
      JWKS,
      "/extendedAgentCard",
      "/_admin/",
    ];
    expect(api.routes.map(({ pattern }) => pattern)).toEqual(
      paths.map((path) => `agent.cardseal.dev${path}*`),
    );

    await run("git", ["init", "-q"], { cwd });
    expect((await run("git", ["ls-files", "--others", "--exclude-standard", "keys"], { cwd })).stdout).toBe(
      "keys/.gitignore\nkeys/master-key.fingerprint\n",
    );
    rmSync(join(cwd, "keys/secrets.json"));
    expect([(await cli(["secrets"], { cwd })).code, existsSync(join(cwd, "keys/secrets.json"))]).toEqual([
      1,
      false,
    ]);
    expect(await deploy()).toMatchObject({ code: 0 });
    expect(api.uploads[1].bindings).toContainEqual({ name: "CARDSEAL_MASTER_KEY", type: "inherit" });
  });

  test.each([
    ["https://origin.cardseal.dev", [{ pattern: "agent.cardseal.dev/*" }]],
    ["route", [{ pattern: "agent.cardseal.dev/*" }]],
    ["https://origin.cardseal.dev --custom-domain", [{ hostname: "agent.cardseal.dev" }]],
  ])("takes the whole host with --upstream %s, and its DNS record only by request", async (flags, routes) => {
    const { api, deploy } = await project("--upstream", ...flags.split(" "));
    expect([(await deploy(...FIRST)).code, api.routes]).toMatchObject([0, routes]);
  });

  test("keeps the Worker's own log lines, and no invocation logs, which would hold keys in queries", async () => {
    const { api, deploy } = await project();
    await deploy(...FIRST);
    expect(api.uploads[0].observability).toMatchObject({ enabled: true, logs: { invocation_logs: false } });
  });

  test("uploads nothing with a bad card, even if a good one was built before", async () => {
    const { cwd, api, deploy } = await project();
    await cli(["build"], { cwd });
    writeFileSync(join(cwd, "agent-card.json"), JSON.stringify(card({ skills: [] })));
    expect([await deploy(...FIRST), api.writes]).toMatchObject([
      { code: 1, all: expect.stringMatching(/agent-card.json:1:\d+: error: skills is empty/) },
      [],
    ]);
  });

  test("deploys staging from a config of its own", async () => {
    const { cwd, api, deploy } = await project();
    appendFileSync(
      join(cwd, "wrangler.toml"),
      `[env.staging]
workers_dev = true
routes = []
build = { command = "npx --no-install cardseal build --config staging.yaml" }
secrets = { required = ["CARDSEAL_ADMIN_TOKEN", "CARDSEAL_MASTER_KEY"] }
durable_objects = { bindings = [{ name = "CARDSEAL_STORE", class_name = "CardStore" }] }
kv_namespaces = [{ binding = "CARDSEAL_FALLBACK" }]`,
    );
    writeFileSync(
      join(cwd, "staging.yaml"),
      read(cwd, "cardseal.yaml").replace("url: https://agent.", "url: https://staging."),
    );
    await cli(["secrets", "--env", "staging"], { cwd });
    expect(await deploy("--env", "staging", "--secrets-file", "keys/secrets.staging.json")).toMatchObject({
      code: 0,
    });
    expect([
      api.uploads[0].script.includes("https://staging.cardseal.dev"),
      api.uploads[0].bindings.length,
      api.routes,
    ]).toEqual([true, 4, []]);
  });
});

describe("init", () => {
  test("starts from a card file or a live agent, and the result builds", async () => {
    const { url } = await listen((_, response) => send(response, 200, oldCard()));
    for (const from of ["old.json", url]) {
      const cwd = folder({ "old.json": oldCard() });
      expect((await cli(["init", "my agent", "--card", from], { cwd })).code).toBe(0);
      expect(read(cwd, "my agent/cardseal.yaml")).toContain("url: https://agent.cardseal.dev\n");
      expect(await cli(["build"], { cwd: join(cwd, "my agent") })).toMatchObject({
        code: 0,
        stderr: expect.stringContaining("0 errors, 0 warnings"),
      });
    }
  });

  test.each(["http://localhost:9000", "http://127.0.0.1:9000", "http://0.0.0.0:9000"])(
    "moves a card that names %s to the public address, and puts the Worker in front",
    async (local) => {
      const cwd = folder({ "old.json": oldCard({ url: `${local}/a2a` }) });
      await cli(["init", "--card", "old.json", ...URL_FLAG], { cwd });
      expect(JSON.parse(read(cwd, "agent-card.json")).supportedInterfaces).toMatchObject([
        { url: "https://agent.cardseal.dev/a2a" },
      ]);
      expect(read(cwd, "cardseal.yaml")).toContain("upstream: route");
      expect(await cli(["build"], { cwd })).toMatchObject({ code: 0 });
    },
  );

  test.each([
    ["the public address has a path", "old.json", "https://agent.cardseal.dev/bot", []],
    ["the card's file is not written again", "agent-card.json", "https://agent.cardseal.dev", []],
    [
      "it names two local servers",
      "old.json",
      "https://agent.cardseal.dev",
      [{ url: "http://localhost:9001/a2a", transport: "HTTP+JSON" }],
    ],
  ])(
    "warns of a local address that it leaves in the card, if %s",
    async (_, file, url, additionalInterfaces) => {
      const cwd = folder({ [file]: oldCard({ url: "http://localhost:9000/a2a", additionalInterfaces }) });
      const { stderr } = await cli(["init", "--card", file, "--url", url], { cwd });
      expect(stderr).toContain("agent-card.json still names http://localhost:9000");
      expect(read(cwd, "agent-card.json")).toContain("http://localhost:9000/a2a");
    },
  );

  test("does not move a local agent to a host where only the Worker would run", async () => {
    const cwd = folder({ "old.json": oldCard({ url: "http://localhost:9000/a2a" }) });
    expect(
      await cli(["init", "--card", "old.json", "--url", "https://a.me.workers.dev"], { cwd }),
    ).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--upstream"),
    });
  });

  test("does not give the project the name of the agent's own Worker, which a deploy would replace", async () => {
    const cwd = folder({ "old.json": oldCard({ url: "https://agent.account.workers.dev/a2a" }) });
    expect(await cli(["init", "--card", "old.json"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("would replace"),
    });
  });

  test("overwrites nothing, and writes nothing when it refuses", async () => {
    for (const [files, flags] of [
      [{ "wrangler.toml": "mine" }, []],
      [{ "bad.json": "{}" }, ["--card", "bad.json"]],
    ]) {
      const cwd = folder(files);
      expect([(await cli(["init", ...flags], { cwd })).code, readdirSync(cwd)]).toEqual([
        1,
        Object.keys(files),
      ]);
    }
    const cwd = folder({ ".gitignore": "mine", "agent-card.json": JSON.stringify(oldCard()) });
    await cli(["init", "--card", "agent-card.json"], { cwd });
    await cli(["secrets"], { cwd });
    expect([read(cwd, ".gitignore"), read(cwd, "agent-card.json")]).toEqual([
      "mine",
      JSON.stringify(oldCard()),
    ]);
    expect(statSync(join(cwd, "keys/secrets.json")).mode & 0o777).toBe(0o600);
  });
});
