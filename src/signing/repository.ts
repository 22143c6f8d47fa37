import { sha256Hex, utf8 } from "../base/bytes.ts";
import { KiB } from "../base/limits.ts";
import { MINUTE } from "../base/time.ts";
import type { Period } from "../keys/ring.ts";
import type { Root } from "./root.ts";
import type { TufSigner } from "./tuf.ts";
import { heading, signMetadata } from "./tuf.ts";

/** All that is served under the trust path, by file name. The publication holds it as one document. */
export interface Repository {
  version: number;
  roots: Record<string, string>;
  timestamp: string;
  /** Newest first. Each holds the files that one timestamp leads to, and says when that timestamp was replaced. */
  snapshots: { files: Record<string, string>; replacedAt?: number }[];
}

export const TARGET = "jwks.json";
export const TIMESTAMP = "timestamp.json";

/** A client may hold a replaced timestamp for a cache's `max-age`, and then needs this long at most to follow it. */
const GRACE = 10 * MINUTE;
/**
 * How many bytes of replaced versions are kept, besides the last one. The whole repository must fit in one row of the
 * store, however fast keys change.
 */
const KEPT_BYTES = 128 * KiB;

export function filesOf({ roots, timestamp, snapshots }: Repository): Record<string, string> {
  return Object.assign({ ...roots, [TIMESTAMP]: timestamp }, ...snapshots.map(({ files }) => files));
}

/** Signs the next version of the metadata, whose only target is `jwks`. */
export async function nextRepository(
  previous: Repository | undefined,
  { roots, version, jwks }: { roots: readonly Root[]; version: number; jwks: string },
  signer: TufSigner,
  { expiresAt, maxAge }: Pick<Period, "expiresAt" | "maxAge">,
  now: number,
): Promise<Repository> {
  const sign = async (type: string, content: object): Promise<string> =>
    JSON.stringify(await signMetadata({ ...heading(type, version, expiresAt), ...content }, [signer]));
  const sha256 = await sha256Hex(jwks);
  const [targets, snapshot, timestamp] = await Promise.all([
    sign("targets", { targets: { [TARGET]: { length: utf8(jwks).length, hashes: { sha256 } } } }),
    sign("snapshot", { meta: { "targets.json": { version } } }),
    sign("timestamp", { meta: { "snapshot.json": { version } } }),
  ]);
  const files = {
    [`${version}.snapshot.json`]: snapshot,
    [`${version}.targets.json`]: targets,
    [`targets/${sha256}.${TARGET}`]: jwks,
  };
  let size = 0;
  const earlier = (previous?.snapshots ?? [])
    .map((each) => ({ replacedAt: now, ...each }))
    .filter(({ replacedAt }) => now < replacedAt + maxAge + GRACE)
    .filter((each, i) => {
      size += JSON.stringify(each).length;
      return i === 0 || size <= KEPT_BYTES;
    });
  return {
    version,
    roots: Object.fromEntries(
      roots.map((root) => [`${root.signed.version}.root.json`, JSON.stringify(root)]),
    ),
    timestamp,
    snapshots: [{ files }, ...earlier],
  };
}
