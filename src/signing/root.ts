import * as z from "zod/mini";
import { own, sameJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { described, strict } from "../base/schemas.ts";
import { DAY, spoken } from "../base/time.ts";
import type { TufKey, TufSigner } from "./tuf.ts";
import { heading, isSignedByOneOf, keyIdOf, signMetadata } from "./tuf.ts";

const hex = (bytes: number): z.ZodMiniString =>
  z.string().check(z.regex(new RegExp(`^[\\da-f]{${2 * bytes}}$`), `${2 * bytes} hex digits`));
const role = (most: number): z.ZodMiniType<{ keyids: string[]; threshold: 1 }> =>
  strict({ keyids: z.array(hex(32)).check(z.minLength(1), z.maxLength(most)), threshold: z.literal(1) });
export const tufKeySchema = strict({
  keytype: z.literal("ed25519"),
  scheme: z.literal("ed25519"),
  keyval: strict({ public: hex(32) }),
});

/** TUF's root metadata, as far as cardseal uses it: any one root key is enough, and one online key holds the other roles. */
export const rootSchema = strict({
  signatures: z.array(strict({ keyid: hex(32), sig: hex(64) })).check(z.maxLength(2 * LIMITS.rootKeys)),
  signed: strict({
    _type: z.literal("root"),
    spec_version: z.string().check(z.regex(/^1\.\d+\.\d+$/, "a version of TUF 1")),
    version: z.int().check(z.gte(1)),
    expires: z.iso.datetime({ precision: 0, error: "a time such as 2028-01-01T00:00:00Z" }),
    consistent_snapshot: z.literal(true),
    keys: z.record(hex(32), tufKeySchema),
    roles: strict({ root: role(LIMITS.rootKeys), targets: role(1), snapshot: role(1), timestamp: role(1) }),
    "x-site": described(
      z.string().check(z.maxLength(500)),
      "The URL of the site, which tells a client where the other metadata is.",
    ),
  }),
});
export type Root = z.output<typeof rootSchema>;

export const ROOT_LIFE = 365 * DAY;
const WARN_BEFORE = 60 * DAY;
export const RENEW = "`cardseal trust renew --root-key FILE`";

/** The keys that may sign the next root, by their ids. */
export function rootKeysOf({ signed }: Root): Record<string, TufKey> {
  return Object.fromEntries(
    Object.entries(signed.keys).filter(([id]) => signed.roles.root.keyids.includes(id)),
  );
}

/** Whether this key alone holds the targets, snapshot and timestamp roles, and cannot sign a root. */
export function namesOnlineKey(root: Root, online: TufKey): boolean {
  const { keys, roles } = root.signed;
  const isOnline = (id: string): boolean => sameJson(own(keys, id), online);
  return (
    [roles.targets, roles.snapshot, roles.timestamp].every(({ keyids }) => keyids.every(isOnline)) &&
    !roles.root.keyids.some(isOnline)
  );
}

export async function makeRoot(
  { site, version, now }: { site: string; version: number; now: number },
  keys: { root: readonly TufKey[]; online: TufKey },
  signers: readonly TufSigner[],
): Promise<Root> {
  const withId = async (each: TufKey): Promise<[string, TufKey]> => [await keyIdOf(each), each];
  const online = await withId(keys.online);
  const roots = await Promise.all(keys.root.map(withId));
  const held = { keyids: [online[0]], threshold: 1 as const };
  const signed: Root["signed"] = {
    ...heading("root", version, now + ROOT_LIFE),
    consistent_snapshot: true,
    keys: Object.fromEntries([...roots, online]),
    roles: {
      root: { keyids: roots.map(([id]) => id), threshold: 1 },
      targets: held,
      snapshot: held,
      timestamp: held,
    },
    "x-site": site,
  };
  return signMetadata(signed, signers);
}

/** If `next` may not follow `last`, says why. These are the checks that every client will make (TUF 5.3). */
export async function whyNotNext(last: Root | undefined, next: Root): Promise<string | undefined> {
  const version = next.signed.version;
  const expected = (last?.signed.version ?? 0) + 1;
  if (version < expected) return `Root ${version} is a replay: the last root is ${expected - 1}.`;
  if (version > expected) return `Root ${version} skips a version: the next root must be ${expected}.`;
  if (last && !(await isSignedByOneOf(next, rootKeysOf(last))))
    return `Root ${version} is not signed by any key of root ${version - 1}.`;
  return (await isSignedByOneOf(next, rootKeysOf(next)))
    ? undefined
    : `Root ${version} is not signed by any of its own root keys.`;
}

/** What to tell the operator of a root that has expired, or soon will. */
export function aboutExpiry(
  expires: string,
  now: number,
): { hasExpired: boolean; message: string } | undefined {
  const left = Date.parse(expires) - now;
  if (left > WARN_BEFORE) return undefined;
  const state =
    left > 0
      ? `expires at ${expires}, in ${spoken(left)}, and pinned customers will then`
      : `expired at ${expires}, so pinned customers`;
  return { hasExpired: left <= 0, message: `The root of trust ${state} refuse every card. Run ${RENEW}.` };
}

/** The purpose under which the holder of the master key seals a consent to start a new chain of roots. */
export const START_OVER = "trust/start-over";

/** The consent names both chains, so that it cannot be used again. */
export function startOverText(before: readonly Root[], after: readonly Root[]): string {
  return JSON.stringify([before, after].map((roots) => roots.at(-1)?.signatures ?? []));
}
