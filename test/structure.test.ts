import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { GENERATED } from "../scripts/docs.js";
import { ROOT } from "./support/scratch.ts";
import { digestOf, Site } from "./support/site.ts";

const ORDER = [
  "base",
  "keys",
  "card",
  "signing",
  "tenants",
  "config",
  "api",
  "client",
  "trust",
  "agent",
  "page",
  "store",
  "worker",
  "cli",
];
const SRC = join(ROOT, "src");
const sources = readdirSync(SRC, { recursive: true })
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".d.ts"))
  .map((file) => ({
    file,
    rank: ORDER.indexOf(file.split(sep)[0]),
    text: readFileSync(join(SRC, file), "utf8"),
  }));

test("a folder imports only from those above it", () => {
  const upward = sources.flatMap(({ file, rank, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, target]) => relative(SRC, join(SRC, dirname(file), target)))
      .filter((target) => rank < 0 || ORDER.indexOf(target.split(sep)[0]) > rank)
      .map((target) => `${file} imports ${target}`),
  );
  expect([sources.length > 100, upward]).toEqual([true, []]);
});

test("the pure folders read no clock and do no I/O", () => {
  const impure = sources.filter(
    ({ rank, text }) =>
      rank <= ORDER.indexOf("api") &&
      /Date\.now|new Date\(\)|\bfetch\(|"node:|console\.|process\./.test(text),
  );
  expect(impure.map(({ file }) => file)).toEqual([]);
});

test("the tests import nothing from the benchmarks", () => {
  const files = readdirSync(join(ROOT, "test"), { recursive: true }).filter((file) => /\.[jt]s$/.test(file));
  const importing = files.filter((file) =>
    /from "[./]*bench\//.test(readFileSync(join(ROOT, "test", file), "utf8")),
  );
  expect(importing).toEqual([]);
});

test.each(Object.entries(GENERATED))("%s is what `npm run docs` writes", (file, text) => {
  expect(readFileSync(join(ROOT, file), "utf8")).toBe(text);
});

test("the running Worker answers every operation as the OpenAPI document says", async () => {
  const { paths, components } = JSON.parse(GENERATED["docs/openapi.json"]);
  const site = await Site.start();
  const { kid } = await site.keys("next");
  const { format, part } = (await site.admin("GET", "/backup")).json;
  const bodies = {
    putTenant: { profiles: ["pro"] },
    addApiKey: { digest: digestOf("k"), label: "k" },
    revokeApiKey: { key: "k" },
    restore: { format, part },
    revertTenants: { to: "2099-01-01" },
    createToken: { name: "n", role: "read" },
    applyTenants: { put: [{ id: "b" }] },
  };
  const faultsOf = (value, { content }) =>
    new Validator(structuredClone(Object.values(content)[0].schema), "2020-12").validate(value).errors;
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      path,
      method: method.toUpperCase(),
      ...operation,
    })),
  );
  const turn = ({ method }) => ({ PUT: 0, DELETE: 2 })[method] ?? 1;
  for (const { path, method, operationId, requestBody, responses } of operations
    // A root needs keys to sign it, and has tests of its own.
    .filter(({ operationId }) => !["health", "addRoots"].includes(operationId))
    .sort((a, b) => turn(a) - turn(b))) {
    const target =
      path.replace("{id}", "a").replace("{kid}", kid).replace("{name}", "n") +
      (/cardAt$/i.test(operationId) ? `?at=${new Date().toISOString()}` : "");
    const body = requestBody && (bodies[operationId] ?? {});
    if (body) expect(faultsOf(body, requestBody), operationId).toEqual([]);
    const answer = await site.admin(method, target, body);
    expect(
      [answer.status, faultsOf(answer.json, responses[200]), answer.headers["cache-control"]],
      operationId,
    ).toEqual([200, [], "private, no-store, no-transform"]);
    const refused = await site.admin(method, target, body, { headers: { authorization: "" } });
    expect([refused.status, faultsOf(refused.json, components.responses.Problem)], operationId).toEqual([
      401,
      [],
    ]);
  }
  expect(operations).toHaveLength(32);
});
