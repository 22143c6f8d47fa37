import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { BaseFetcher, Updater } from "tuf-js";
import { DownloadHTTPError } from "tuf-js/dist/error.js";
import { sameJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { CardError } from "../client/errors.ts";
import type { Fetch } from "../client/http.ts";
import { download, freshFor, requireOk } from "../client/http.ts";
import { asJwks, type Jwks, LONGEST_KEY_CACHE } from "../client/key-sets.ts";
import { decodeObject } from "../client/parse.ts";
import { TARGET, TIMESTAMP } from "../signing/repository.ts";

/** One pinned root, the folder that remembers what has followed from it, and where its site's metadata is. */
export interface Pinned {
  pin: string;
  dir: string;
  url: URL;
  fetch: Fetch | undefined;
}

/** Gives tuf-js our bounded download, and records what tuf-js does not pass on. */
class Fetcher extends BaseFetcher {
  freshFor = 0;
  outage: CardError | undefined;

  constructor(private readonly send: Fetch | undefined) {
    super();
  }

  override async fetch(address: string): Promise<NodeJS.ReadableStream> {
    const url = new URL(address);
    try {
      const answer = await download(url, {
        limit: LIMITS.jwksBytes,
        fetch: this.send,
        init: { headers: { "cache-control": "no-cache" } },
      });
      if (answer.status === 404 && url.pathname.endsWith(".root.json"))
        throw new DownloadHTTPError("There is no further root.", 404);
      requireOk(answer, url);
      if (url.pathname.endsWith(TIMESTAMP))
        this.freshFor = Math.min(freshFor(answer.headers), LONGEST_KEY_CACHE);
      return Readable.from([answer.bytes]);
    } catch (error) {
      if (error instanceof CardError) this.outage = error;
      throw error;
    }
  }
}

const textsIn = (dir: string): string[] =>
  ["root.json", TIMESTAMP].map((name) =>
    existsSync(join(dir, name)) ? readFileSync(join(dir, name), "utf8") : "",
  );
const rootVersionIn = (dir: string): number => JSON.parse(textsIn(dir)[0] || "{}").signed?.version ?? 0;

/** tuf-js rewrites its files in place. So it works on a copy, and each file is moved back whole, for other processes to read. */
async function inCopyOf<T>({ dir, pin }: Pinned, work: (copy: string) => Promise<T>): Promise<T> {
  await mkdir(dir, { recursive: true });
  const copy = await mkdtemp(`${dir}-`);
  const before = textsIn(dir);
  function remember(): void {
    // Another process may have seen something newer meanwhile.
    if (!sameJson(textsIn(dir), before) && rootVersionIn(copy) <= rootVersionIn(dir)) return;
    for (const name of readdirSync(copy)) renameSync(join(copy, name), join(dir, name));
  }
  try {
    await writeFile(join(copy, "root.json"), pin);
    await cp(dir, copy, { recursive: true });
    // A new root is remembered even if the rest fails, since it may be what ends the trust in a stolen key.
    return await work(copy).finally(remember);
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}

/** Has tuf-js bring the metadata up to date, and gives the keys that it vouches for. */
export async function fetchKeys(pinned: Pinned): Promise<{ jwks: Jwks; freshFor: number }> {
  const { href } = pinned.url;
  const fetcher = new Fetcher(pinned.fetch);
  async function update(copy: string): Promise<Jwks> {
    const updater = new Updater({
      metadataDir: copy,
      targetDir: copy,
      metadataBaseUrl: href,
      targetBaseUrl: `${href}targets`,
      fetcher,
    });
    const target = await updater.getTargetInfo(TARGET);
    if (!target) throw new Error(`it has no target ${TARGET}`);
    const file = (await updater.findCachedTarget(target)) ?? (await updater.downloadTarget(target));
    return asJwks(decodeObject(await readFile(file), TARGET), TARGET);
  }
  try {
    return { jwks: await inCopyOf(pinned, update), freshFor: fetcher.freshFor };
  } catch (cause) {
    const { message, syscall } = cause as NodeJS.ErrnoException;
    if (fetcher.outage) throw fetcher.outage;
    if (syscall)
      throw new CardError(
        "no_trust",
        `What has been seen cannot be kept: ${message}. Name a folder that can be written, as cacheDir.`,
        { cause },
      );
    throw new CardError(
      "untrusted_metadata",
      `The metadata at ${href} does not follow from your root: ${message}. Tell the site's operator, who may have to renew the root, and do not take a new root from anyone else.`,
      { cause },
    );
  }
}
