import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { sdkAgent } from "./support/agent.ts";
import { apiKeyScheme, card, oauthScheme } from "./support/cards.ts";
import { cli, run, serve } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { listen } from "./support/http.ts";
import { samplesOf } from "./support/manual.ts";
import { folder, installedFolder, ROOT } from "./support/scratch.ts";
import { ADMIN, keyOf, masterKey, Site, storedTenant } from "./support/site.ts";
import { freePort } from "./support/workerd.js";

const PAGES = readdirSync(join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const shell = (code, options) => run("bash", ["-euo", "pipefail", "-c", code], options);

longTest("the README's first screen runs, and so do the commands that `npm start` prints", async () => {
  const cwd = folder();
  for (const name of [
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    "cardseal.yaml",
    "scripts",
    "src",
    "dist",
  ])
    cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const port = String(await freePort());
  const [start, tryOut] = samplesOf("README.md");
  expect(start.code).toBe("npm ci\nnpm start\n");
  const server = await serve("npm", ["start", "--", "--port", port], { cwd, until: /--tenant acme.*\n/ });
  const env = { npm_config_cache: folder() };
  const { code, stdout, stderr } = await shell(tryOut.code.replaceAll("8787", port), { cwd, env });
  expect([code, stdout], stderr).toEqual([
    0,
    expect.stringMatching(/"signatures".*Verified.*retiring.*Verified/s),
  ]);
  const printed = server.output.split("\n").filter((line) => line.includes("X-API-Key"));
  expect((await shell(printed.join("\n"), { cwd, env })).stdout).toMatch(
    /quote-chilled.*Verified.*for the tenant acme/s,
  );
});

/** The card that the manual's samples assume: it has a scheme for each `auth` entry that they show. */
function manualCard(auth) {
  const securitySchemes = auth?.oauth ? { oauth: oauthScheme() } : { apiKey: apiKeyScheme() };
  const supportedInterfaces = [
    { url: "https://agent.example.com/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" },
  ];
  return card({ capabilities: { extendedAgentCard: true }, securitySchemes, supportedInterfaces });
}

const configs = PAGES.flatMap((page) =>
  samplesOf(page)
    .filter(({ code }) => code.startsWith("# cardseal.yaml"))
    .map(({ code }) => [page, code.split("\n")[0], code]),
);
test.each(configs)("%s: %s builds", async (_, __, code) => {
  const head = code.includes("\nurl:") ? "" : "url: https://agent.example.com\ncard: agent-card.json\n";
  const cwd = folder({ "cardseal.yaml": head + code, "agent-card.json": manualCard(parse(code).auth) });
  expect(await cli(["build"], { cwd })).toMatchObject({ code: 0 });
});

const RUNNABLE = ["sh", "js", "python"];
longTest.for(
  PAGES.filter(
    (page) =>
      page !== "docs/benchmarks.md" && samplesOf(page).some(({ language }) => RUNNABLE.includes(language)),
  ),
)("%s: every sample runs", async (page) => {
  const basics = {
    url: "https://agent.example.com",
    ...parse(configs.find(([where]) => where === "docs/tenants.md")[2]),
  };
  const settings = { ...basics, card: manualCard(basics.auth) };
  const site = await Site.start({ ...settings, upstream: (await listen(sdkAgent(settings.card).app)).url });
  await site.admin("PUT", "/tenants/acme", storedTenant("acme"));
  const local = (text) =>
    text
      .replace(/https:\/\/(agent\.example\.com|preview\.example\.workers\.dev)/g, site.url)
      .replace("keys/1.root.json", ".cardseal/dev.1.root.json");
  const cwd = installedFolder({
    "agent-card.json": settings.card,
    "cardseal.yaml": local(JSON.stringify({ ...settings, lint: { ignore: ["private-host"] } })),
  });
  const env = {
    CARDSEAL_ADMIN_TOKEN: ADMIN,
    KEY: keyOf("acme"),
    KID: (await site.keys("active")).kid,
    TIME: new Date().toISOString(),
    CARDSEAL_MASTER_KEY: masterKey(1),
    CARDSEAL_ROOT_PASSPHRASE: "a passphrase for the manual",
    XDG_CACHE_HOME: folder(),
  };

  if (page === "docs/runbook.md") await cli(["trust", "init", "--root-key", "keys/root.key"], { cwd, env });

  for (const { language, code } of samplesOf(page)) {
    if (code.startsWith("# tenants.yaml")) writeFileSync(join(cwd, "tenants.yaml"), code);
    if (!RUNNABLE.includes(language)) continue;
    const [command, ...flags] = {
      sh: ["bash", "-euo", "pipefail", "-c"],
      js: [process.execPath, "--input-type=module", "-e"],
      python: ["/usr/bin/python3", "-c"],
    }[language];
    const result = await run(command, [...flags, local(code)], { cwd, env });
    expect(result.code, `${code}\n${result.all}`).toBe(0);
    if (language !== "python") continue;
    const tampered = await run(
      command,
      [...flags, local(code).replace(".read()", '.read().replace(b"Test agent", b"Evil")')],
      { cwd, env },
    );
    expect([result.stdout, tampered.stderr]).toEqual([
      "Test agent\n",
      expect.stringContaining("no valid signature"),
    ]);
  }
});

test.each(["README.md", "CHANGELOG.md", ...PAGES])("%s: every link leads somewhere", (page) => {
  const text = readFileSync(join(ROOT, page), "utf8");
  const broken = [...text.matchAll(/(?:\]\(|src=")(?!https?:)([^)"#]*)(?:#([^)]+))?/g)].filter(
    ([, file, anchor]) => {
      const target = file ? join(ROOT, dirname(page), file) : join(ROOT, page);
      return (
        !existsSync(target) ||
        (anchor &&
          !new RegExp(`^#+ ${anchor.replaceAll("-", " ")}$`, "im").test(readFileSync(target, "utf8")))
      );
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
