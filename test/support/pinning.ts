import { readFileSync } from "node:fs";
import { join } from "node:path";
import { exportJWK, generateKeyPair } from "jose";
import { Updater } from "tuf-js";
import { onTestFinished, vi } from "vitest";
import { makeRoot } from "../../src/signing/root.ts";
import { tufKeyOf } from "../../src/signing/tuf.ts";
import { folder } from "./scratch.ts";

export const TRUST = "/.well-known/agent-card-trust/";

export async function newSigner() {
  const { publicKey, privateKey } = await generateKeyPair("EdDSA");
  return { key: tufKeyOf(await exportJWK(publicKey)), privateKey };
}

/** The root that would come next on this site, unless `changes` say otherwise. */
export async function nextRoot(site, keys, { signers = keys, online = undefined, ...changes } = {}) {
  const { roots, onlineKey } = (await site.admin("GET", "/trust")).json;
  return makeRoot(
    { site: site.url, version: roots.length + 1, now: Date.now(), ...changes },
    { root: keys.map(({ key }) => key), online: online ?? onlineKey },
    signers,
  );
}

export async function addRoot(site, keys, changes = {}) {
  const root = await nextRoot(site, keys, changes);
  const { status, text } = await site.admin("POST", "/trust/roots", { roots: [root] });
  if (status !== 200) throw new Error(text);
  return root;
}

/** Gives the site its first root, and writes that to a file. */
export async function startTrust(site) {
  const signer = await newSigner();
  const root = await addRoot(site, [signer]);
  return { signer, root, file: join(folder({ "1.root.json": root }), "1.root.json") };
}

/** tuf-js as it comes, given nothing but the first root. Each call refreshes, and gives the keys. */
export function stockClient(root, url) {
  const dir = folder({ "root.json": root });
  return async (from = url) => {
    const updater = new Updater({
      metadataDir: dir,
      targetDir: folder(),
      metadataBaseUrl: from + TRUST,
      targetBaseUrl: `${from}${TRUST}targets`,
      config: { fetchRetry: 0 },
    });
    await updater.refresh();
    const file = await updater.downloadTarget(await updater.getTargetInfo("jwks.json"));
    return JSON.parse(readFileSync(file, "utf8"));
  };
}

/** Moves the site's clock on, and this process's with it. */
export async function travel(site, milliseconds) {
  await site.advance(milliseconds);
  if (!vi.isFakeTimers()) {
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
  }
  vi.setSystemTime(vi.getRealSystemTime() + site.clock);
}
