import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compactDecrypt } from "jose";
import { expect, test } from "vitest";
import { DAY } from "../src/base/time.ts";
import { tenantSettings } from "./support/cards.ts";
import { adminCli, backUp, cli, run } from "./support/cli.ts";
import { longTest } from "./support/effort.ts";
import { addRoot, newSigner, nextRoot, stockClient } from "./support/pinning.ts";
import { folder } from "./support/scratch.ts";
import { masterKey, Site } from "./support/site.ts";

const PASSPHRASE = "correct horse battery";
const KEY = ["--root-key", "keys/root.key"];

/** A project in git, and its deployed site, which has had `trust init`. */
async function project() {
  const [site, cwd] = [await Site.start(tenantSettings({ tenants: {} }), { deployed: true }), folder()];
  await run("git", ["init", "-q"], { cwd });
  const trust = (args, env = {}) =>
    adminCli(site, ["trust", ...args], { cwd, env: { CARDSEAL_ROOT_PASSPHRASE: PASSPHRASE, ...env } });
  const made = await trust(["init", ...KEY, "--json"]);
  expect(made).toMatchObject({ code: 0 });
  const client = stockClient(readFileSync(join(cwd, "keys/1.root.json")), site.url);
  const state = async () => [(await site.admin("GET", "/trust")).json, readdirSync(join(cwd, "keys"))];
  return { site, cwd, trust, client, state, made };
}

test("the root key stays out of git, the Worker, its backups and the output", async () => {
  const { site, cwd, trust, client, made } = await project();
  const renewed = await trust(["renew", ...KEY]);
  expect([renewed.code, await client()]).toEqual([0, await site.jwks()]);
  const { stdout } = await run("git", ["ls-files", "--others", "--exclude-standard"], { cwd });
  expect(stdout.trim().split("\n")).toEqual(["keys/.gitignore", "keys/1.root.json", "keys/2.root.json"]);
  const file = join(cwd, "keys/root.key");
  const sealed = readFileSync(file, "utf8").trim();
  const options = { keyManagementAlgorithms: ["PBES2-HS512+A256KW"], maxPBES2Count: 600_000 };
  const { d } = JSON.parse(
    Buffer.from((await compactDecrypt(sealed, Buffer.from(PASSPHRASE), options)).plaintext),
  );
  expect([statSync(file).mode & 0o777, d.length]).toEqual([0o600, 43]);
  await backUp(site);
  // Closing the site searches all that it has sent, logged and stored for these.
  site.bodies.push(made.all, renewed.all);
  site.privateKeys.push(d, sealed, Buffer.from(d, "base64url").toString("hex"));
});

test("bad input is refused with its cause, and changes nothing", async () => {
  const { cwd, trust, state } = await project();
  const other = await project();
  writeFileSync(join(cwd, "notes.txt"), "hello");
  const before = await state();
  for (const [cause, args, env] of [
    [
      "passphrase in CARDSEAL_ROOT_PASSPHRASE is wrong",
      ["renew", ...KEY],
      { CARDSEAL_ROOT_PASSPHRASE: "another passphrase" },
    ],
    ["Set CARDSEAL_ROOT_PASSPHRASE", ["renew", ...KEY], { CARDSEAL_ROOT_PASSPHRASE: "" }],
    ["does not exist", ["renew", "--root-key", "keys/typo.key"]],
    ["is not a root key", ["renew", "--root-key", "notes.txt"]],
    ["is not a key of root 1", ["renew", "--root-key", join(other.cwd, "keys/root.key")]],
    ["git could pick up", ["renew", ...KEY, "--root-key", "second.key"]],
    ["git could pick up", ["renew", ...KEY, "--root-key", join(folder(), "key.root.json")]],
    ["root of trust already", ["init", "--root-key", "keys/new.key"]],
    ["admin token alone", ["init", "--replace", "--yes", "--root-key", "keys/new.key"]],
    [
      "needs this Worker's",
      ["init", "--replace", "--yes", "--root-key", "keys/new.key"],
      { CARDSEAL_MASTER_KEY: masterKey(2) },
    ],
  ]) {
    const { code, stderr } = await trust(args, env);
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining(cause)]);
  }
  const elsewhere = await adminCli(other.site, ["trust", "renew", ...KEY], { cwd });
  expect([elsewhere.stderr, await state()]).toEqual([expect.stringContaining("has other roots"), before]);
});

longTest(
  "a second root key takes over from a lost one, and with none left the master key starts over",
  async () => {
    const { site, cwd, trust, client, made } = await project();
    const spare = ["--root-key", join(folder(), "spare.key")];
    expect((await trust(["renew", ...KEY, ...spare, "--json"])).json().rootKeys).toHaveLength(2);
    expect((await trust(["renew", ...spare, "--drop-key", made.json().rootKeys[0].slice(0, 8)])).code).toBe(
      0,
    );
    expect((await trust(["renew", ...KEY])).stderr).toContain("is not a key of root 3");
    expect((await trust(["renew", ...KEY, ...spare])).stderr).toContain("cannot come back");
    expect(await client()).toEqual(await site.jwks());

    rmSync(join(cwd, "keys/root.key"));
    expect(
      (await trust(["init", "--replace", "--yes", ...KEY], { CARDSEAL_MASTER_KEY: masterKey(1) })).code,
    ).toBe(0);
    expect(await stockClient(readFileSync(join(cwd, "keys/1.root.json")), site.url)()).toEqual(
      await site.jwks(),
    );
    expect(existsSync(join(cwd, "keys/2.root.json"))).toBe(false);
  },
);

test("the owner puts the roots back after a thief has replaced them", async () => {
  const { site, trust, client } = await project();
  const master = { CARDSEAL_MASTER_KEY: masterKey(1) };
  await client();
  const env = { ...master, CARDSEAL_ROOT_PASSPHRASE: "the thief's own" };
  expect((await adminCli(site, ["trust", "init", "--replace", "--yes", ...KEY], { env })).code).toBe(0);
  await adminCli(site, ["keys", "revoke", "--all", "--reason", "theft", "--yes"]);
  expect((await trust(["renew", ...KEY], master)).stderr).toContain("--replace puts yours back");
  expect((await trust(["renew", "--replace", ...KEY])).stderr).toContain("admin token alone");
  expect([(await trust(["renew", "--replace", ...KEY], master)).code, await client()]).toEqual([
    0,
    await site.jwks(),
  ]);
});

test("a root made under dev is kept apart, no deployed Worker takes it, and verify follows it", async () => {
  const [site, cwd] = [await Site.start(), folder()];
  const made = await adminCli(site, ["trust", "init", ...KEY], {
    cwd,
    env: { CARDSEAL_ROOT_PASSPHRASE: PASSPHRASE },
  });
  expect([made.stderr, existsSync(join(cwd, "keys/1.root.json"))]).toEqual([
    expect.stringContaining("`cardseal dev` only"),
    false,
  ]);
  const file = join(cwd, ".cardseal/dev.1.root.json");
  const deployed = await Site.start(tenantSettings({ tenants: {} }), { deployed: true });
  const { text } = await deployed.admin("POST", "/trust/roots", {
    roots: [JSON.parse(readFileSync(file, "utf8"))],
  });
  expect(text).toContain("is for the site");

  const verify = (url, root) => cli(["verify", url, "--root", root], { env: { XDG_CACHE_HOME: folder() } });
  expect(await verify(site.url, file)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("your pinned root"),
  });
  expect((await verify((await Site.start()).url, file)).code).toBe(1);
  expect((await verify(site.url, join(cwd, "keys/root.key"))).stderr).toContain("cannot be used as a root");
});

test("doctor and status say when the root must be renewed", async () => {
  const [site, signer] = [await Site.start(), await newSigner()];
  const finding = async () =>
    (await cli(["doctor", site.url])).all.split("\n").find((line) => /\broot\b/i.test(line));
  expect(await finding()).toContain("trust init");
  const file = join(folder({ pin: await addRoot(site, [signer], { now: Date.now() - 310 * DAY }) }), "pin");
  expect([await finding(), (await adminCli(site, ["status"])).all]).toEqual(
    Array(2).fill(expect.stringContaining("trust renew")),
  );
  await addRoot(site, [signer]);
  expect(await finding()).toContain("version 2, is valid");
  const replaced = join(folder({ pin: await nextRoot(site, [await newSigner()], { version: 1 }) }), "pin");
  const env = { XDG_CACHE_HOME: folder() };
  expect((await cli(["doctor", site.url, "--root", replaced], { env })).all).toContain(
    "is not this site's root 1",
  );
  await adminCli(site, ["keys", "revoke", "--all", "--reason", "theft", "--yes"]);
  expect(await finding()).toContain("does not name the key");
  expect((await cli(["doctor", site.url, "--root", file], { env })).all).toContain("does not name the key");
});
