import type { AdminRequest } from "../../api/operations.ts";
import type { KeyList } from "../../api/results.ts";
import { iso, SECOND } from "../../base/time.ts";
import { byAge, endedKeys, type Key, rotationDue, signingKeys, VERIFIER_CACHE } from "../../keys/ring.ts";
import type { Command } from "../../keys/transitions.ts";
import { within } from "../deadline.ts";
import { ENDED_IN_RING } from "../key-table.ts";
import { badCursor } from "../paging.ts";
import type { Handlers, Reply, Store } from "../store.ts";
import { needsNewRoot } from "../trust.ts";
import { etagOf, requireMatch } from "./precondition.ts";

function describe(key: Key, signing: boolean): KeyList["keys"][number] {
  return {
    kid: key.kid,
    state: key.state,
    alg: key.alg,
    signing,
    createdAt: iso(key.createdAt),
    readyAt: iso(key.readyAt),
    activatedAt: iso(key.activatedAt),
    rotatedAt: iso(key.rotatedAt),
    cosignUntil: iso(key.cosignUntil),
    signedUntil: iso(key.signedUntil || undefined),
    endedAt: iso(key.endedAt),
    revokedAt: iso(key.revokedAt),
    reason: key.reason ?? null,
    jwk: { ...key.publicJwk },
  };
}

function keyList({ publisher, fallback }: Store, cursor?: string): Reply<KeyList> {
  const { keys, period } = publisher.ring;
  const [, endedAt, kid] = /^(\d{1,16}):(.+)$/.exec(cursor ?? "") ?? [];
  if (cursor !== undefined && kid === undefined) throw badCursor();
  const listed =
    kid === undefined ? keys : publisher.keys.endedBefore(Number(endedAt), kid, ENDED_IN_RING).sort(byAge);
  const last = endedKeys(listed)[ENDED_IN_RING - 1];
  const signing = signingKeys(keys);
  const body = {
    keys: listed.map((key) => describe(key, signing.includes(key))),
    next: last ? `${last.endedAt}:${last.kid}` : null,
    now: iso(Date.now()),
    nextRotation: iso(rotationDue(keys, publisher.policy)),
    cachedUntil: iso((period?.cachedUntil ?? 0) + VERIFIER_CACHE),
    fallbackPending: fallback.pending,
    needsNewRoot: needsNewRoot(publisher.trust),
  };
  return { body, etag: etagOf(period?.revision ?? 0) };
}

async function change(
  store: Store,
  command: Command,
  { actor, ifMatch }: Pick<AdminRequest, "actor" | "ifMatch">,
): Promise<Reply<KeyList>> {
  await store.publisher.change(command, {
    actor,
    guard: (revision) => requireMatch(ifMatch, etagOf(revision)),
  });
  // The change is made even if KV is slow. The answer says whether KV has it yet.
  await within(SECOND, store.fallback.flush()).catch(() => {});
  return keyList(store);
}

export const KEY_HANDLERS: Handlers<"listKeys" | "rotate" | "revoke" | "revokeAll"> = {
  listKeys: (store, { params }) => keyList(store, params.cursor),
  rotate: (store, request) => change(store, { type: "rotate", ...request.params }, request),
  revoke: (store, request) => change(store, { type: "revoke", ...request.params, ...request.body }, request),
  revokeAll: (store, request) => change(store, { type: "revoke-all", ...request.body }, request),
};
