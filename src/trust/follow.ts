import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Lease } from "../base/time.ts";
import { holds, SECOND } from "../base/time.ts";
import { TRUST_PATH } from "../card/urls.ts";
import { agentUrl, below } from "../client/agent-url.ts";
import { CardError, isInconclusive } from "../client/errors.ts";
import type { Fetch } from "../client/http.ts";
import type { Jwks } from "../client/key-sets.ts";
import { decodeObject } from "../client/parse.ts";
import type { KeySource } from "../client/trust.ts";
import { type Root, rootKeysOf, rootSchema } from "../signing/root.ts";
import { isSignedByOneOf } from "../signing/tuf.ts";
import type { Pinned } from "./fetch-keys.ts";
import { fetchKeys } from "./fetch-keys.ts";

export interface FollowOptions {
  /** Where to remember what has been seen, so that nothing older is accepted later. Default: cardseal/trust in your cache folder. */
  cacheDir?: string | undefined;
  /** The site's URL, if it has moved since the root was made. */
  site?: string | URL | undefined;
  fetch?: Fetch | undefined;
}

/** A flood of unknown key ids causes no more than one refresh in this time. */
const GAP = SECOND;

function unusable(file: string | URL, why: string, cause?: unknown): CardError {
  return new CardError("malformed", `${file} cannot be used as a root. ${why}`, { cause });
}

const CHANGED =
  "It has been changed, or is not a cardseal site's root. Get it from the site's operator again.";

export function readPin(file: string | URL): Root {
  let root: Root | undefined;
  try {
    root = rootSchema.safeParse(decodeObject(readFileSync(file), "It")).data;
  } catch (cause) {
    throw unusable(file, (cause as Error).message, cause);
  }
  if (!root) throw unusable(file, CHANGED);
  return root;
}

/**
 * Follows a site's signing keys from one pinned root file, such as 1.root.json. Give the result as `jwks` to the resolver, the
 * verifying fetch or `verifyCaller`. It asks the site once in each `max-age`, and for a key that it does not know.
 */
export function followRoot(file: string | URL, options: FollowOptions = {}): KeySource {
  const root = readPin(file);
  const pin = JSON.stringify(root);
  const cacheDir =
    options.cacheDir ?? join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "cardseal", "trust");
  const pinned: Pinned = {
    pin,
    dir: join(cacheDir, createHash("sha256").update(pin).digest("hex").slice(0, 32)),
    url: below(agentUrl(options.site ?? root.signed["x-site"]).base, TRUST_PATH),
    fetch: options.fetch,
  };
  let known: (Lease & { jwks: Jwks }) | undefined;
  let last: Promise<unknown> = Promise.resolve();
  let waiting: Promise<Jwks> | undefined;
  let startedAt = 0;

  async function refresh(): Promise<Jwks> {
    await setTimeout(Math.max(0, Math.min(GAP, startedAt + GAP - Date.now())));
    // A caller that arrives from now on may need a newer key than this refresh will see, so it waits for the next
    // refresh.
    waiting = undefined;
    const from = Date.now();
    startedAt = from;
    // tuf-js would notice too, but could not say that the fault is in the file.
    if (!(await isSignedByOneOf(root, rootKeysOf(root)))) throw unusable(file, CHANGED);
    const { jwks, freshFor } = await fetchKeys(pinned).catch((error: CardError) => {
      // After an outage, keys that are still fresh stay in use. After metadata was refused, they do not.
      if (!isInconclusive(error)) known = undefined;
      throw error;
    });
    known = { jwks, from, until: from + freshFor };
    return jwks;
  }

  const withKey = (kid: string): Jwks | undefined =>
    known && holds(known, Date.now()) && known.jwks.keys.some((key) => key.kid === kid)
      ? known.jwks
      : undefined;
  return async (kid) => {
    // A refresh that is under way may bring the key.
    const fresh = withKey(kid) ?? (await last.then(() => withKey(kid)));
    if (fresh) return fresh;
    if (!waiting) {
      waiting = last.then(refresh);
      last = waiting.catch(() => {});
    }
    return waiting;
  };
}
