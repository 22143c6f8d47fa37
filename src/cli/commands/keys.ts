import type { KeyList } from "../../api/results.ts";
import { spoken, toTheSecond } from "../../base/time.ts";
import { RENEW } from "../../signing/root.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { inKeysFolder } from "../files/keys-folder.ts";
import { jsonText, replace } from "../files/write.ts";
import { printTimeline } from "../key-timeline.ts";
import { confirm, isInteractive } from "../prompt.ts";
import { counted, present, print, say, sayWarning } from "../terminal.ts";

/** The key ring, including the keys that were retired or revoked long ago. */
async function everyKey(admin: AdminClient): Promise<KeyList> {
  const pages: KeyList[] = [];
  for await (const page of admin.pages("listKeys")) pages.unshift(page);
  return { ...(pages[0] as KeyList), keys: pages.flatMap(({ keys }) => keys) };
}

export async function list(options: AdminOptions): Promise<void> {
  const ring = await everyKey(await AdminClient.connect(options));
  present(options, ring, () => printTimeline(ring));
}

export async function rotate(options: AdminOptions & { force?: boolean }): Promise<void> {
  const admin = await AdminClient.connect(options);
  // A script cannot be asked, so there --force alone is enough.
  if (options.force && isInteractive())
    await confirm("Verifiers that cached the keys may reject the card for a while.", options);
  const ring = await admin.call("rotate", { force: options.force });
  present(options, ring, () => {
    say(["green", "Rotated. "], "The previous key stays published until its last signature has expired.");
    printTimeline(ring);
  });
}

export async function revoke(
  named: string | undefined,
  options: AdminOptions & { all?: boolean; reason?: string },
): Promise<void> {
  if ((named === undefined) === (options.all === undefined))
    throw new Failure("usage", "Name one key by its kid, or pass --all.");
  const admin = await AdminClient.connect(options);
  const body = { reason: options.reason };
  let ring: KeyList;
  if (named === undefined) {
    await confirm(`This revokes every published key of ${admin.base.href}, for good.`, options);
    ring = await admin.call("revokeAll", {}, body);
  } else {
    const before = await everyKey(admin);
    const matches = before.keys.filter(({ kid }) => kid.startsWith(named));
    const [key] = matches;
    if (!key || matches.length > 1 || named.length < 6) {
      throw new Failure(
        "bad",
        "That is not the kid of exactly one key. Give at least six characters from `cardseal keys list`.",
        "not_found",
      );
    }
    if (key.revokedAt)
      return present(options, before, () =>
        say(
          `That key was revoked at ${toTheSecond(key.revokedAt ?? "")} (${key.reason}). Nothing was changed.`,
        ),
      );
    await confirm(`This revokes the ${key.state} key ${key.kid} of ${admin.base.href}, for good.`, options);
    ring = await admin.call("revoke", { kid: key.kid }, body);
  }

  present(options, ring, () => printTimeline(ring));
  const wait = (time: string): string =>
    `${spoken(Date.parse(time) - Date.parse(ring.now))} (until ${toTheSecond(time)})`;
  say(
    ["green", "Revoked. "],
    `Every location stops serving it within 30 seconds. Verifiers that cached the keys may still trust it for ${wait(ring.cachedUntil)}.`,
  );
  say("One that pinned the key and never reads the live keys trusts it until you tell them.");
  const active = ring.keys.find(({ state }) => state === "active");
  if (active && active.readyAt > ring.now) {
    sayWarning(
      `The key that signs now is young. Verifiers that do not refetch on an unknown key may reject the card for ${wait(active.readyAt)}.`,
    );
  }
  if (ring.needsNewRoot)
    sayWarning(
      `The online key is new, so customers who pin your root refuse every card until you run ${RENEW}.`,
    );
  if (ring.fallbackPending)
    sayWarning("KV still has the old publication. The write is being retried; see `cardseal status`.");
}

export async function pin(options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  const ring = await admin.call("listKeys");
  const keys = ring.keys.filter(({ endedAt }) => endedAt === null).map(({ jwk }) => jwk);
  const name = `${admin.base.host}${admin.base.pathname}`.replace(/[^\w.]+/g, "-").replace(/-$/, "");
  const file = inKeysFolder(admin.dir, `${name}.jwks.json`);
  replace(file, jsonText({ keys }));
  present(options, { file, keys }, () => {
    print(file);
    say(
      `Pinned ${counted(keys.length, "public key")}. The next key is among them, so the pin outlives one rotation.`,
    );
    say("A root of trust outlives them all, and hears of revocations: see `cardseal trust init --help`.");
  });
}
