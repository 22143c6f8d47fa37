import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createProgram } from "../src/cli/program.ts";
import { card, oldCard, tenantSettings, withTokens } from "./support/cards.ts";
import { adminCli, BIN, cli, run, serve } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { listen, send } from "./support/http.ts";
import { folder, needProgram } from "./support/scratch.ts";
import { ADMIN, CARD, Site } from "./support/site.ts";

test("every command has an example in its help, and takes --json", () => {
  const all = (command) => [command, ...command.commands.flatMap(all)];
  const commands = all(createProgram("0"));
  for (const command of commands) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help, command.name()).toMatch(
      command.commands.length > 0
        ? /Example:\n {2}cardseal /
        : new RegExp(`--json.*Example:\n  cardseal (\\w+ )?${command.name()}`, "s"),
    );
  }
  expect(commands).toHaveLength(41);
});

test("exit codes tell a bad thing from wrong usage and from not knowing", async () => {
  const cwd = folder({ "bad.json": {} });
  const stranger = await listen((_, response) => send(response, 200, {}));
  const env = { CARDSEAL_ADMIN_TOKEN: ADMIN };
  const codes = [
    ["--help"],
    ["check", "bad.json"],
    ["frobnicate"],
    ["dev", "--port", "x"],
    ["build"],
    ["keys", "list"],
    ["status", "--url", stranger.url],
  ].map(async (args) => (await cli(args, { cwd, env })).code);
  expect(await Promise.all(codes)).toEqual([0, 1, 2, 2, 2, 2, 3]);
  expect((await cli(["build", "--json"], { cwd })).json()).toEqual({
    ok: false,
    error: { code: "usage", message: expect.stringContaining("cardseal init") },
  });
});

test("the admin token never travels over plain http, and dev's never to another machine", async () => {
  const cwd = folder({ "keys/dev.json": { CARDSEAL_ADMIN_TOKEN: ADMIN } });
  expect(
    (await cli(["status", "--url", "http://agent.invalid"], { env: { CARDSEAL_ADMIN_TOKEN: ADMIN } })).stderr,
  ).toMatch(/not an https URL/);
  expect(await cli(["status", "--url", "https://agent.invalid"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Set CARDSEAL_ADMIN_TOKEN"),
  });
});

test("import puts the card on stdout and the changes on stderr, with no colour or control characters", async () => {
  const cwd = folder({ "old.json": oldCard({ name: "\u009b2J", "\u001b[2J": "\u001b[31m" }) });
  const { stdout, stderr, all } = await cli(["import", "old.json"], { cwd });
  expect([JSON.parse(stdout).name, stderr]).toEqual([
    "\u009b2J",
    expect.stringContaining("moved to supportedInterfaces"),
  ]);
  expect(all.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

describe("on a terminal", () => {
  const onTerminal = (context, args, input, options = {}) =>
    run(needProgram(context, "script"), ["-qec", [process.execPath, BIN, ...args].join(" "), "/dev/null"], {
      ...options,
      input,
      env: { TERM: "xterm-256color", FORCE_COLOR: "1", ...options.env },
    });

  test("a destructive command asks first, in colour", async (context) => {
    const site = await Site.start();
    const revoke = (answer) =>
      onTerminal(context, ["keys", "revoke", "--all", "--url", site.url], answer, {
        env: { CARDSEAL_ADMIN_TOKEN: ADMIN },
      });
    expect([(await revoke("n\n")).code, (await site.keys()).length]).toEqual([1, 2]);
    expect([(await revoke("y\n")).stdout.includes("\u001b[32m"), (await site.keys()).length]).toEqual([
      true,
      4,
    ]);
    expect((await adminCli(site, ["keys", "list"])).all).not.toContain("\u001b");
  });

  test("init asks for what it was not told, and asks again after a slip", async (context) => {
    const cwd = folder({ "my.json": card() });
    const lines = ["my-crad.json", "my.json", "typed.cardseal.dev", "https://typed.cardseal.dev", "route"];
    const child = spawn(
      needProgram(context, "script"),
      ["-qec", `${process.execPath} ${BIN} init`, "/dev/null"],
      { cwd },
    );
    let stdout = "";
    let answered = 0;
    for await (const chunk of child.stdout) {
      stdout += chunk;
      if (stdout.split(/(?:starter\)|address|beside the agent):/).length - 1 > answered)
        child.stdin.write(`${lines[answered++]}\n`);
    }
    expect(stdout).toMatch(/Cannot read my-crad.json.*must be an https URL/s);
    expect(readFileSync(join(cwd, "cardseal.yaml"), "utf8")).toMatch(
      /url: https:..typed.cardseal.dev\n.*upstream: route/s,
    );
  });
});

describe("dev", () => {
  longTest("reloads a good edit, survives a bad one, and keeps its keys across runs", async () => {
    const cwd = folder({ "cardseal.json": tenantSettings() });
    const start = () =>
      serve(process.execPath, [BIN, "dev", "--port", "0"], { cwd, until: /--tenant acme.*\n/ });
    const urlOf = (server) => /http:\/\/127.0.0.1:\d+/.exec(server.output)[0];
    const kid = async (server) => (await cli(["verify", urlOf(server), "--json"])).json().kid;
    const first = await start();
    const before = await kid(first);
    expect((await cli(["dev", "--port", new URL(urlOf(first)).port], { cwd })).stderr).toMatch(/is not free/);

    const edit = async (changes, awaited) => {
      writeFileSync(join(cwd, "cardseal.json"), JSON.stringify(tenantSettings({ card: changes })));
      await expect.poll(() => first.output, { timeout: 30_000 }).toContain(awaited);
      return (await (await fetch(urlOf(first) + CARD)).json()).name;
    };
    expect([
      await edit({ name: "" }, "last good config"),
      await edit({ name: "Edited" }, "Reloaded"),
    ]).toEqual(["Test agent", "Edited"]);
    await first.stop();
    expect(await kid(await start())).toBe(before);
  });

  test("prints the reason for each refusal", async () => {
    const settings = withTokens({
      type: "jwt",
      issuer: "http://127.0.0.1:1",
      audience: "a",
      tenantClaim: "org",
    });
    const cwd = folder({ "cardseal.json": settings });
    const server = await serve(process.execPath, [BIN, "dev", "--port", "0"], {
      cwd,
      until: /--tenant acme.*\n/,
    });
    const [url, key] = [/http:\/\/127.0.0.1:\d+/, /csk_[\w-]+/].map(
      (pattern) => pattern.exec(server.output)[0],
    );
    const token = [{ alg: "RS256" }, { iss: "http://127.0.0.1:1", aud: "a", org: "acme", exp: 9e9 }, {}]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    for (const [path, headers, said] of [
      ["/extendedAgentCard", { "x-api-key": "wrong" }, /401.*unknown, revoked or expired API key/],
      ["/globex/extendedAgentCard", { "x-api-key": key }, /403.*tenant parameter/],
      ["/extendedAgentCard", { authorization: `Bearer ${token}` }, /503.*127.0.0.1:1/],
      ["/_admin/keys", {}, /401.*CARDSEAL_ADMIN_TOKEN/],
    ]) {
      await fetch(url + path, { headers });
      await expect.poll(() => server.output).toMatch(said);
    }
  });

  test("names a secret from the environment that is too short", async () => {
    const result = await cli(["dev", "--port", "0"], {
      cwd: folder({ "cardseal.json": tenantSettings() }),
      env: { CARDSEAL_MASTER_KEY: "short" },
    });
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("CARDSEAL_MASTER_KEY is too short"),
    });
  });
});
