import { quote, sameJson } from "../base/json.ts";
import type { KeyMaterial } from "../keys/ring.ts";
import type { Root } from "../signing/root.ts";
import { aboutExpiry, namesOnlineKey, RENEW } from "../signing/root.ts";
import { tufKeyOf } from "../signing/tuf.ts";

/** What the store keeps for pinned customers. It is one row of `meta`, and changes only with a publication. */
export interface TrustState {
  /** The roots, oldest first. If there are none, no metadata is published. */
  roots: Root[];
  /** The online key, which signs all metadata but roots. */
  key?: KeyMaterial | undefined;
  /** The ids of earlier online keys. No restore into this store brings one back. */
  revoked: string[];
  /** The version of the last metadata. It follows the clock, so it also rises across a rebuilt store. */
  version: number;
}

export const TRUST_ROW = "trust";
export const NO_TRUST: TrustState = { roots: [], revoked: [], version: 0 };
const MOST_REVOKED = 1000;

export function withKeyRevoked({ key, revoked, ...rest }: TrustState): TrustState {
  return { ...rest, revoked: [...revoked, ...(key ? [key.kid] : [])].slice(-MOST_REVOKED) };
}

function isNamed({ roots }: TrustState, key: KeyMaterial | undefined): boolean {
  const last = roots.at(-1);
  return last !== undefined && key !== undefined && namesOnlineKey(last, tufKeyOf(key.publicJwk));
}

export function needsNewRoot(trust: TrustState): boolean {
  return trust.roots.length > 0 && !isNamed(trust, trust.key);
}

/** The warnings for `status` and the log. `isProblem` means that pinned customers fail now. */
export function trustAlerts(
  trust: TrustState,
  site: string,
  now: number,
): { code: string; message: string; isProblem: boolean }[] {
  const last = trust.roots.at(-1)?.signed;
  if (!last) return [];
  const expiry = aboutExpiry(last.expires, now);
  const moved = `The last root is for ${quote(last["x-site"])}. Run ${RENEW} with --moved, and tell pinned customers the new URL.`;
  const message = `The last root names another online key than this store's, so pinned customers refuse every card. Run ${RENEW}.`;
  return [
    ...(expiry ? [{ code: "root_expires", message: expiry.message, isProblem: expiry.hasExpired }] : []),
    ...(needsNewRoot(trust) ? [{ code: "online_key", message, isProblem: true }] : []),
    ...(last["x-site"] === site ? [] : [{ code: "root_moved", message: moved, isProblem: false }]),
  ];
}

/** Merges a backup's trust state into this store's. The longer chain of roots wins, if the other chain is its start. */
export function withSaved(mine: TrustState, saved: TrustState, withKeys: boolean): TrustState {
  const isOneChain = saved.roots.every((root, i) => i >= mine.roots.length || sameJson(root, mine.roots[i]));
  const merged: TrustState = {
    roots: isOneChain && saved.roots.length > mine.roots.length ? saved.roots : mine.roots,
    revoked: [...new Set([...saved.revoked, ...mine.revoked])].slice(-MOST_REVOKED),
    version: Math.max(mine.version, saved.version),
  };
  const usable = [mine.key, ...(withKeys ? [saved.key] : [])].filter(
    (key) => key && !merged.revoked.includes(key.kid),
  );
  return {
    ...merged,
    key: usable.find((key) => isNamed(merged, key)) ?? (usable.includes(mine.key) ? mine.key : undefined),
  };
}
