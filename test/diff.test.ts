import { expect, test } from "vitest";
import { diffCards } from "../src/card/diff.ts";
import { card, endpoint, ORIGIN, oauthScheme, oldCard, skill } from "./support/cards.ts";
import { cli } from "./support/cli.ts";
import { listen, send } from "./support/http.ts";
import { folder } from "./support/scratch.ts";

const needs = (...scopeLists) => ({
  securitySchemes: { oauth: oauthScheme() },
  securityRequirements: scopeLists.map((list) => ({ schemes: { oauth: { list } } })),
});
const extension = (required) => ({
  capabilities: { streaming: false, extensions: [{ uri: "urn:x:v1", required }] },
});

test.each([
  ["a removed skill", { skills: [skill("a"), skill("b")] }, { skills: [skill("a")] }],
  ["a removed interface", { supportedInterfaces: [endpoint(), endpoint("GRPC")] }, {}],
  ["a removed mode", { defaultInputModes: ["text/plain", "image/png"] }, {}],
  [
    "a skill that takes less than the default",
    { defaultInputModes: ["a/a", "b/b"] },
    { defaultInputModes: ["a/a", "b/b"], skills: [skill("public", { inputModes: ["a/a"] })] },
  ],
  ["a removed capability", { capabilities: { streaming: true } }, {}],
  ["auth where there was none", { securitySchemes: { oauth: oauthScheme() } }, needs(["read"])],
  ["one more scope", needs(["read"]), needs(["read", "write"])],
  ["one way in less", needs(["read"], ["write"]), needs(["read"])],
  [
    "stricter auth on a skill",
    needs(["read"]),
    {
      ...needs(["read"]),
      skills: [skill("public", { securityRequirements: needs(["read", "write"]).securityRequirements })],
    },
  ],
  ["a newly required extension", extension(false), extension(true)],
])("%s is breaking, and the way back is not", (_, before, after) => {
  const isAcceptable = (from, to) => diffCards(card(from), card(to)).acceptable;
  expect([
    isAcceptable(before, { ...after, version: "1.9.0" }),
    isAcceptable(before, { ...after, version: "2.0.0" }),
    isAcceptable(after, before),
  ]).toEqual([false, true, true]);
});

test("a moved token URL is breaking, and rewording or reordering is not", () => {
  const base = {
    securitySchemes: { oauth: oauthScheme() },
    supportedInterfaces: [endpoint(), endpoint("GRPC")],
  };
  const kinds = (after) =>
    diffCards(card(base), card({ ...base, ...after })).changes.map(({ breaking }) => breaking);
  expect(kinds({ securitySchemes: { oauth: oauthScheme(ORIGIN) } })).toEqual([true]);
  expect(
    kinds({
      description: "New words.",
      supportedInterfaces: base.supportedInterfaces.toReversed(),
      skills: [skill("public", { tags: ["x"] })],
    }),
  ).toEqual([false, false, false]);
});

test("diff compares a URL with a file across generations", async () => {
  const { url } = await listen((request, response) =>
    send(response, request.url === "/.well-known/agent.json" ? 200 : 404, oldCard()),
  );
  const cwd = folder({
    "same.json": card({ supportedInterfaces: [endpoint("JSONRPC", "0.3")] }),
    "upgraded.json": card(),
  });
  expect(await cli(["diff", url, "same.json"], { cwd })).toMatchObject({ code: 0, stdout: "" });
  expect(await cli(["diff", url, "upgraded.json"], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^breaking +Removed the interface JSONRPC 0.3/),
  });
});

test("a wider media range breaks nobody, long scopes are told apart, and no credential is shown", () => {
  const changes = (before, after) =>
    diffCards(card(before), card(after))
      .changes.filter(({ breaking }) => breaking)
      .map(({ message }) => message);
  const scoped = (...names) => ({
    securitySchemes: {
      o: {
        oauth2SecurityScheme: {
          flows: {
            password: {
              tokenUrl: ORIGIN,
              scopes: Object.fromEntries(names.map((name) => ["x".repeat(90) + name, name])),
            },
          },
        },
      },
    },
  });
  expect(changes({ defaultInputModes: ["image/png"] }, { defaultInputModes: ["image/*"] })).toEqual([]);
  expect(changes(scoped("read", "write"), scoped("read"))).toHaveLength(1);
  expect(
    changes(
      { supportedInterfaces: [{ ...endpoint(), url: "https://u:hunter2@a.invalid/?key=hunter2" }] },
      {},
    ),
  ).toEqual(["Removed the interface JSONRPC 1.0 at https://a.invalid/?…."]);
});
