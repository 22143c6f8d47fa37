import { existsSync, rmSync } from "node:fs";
import type { Result } from "../../api/results.ts";
import { distinct, sameJson } from "../../base/json.ts";
import { isLoopback } from "../../card/urls.ts";
import { siteUrlIn } from "../../config/environments.ts";
import { MASTER_KEY, readSecretList } from "../../keys/secrets.ts";
import { Vault } from "../../keys/vault.ts";
import type { Root } from "../../signing/root.ts";
import { makeRoot, RENEW, rootKeysOf, START_OVER, startOverText, whyNotNext } from "../../signing/root.ts";
import type { TufKey } from "../../signing/tuf.ts";
import { keyIdOf } from "../../signing/tuf.ts";
import type { AdminOptions } from "../admin-client.ts";
import { AdminClient, peekConfig, Refused } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { readDevSecrets } from "../files/keys-folder.ts";
import { RootFiles } from "../files/root-files.ts";
import type { RootKey } from "../files/root-key.ts";
import { makeRootKey, openRootKey } from "../files/root-key.ts";
import { PRIVATE, writeNew } from "../files/write.ts";
import { confirm } from "../prompt.ts";
import { present, print, printFact, say } from "../terminal.ts";

interface Options extends AdminOptions {
  rootKey: string[];
  dropKey?: string[];
  replace?: boolean;
  moved?: boolean;
}

interface Context {
  admin: AdminClient;
  stored: Result<"getTrust">;
  files: RootFiles;
}

async function connect(options: Options): Promise<Context> {
  const admin = await AdminClient.connect(options);
  const stored = await admin.call("getTrust");
  const files = new RootFiles(admin.dir, stored.site, options.env);
  const configured = siteUrlIn((await peekConfig(options)).settings) ?? stored.site;
  if (!files.isDev && configured !== stored.site)
    throw refusal(
      `That Worker serves ${stored.site}, and the config is for ${configured}. Pass the right --env or --config.`,
    );
  return { admin, stored, files };
}

function refusal(cause: string): Failure {
  return new Failure("bad", `${cause} Nothing was changed.`, "root_refused");
}

/** Opens the root keys that exist, lets `check` refuse them, and only then makes the keys that do not exist yet. */
async function rootKeys(
  { rootKey }: Options,
  dir: string,
  check?: (opened: RootKey[]) => void,
): Promise<RootKey[]> {
  const keys: RootKey[] = [];
  const named = [...new Set(rootKey)];
  for (const file of named.filter((each) => existsSync(each))) keys.push(await openRootKey(file));
  check?.(keys);
  for (const file of named.filter((each) => !existsSync(each))) keys.push(await makeRootKey(file, dir));
  return distinct(keys, ({ key }) => key);
}

/** Sends the roots to the store. A new key is saved first, and is removed again only if the store refuses the roots. */
async function publish(
  admin: AdminClient,
  keys: readonly RootKey[],
  body: { roots: Root[]; startOver?: string | undefined },
): Promise<void> {
  const made = keys.filter(({ text }) => text !== undefined);
  for (const { file, text = "" } of made) writeNew(file, text, PRIVATE);
  await admin.call("addRoots", {}, body).catch((error: unknown) => {
    if (error instanceof Refused && error.problem.status < 500) for (const { file } of made) rmSync(file);
    throw error;
  });
}

export async function init(options: Options): Promise<void> {
  const { admin, stored, files } = await connect(options);
  if (!options.replace && (stored.roots.length > 0 || existsSync(files.nameOf(1))))
    throw refusal(
      `This ${stored.roots.length > 0 ? "site" : "project"} has a root of trust already. ${RENEW} publishes it with the next one. If every root key is lost, --replace starts over.`,
    );
  const vault = options.replace && stored.roots.length > 0 ? await masterVault(admin) : undefined;
  if (options.replace)
    await confirm(
      "This replaces the root of trust, and every customer who pins it will need the new file.",
      options,
    );
  const keys = await rootKeys(options, admin.dir);
  const root = await makeRoot(
    { site: stored.site, version: 1, now: Date.now() },
    { root: keys.map(({ key }) => key), online: stored.onlineKey },
    keys,
  );
  await publish(admin, keys, {
    roots: [root],
    startOver: await vault?.seal(startOverText(stored.roots, [root]), START_OVER),
  });
  files.setAside();
  if (options.replace)
    say("Any earlier root files now end in .replaced-TIME. Every pinned customer needs the new one.");
  await report(root, [files.write(root)], keys, files, options);
}

function masterVault({ base, dir }: AdminClient): Promise<Vault> {
  const { values } = readSecretList(
    MASTER_KEY,
    process.env[MASTER_KEY] || (isLoopback(base) ? readDevSecrets(dir)[MASTER_KEY] : undefined),
  );
  if (values) return Vault.open(values);
  throw new Failure(
    "usage",
    `An admin token alone cannot replace the root. Set ${MASTER_KEY} to the Worker's master key too.`,
  );
}

/**
 * The chain to renew: the project's roots, and then any of the store's that follow from them. Trusting the store alone
 * would let a thief choose what is renewed.
 */
async function chainOf(local: readonly Root[], { stored, files }: Context): Promise<Root[]> {
  if (local.length === 0)
    throw refusal(
      `${files.nameOf(1)} is missing. ${stored.roots.length > 0 ? "Take it from git, or from a customer who pins it." : "`cardseal trust init` makes the first root."}`,
    );
  const chain = [...local];
  for (const root of stored.roots.slice(local.length)) {
    if (await whyNotNext(chain.at(-1), root)) break;
    chain.push(root);
  }
  return chain;
}

export async function renew(options: Options): Promise<void> {
  const context = await connect(options);
  const { admin, stored, files } = context;
  const local = await files.read();
  const chain = await chainOf(local, context);
  const isForeign = stored.roots.some((root, i) => !sameJson(root, chain[i]));
  if (isForeign && !options.replace)
    throw refusal(
      `The Worker has other roots than ${files.nameOf(1)} and the files after it. Check --url and --env, and read \`cardseal audit\`. If a thief put them there, --replace puts yours back.`,
    );
  const vault = isForeign ? await masterVault(admin) : undefined;
  const last = chain.at(-1) as Root;
  const { version, "x-site": site } = last.signed;
  if (site !== stored.site && !options.moved && !(files.isDev && isLoopback(new URL(site))))
    throw refusal(
      `Root ${version} is for the site ${site}, and that Worker serves ${stored.site}. If the site has moved, pass --moved.`,
    );

  const before = rootKeysOf(last);
  const dropped = (options.dropKey ?? []).map((start) => {
    const [id, another] = Object.keys(before).filter((each) => each.startsWith(start));
    if (id === undefined || another || start.length < 8)
      throw refusal(
        `--drop-key ${start} names no key of root ${version}. Give at least the first eight characters of one of these: ${Object.keys(before).join(", ")}.`,
      );
    return before[id];
  });
  const isAmong = (all: readonly unknown[], key: TufKey): boolean => all.some((each) => sameJson(each, key));
  const keys = await rootKeys(options, admin.dir, (opened) => {
    const others = opened.filter(({ key }) => !isAmong(Object.values(before), key));
    if (others.length === opened.length) {
      const what = others[0]
        ? `${others[0].file} is not a key of root ${version}`
        : `${options.rootKey[0]} does not exist`;
      throw refusal(`${what}, and one of that root's keys must sign the next.`);
    }
    const earlier = chain.flatMap((root) => Object.values(rootKeysOf(root)));
    const back = others.find(({ key }) => isAmong(earlier, key));
    if (back)
      throw refusal(`${back.file} was dropped from an earlier root, and cannot come back. Name a new file.`);
  });
  const after = distinct(
    [...Object.values(before), ...keys.map(({ key }) => key)],
    (key) => key.keyval.public,
  ).filter((key) => !isAmong(dropped, key));
  if (!keys.some(({ key }) => isAmong(after, key)))
    throw refusal("A key that stays must sign too. Name one, or a new file, with a second --root-key.");

  const root = await makeRoot(
    { site: stored.site, version: version + 1, now: Date.now() },
    { root: after, online: stored.onlineKey },
    keys,
  );
  const roots = [...chain, root].slice(isForeign ? 0 : stored.roots.length);
  await publish(admin, keys, {
    roots,
    startOver: await vault?.seal(startOverText(stored.roots, roots), START_OVER),
  });
  await report(
    root,
    [...chain, root].slice(local.length).map((each) => files.write(each)),
    keys,
    files,
    options,
  );
}

async function report(
  root: Root,
  written: string[],
  keys: readonly RootKey[],
  files: RootFiles,
  options: Options,
): Promise<void> {
  const { version, expires, roles, "x-site": site } = root.signed;
  const fileOf = new Map(
    await Promise.all(keys.map(async ({ key, file }) => [await keyIdOf(key), file] as const)),
  );
  const made = keys.flatMap(({ file, text }) => (text === undefined ? [] : file));
  present(
    options,
    { site, version, expires, rootKeys: roles.root.keyids, files: written, newKeys: made },
    () => {
      print(["green", `Root ${version} of ${site} is published. `], `Renew it before ${expires}.`);
      for (const id of roles.root.keyids) printFact("root key", [id, fileOf.get(id) ?? []].flat());
      for (const file of [...made, ...written]) print(["dim", "wrote "], file);
      if (made.length > 0)
        say(`Keep ${made.join(" and ")} and the passphrase safe, away from Cloudflare and from CI.`);
      if (files.isDev) say("This root is for `cardseal dev` only. No deployed Worker takes it.");
      else if (version === 1)
        say(`Commit ${written[0]}, and give it to your customers. They follow all later roots from it.`);
      else say(`Commit ${written.join(" and ")}. Customers follow by themselves.`);
    },
  );
}
