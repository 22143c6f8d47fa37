import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { card, skill } from "./support/cards.ts";
import { adminCli, applyFile, cli } from "./support/cli.ts";
import { longTest, sized } from "./support/effort.ts";
import { listen, send } from "./support/http.ts";
import { folder } from "./support/scratch.ts";
import { ADMIN, Site, storedTenant } from "./support/site.ts";

const PAGE = "<!DOCTYPE html>\n<html><title>Sign in</title></html>";
const lines = (tenants) => tenants.map((tenant) => `${JSON.stringify(tenant)}\n`).join("");
const refusal = (pattern) => ({ code: 1, all: expect.stringMatching(pattern) });

test.each([
  ["card.json", PAGE, /an HTML page/],
  ["card.yaml", "```yaml\nname: x\n```\n", /Markdown.*backticks/s],
  ["card.html", PAGE, /an HTML page/],
  ["card.js", `export default ${JSON.stringify(card())};`, /program code.*cardseal import URL/s],
  ["card.json", Buffer.from(JSON.stringify(card()), "utf16le"), /UTF-16.*Save it as UTF-8/s],
])("a card in %s that is something else is called by its name (%#)", async (name, content, cause) => {
  for (const command of ["check", "import"])
    expect(await cli([command, name], { cwd: folder({ [name]: content }) })).toMatchObject(refusal(cause));
});

test("so is an HTML page where a live card should be", async () => {
  const { url } = await listen((_, response) => send(response, 200, PAGE));
  for (const command of ["import", "verify"])
    expect(await cli([command, url])).toMatchObject(refusal(/an HTML page/));
});

test("so are tenants as a spreadsheet or in UTF-16, and a tenant that is too large", async () => {
  const site = await Site.start();
  for (const [name, content, cause] of [
    ["sheet.xlsx", "PK", /a spreadsheet.*CSV/s],
    ["t.yaml", Buffer.from("\ufeffnorth: {}\n", "utf16le"), /UTF-16/],
    [
      "t.jsonl",
      lines([{ id: "a" }, { id: "big", card: { description: "word ".repeat(2 ** 20) } }]),
      /t.jsonl:2.*"big" is larger than the limit of 512 KiB/,
    ],
  ])
    expect(await applyFile(site, name, content)).toMatchObject(refusal(cause));
  expect((await site.status()).tenants.stored).toBe(0);
});

test("an admin command names a config that it cannot read, and goes on with --url", async () => {
  const site = await Site.start();
  const options = {
    cwd: folder({ "cardseal.yaml": `url: ${site.url}\ncard: [\n` }),
    env: { CARDSEAL_ADMIN_TOKEN: ADMIN },
  };
  expect(await cli(["keys", "list"], options)).toMatchObject(
    refusal(/cardseal.yaml:\d cannot be read.*--url/),
  );
  expect(await adminCli(site, ["keys", "list"], options)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("cannot be read"),
  });
});

test("tenants come from stdin as JSON Lines, JSON or YAML", async () => {
  const site = await Site.start();
  for (const input of [
    lines([{ id: "a" }, { id: "b" }]),
    '\ufeff{"id":"a"}\r\n\r\n{"id":"b"}',
    '{\n"a": {},\n"b": {}\n}',
    "a: {}\nb: {}\n",
  ])
    expect(
      (await adminCli(site, ["tenants", "apply", "-", "--dry-run", "--json"], { input })).json(),
      input,
    ).toMatchObject({ created: 2 });
});

test("a long JSON Lines file is checked as one, and its faults keep their lines", async () => {
  const site = await Site.start();
  const tenants = Array.from({ length: 300 }, (_, i) => ({
    id: `t${i}`,
    ...storedTenant(`t${i}`),
    card: { skills: [skill("own", { examples: ["語 ".repeat(3000)] })] },
  }));
  const faulty = `${lines([...tenants, { id: "t0" }, { id: "thief", ...storedTenant("t1") }])}{"id":\n`;
  const { findings } = (await applyFile(site, "t.jsonl", faulty, "--json")).json();
  expect(findings.map(({ line, rule }) => `${line} ${rule}`)).toEqual([
    "301 unsignable",
    "302 shared-credential",
    "303 syntax",
  ]);
  const latin1 = Buffer.concat([
    Buffer.from(lines(tenants.slice(0, 100))),
    Buffer.from('{"id":"café"}\n', "latin1"),
    Buffer.from(`${lines(tenants.slice(100))}{"id":\n`),
  ]);
  expect(
    (await applyFile(site, "t.jsonl", latin1, "--json")).json().findings.map(({ line }) => line),
  ).toEqual([101, 302]);
  expect((await site.status()).tenants.stored).toBe(0);
  expect(
    (await adminCli(site, ["tenants", "apply", "-", "--json"], { input: lines(tenants) })).json(),
  ).toMatchObject({ created: 300 });
  for (const i of [0, 86, 87, 299])
    expect((await site.admin("GET", `/tenants/t${i}`)).json.card).toEqual(tenants[i].card);
});

longTest(
  "JSON Lines of more than a whole file's limit goes through a small heap, and the same as JSON is sent there",
  async () => {
    const site = await Site.start();
    const tenants = Array.from({ length: 400 }, (_, i) => ({
      id: `t${i}`,
      card: { skills: [skill("own", { examples: ["An example. ".repeat(8000)] })] },
    }));
    const cwd = folder({ "t.jsonl": lines(tenants), "t.json": tenants });
    const apply = (file) =>
      adminCli(site, ["tenants", "apply", file, "--dry-run"], {
        cwd,
        env: { NODE_OPTIONS: "--max-old-space-size=48" },
      });
    expect(await apply("t.jsonl")).toMatchObject({ code: 0, stdout: expect.stringContaining("400 created") });
    expect(await apply("t.json")).toMatchObject(refusal(/limit of 32 MiB.*JSON Lines/s));
  },
);

longTest("a file of too many YAML tokens or JSON values is refused within a heap of 1 GB", async () => {
  const site = await Site.start();
  const cwd = folder({ "t.yaml": `a: [${"[],".repeat(1e6)}]`, "t.json": `[${"{},".repeat(1e7)}{}]` });
  for (const file of ["t.yaml", "t.json"]) {
    const result = await adminCli(site, ["tenants", "apply", file], {
      cwd,
      env: { NODE_OPTIONS: "--max-old-space-size=1024" },
    });
    expect(result).toMatchObject(refusal(/limit of 2,000,000.*JSON Lines/s));
  }
});

test("a backup goes to stdout, and of two to one name one is refused and the other is whole", async () => {
  const site = await Site.start();
  await site.admin("PUT", "/tenants/kept", {});
  const cwd = folder({ "piped.jsonl": (await adminCli(site, ["backup", "-"])).stdout });
  await site.control({ store: sized(100, 400) });
  const both = await Promise.all([1, 2].map(() => adminCli(site, ["backup", "b.jsonl"], { cwd })));
  await site.control({ store: null });
  expect(both.map(({ code }) => code).sort()).toEqual([0, 1]);
  expect(both.find(({ code }) => code).all).toContain("already exists");
  expect(readdirSync(cwd)).toEqual(["b.jsonl", "piped.jsonl"]);
  for (const file of readdirSync(cwd)) {
    site.bodies.push(readFileSync(join(cwd, file), "utf8"));
    expect(await adminCli(site, ["restore", file], { cwd })).toMatchObject({ code: 0 });
  }
});
