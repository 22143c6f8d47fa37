import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { Report } from "../src/base/findings.ts";
import { loadCard } from "../src/cli/files/card-file.ts";
import { place } from "../src/cli/files/placed.ts";
import { loadProject } from "../src/cli/files/project.ts";
import { parseSource, readSource } from "../src/cli/files/read.ts";
import { readTenants } from "../src/cli/files/tenant-file.ts";
import { anyCard, mutated } from "./support/arbitraries.ts";
import { card, ORIGIN, oauthScheme, skill, tenantSettings, withParams } from "./support/cards.ts";
import { BIN, cli, run } from "./support/cli.ts";
import { runs } from "./support/effort.ts";
import { folder } from "./support/scratch.ts";
import { storedTenant } from "./support/site.ts";

const parse = (name, text) => parseSource(name, Buffer.from(text));
const read = async (name, text) => loadCard(await parse(name, text), { rules: "all" });

test("a config and its card give the same result however they were saved", async () => {
  const { card: source, ...rest } = tenantSettings({
    card: { name: "見積 Café" },
    tenants: { 株式会社: storedTenant("a"), b: storedTenant("b") },
  });
  const build = async (files) =>
    (await loadProject(await readSource(join(folder(files), Object.keys(files)[0])))).config?.id;
  const clean = await build({ "cardseal.json": { ...rest, card: source } });
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const { profiles, ...others } = rest;
  const variants = [
    { "cardseal.yaml": `# A comment\n${stringify({ ...rest, card: source })}`.replaceAll("\n", "\r") },
    { "cardseal.yaml": windows(stringify({ ...rest, card: source })) },
    { "cardseal.yaml": `---\n${JSON.stringify({ ...rest, card: source })}\n---\n` },
    {
      "設定/cardseal.json": windows(JSON.stringify({ ...rest, card: "..\\カード 1.json" }, null, "\t")),
      "カード 1.json": windows(JSON.stringify(source, null, "\t")),
    },
    {
      "cardseal.yml": `x-shared: &shared ${JSON.stringify({ profiles, url: "overridden" })}\n<<: *shared\n${stringify({ ...others, card: "./card.yaml" })}`,
      "card.yaml": stringify(source),
    },
  ];
  expect([typeof clean, await Promise.all(variants.map(build))]).toEqual(["string", Array(5).fill(clean)]);
});

test("an unquoted version in YAML keeps its spelling, except in params", async () => {
  const text = stringify(withParams({ version: "V" }))
    .replace("1.0.0", "1.10")
    .replace('"1.0"', "1.0")
    .replace("version: V", "version: 1.10");
  const { version, supportedInterfaces, capabilities } = (await read("card.yaml", text)).card;
  expect([version, supportedInterfaces[0].protocolVersion, capabilities.extensions[0].params]).toEqual([
    "1.10",
    "1.0",
    { version: 1.1 },
  ]);
});

test.each([
  ["json", '{"a": 1, "\\u0061": 2}', /Duplicate key "a"/],
  ["yaml", "{a: 1, 'a': 2}", /Duplicate key "a"/],
  ["json", '{"a": "\\ud83d"}', /lone surrogate/],
  ["yaml", '{"\\ud83d": 1}', /lone surrogate/],
  ["json", '{"a": 9007199254740993}', /past 2\^53/],
  ["yaml", "{a: -9007199254740993}", /past 2\^53/],
  ["json", '{"a": 1e999}', /not a finite number/],
  ["yaml", "{a: .inf}", /".inf" is not a finite number/],
  ["yaml", "{a: .nan}", /not a finite number/],
])("what cannot be signed faithfully is refused by name: %s %s", async (format, params, message) => {
  const { card: result, findings } = await read(
    `card.${format}`,
    JSON.stringify(withParams("P"), null, 1).replace('"P"', params),
  );
  expect([result, findings.filter(({ level }) => level === "error")]).toEqual([
    undefined,
    [expect.objectContaining({ rule: "unsignable", message: expect.stringMatching(message), line: 17 })],
  ]);
});

test.each(["json", "yaml"])("__proto__ in %s changes nothing outside its own object", async (format) => {
  const text = JSON.stringify({ ...withParams({ PROTO: { a: 1 } }), PROTO: { iconUrl: ORIGIN } }).replaceAll(
    "PROTO",
    "__proto__",
  );
  const { card: result } = await read(`card.${format}`, text);
  expect([JSON.stringify(result.capabilities.extensions[0].params), result.iconUrl, {}.a]).toEqual([
    '{"__proto__":{"a":1}}',
    undefined,
    undefined,
  ]);
  const config = JSON.stringify(tenantSettings({ tenants: { PROTO: storedTenant("a") } })).replace(
    "PROTO",
    "__proto__",
  );
  expect((await loadProject(await parse(`cardseal.${format}`, config))).findings).toMatchObject([
    { level: "error", message: expect.stringContaining("__proto__") },
  ]);
});

test("a file in another encoding, or that is not there, gets a message", async () => {
  const cwd = folder({
    "card.json": Buffer.from(`\uFEFF${JSON.stringify(card())}`, "utf16le"),
    "cardseal.yaml": `url: ${ORIGIN}\ncard: nowhere.json`,
  });
  expect((await cli(["check", "card.json"], { cwd })).stdout).toMatch(
    /(not UTF-8|UTF-16).*Save it as UTF-8/s,
  );
  expect((await cli(["check", "--json"], { cwd })).json().findings).toMatchObject([
    { line: 2, message: expect.stringContaining("no such file") },
  ]);
  expect((await cli(["check", "other.json"], { cwd })).code).toBe(2);
});

describe("with the heap capped at 256 MB, input past a limit is refused by name", () => {
  const nested = (depth) => JSON.parse(`${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`);
  const bomb = Array.from({ length: 12 }, (_, i) => `x-${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);
  const tenants = Object.fromEntries(
    Array.from({ length: 2001 }, (_, i) => [`t${i}`, storedTenant(`t${i}`)]),
  );
  test.each([
    [
      "card.json",
      /512 KiB/,
      () => JSON.stringify(card({ skills: Array.from({ length: 5000 }, (_, i) => skill(`s${i}`)) })),
    ],
    ["card.json", /2 MiB/, () => " ".repeat(30e6)],
    ["card.json", /32 levels/, () => JSON.stringify(withParams(nested(29)))],
    ["card.json", /32 levels/, () => "[".repeat(5e5) + "]".repeat(5e5)],
    ["card.yaml", /32 levels/, () => "[".repeat(1e6)],
    ["card.yaml", /32 levels/, () => "a: &a [*a]"],
    ["card.yaml", /32 levels/, () => "a: &a { <<: *a }"],
    ["card.yaml", /YAML tokens/, () => `a: [${"1,".repeat(9e5)}1]`],
    ["card.yaml", /Only a map/, () => `<<: [${"1,".repeat(15e4)}1]`],
    ["cardseal.yaml", /aliases .* expand past the limit/, () => ["x-0: &a0 [lol]", ...bomb].join("\n")],
    ["cardseal.yaml", /2000 tenants/, () => stringify(tenantSettings({ tenants }))],
  ])("%s: %s", async (name, message, content) => {
    const { code, stdout } = await run(process.execPath, ["--max-old-space-size=256", BIN, "check", name], {
      cwd: folder({ [name]: content() }),
    });
    expect([code, stdout]).toEqual([1, expect.stringMatching(message)]);
  });

  test("but 32 levels pass", async () => {
    expect((await read("card.json", JSON.stringify(withParams(nested(28))))).card).toBeDefined();
  });
});

describe("a reader gives findings and never throws", () => {
  const settings = tenantSettings({
    card: {
      ...withParams({ a: [1] }),
      capabilities: { extendedAgentCard: true, extensions: [{ uri: "urn:x:v1" }] },
      securitySchemes: { oauth: oauthScheme() },
      securityRequirements: [{ schemes: { oauth: { list: ["read"] } } }],
    },
    auth: { oauth: { type: "jwt", issuer: ORIGIN, audience: "a", tenantClaim: "org" } },
    upstream: "route",
    unlistedTenants: { profiles: ["pro"] },
    extensions: { "urn:x:v1": { paramsSchema: { type: "object", properties: { a: { pattern: "a" } } } } },
    paths: { admin: "/ops" },
  });
  const format = fc.constantFrom("json", "yaml");
  const scribbled = (texts) =>
    fc
      .tuple(
        texts,
        fc.nat(),
        fc.nat(3),
        fc.constantFrom(
          "",
          "",
          "\t",
          "\n",
          ": ",
          "- ",
          "&a ",
          "*a",
          "<<: ",
          "? ",
          "!x ",
          '"',
          "{",
          "]",
          "%",
          "---\n",
          "\0",
          "|",
        ),
      )
      .map(
        ([text, at, cut, insert]) =>
          text.slice(0, at % text.length) + insert + text.slice((at % text.length) + cut),
      );
  const fileOf = (values) =>
    fc.tuple(values, format, fc.boolean()).chain(([value, kind, spoil]) => {
      const text = fc.constant(kind === "json" ? JSON.stringify(value) : stringify(value));
      return fc.tuple(fc.constant(`file.${kind}`), spoil ? scribbled(text) : text);
    });
  const expectSound = (result, findings) => {
    expect(result === undefined).toBe(findings.some(({ level }) => level === "error"));
    for (const { line, column, message, fix } of findings)
      expect([line > 0, column > 0, message !== "", fix !== ""]).toEqual([true, true, true, true]);
  };

  test("on mutated cards", async () => {
    const property = fc.asyncProperty(fileOf(anyCard.chain(mutated)), async ([name, text]) => {
      const { card: result, findings } = await read(name, text);
      expectSound(result, findings);
    });
    await fc.assert(property, runs(600));
  });

  test("on mutated configs and tenant files", async () => {
    const property = fc.asyncProperty(fileOf(mutated(settings).chain(mutated)), async ([name, text]) => {
      const { config, findings } = await loadProject(await parse(name, text));
      expectSound(config, findings);
      const [source, report] = [await parse(name, text), new Report()];
      readTenants({ ...source, value: source.value?.tenants ?? source.value }, new Set(), report);
      expect(place(source, report.findings).length).toBeGreaterThanOrEqual(report.findings.length);
    });
    await fc.assert(property, runs(1200));
  });
});

test("in YAML, a quoted << is a key, and an anchor may stand on a key", async () => {
  expect((await parse("a.yaml", 'a: &k one\n&k two: { "<<": { op: shift } }\nb: *k')).value).toEqual({
    a: "one",
    two: { "<<": { op: "shift" } },
    b: "two",
  });
});
