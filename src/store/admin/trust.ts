import { Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { quote, sameJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { DAY } from "../../base/time.ts";
import type { Config } from "../../config/config.ts";
import { MASTER_KEY } from "../../keys/secrets.ts";
import type { Root } from "../../signing/root.ts";
import { RENEW, ROOT_LIFE, START_OVER, startOverText, whyNotNext } from "../../signing/root.ts";
import { tufKeyOf } from "../../signing/tuf.ts";
import type { Handlers, Store } from "../store.ts";
import type { TrustState } from "../trust.ts";
import { needsNewRoot, withSaved } from "../trust.ts";
import type { Merge } from "./backup.ts";
import { vaultOf } from "./backup.ts";

function describe({ config, publisher }: Store): Result<"getTrust"> {
  const { roots, key } = publisher.trust;
  if (!key)
    throw new Problem(
      503,
      "master_key",
      publisher.fault ?? "The store has published nothing yet. Try again.",
    );
  return { site: config.url, onlineKey: tufKeyOf(key.publicJwk), roots };
}

const refused = (detail: string): Problem =>
  new Problem(409, "root_refused", `${detail} Nothing was changed.`);

/**
 * Returns the state with more roots. The earlier roots need only follow from each other, but the last must be valid
 * for this site now.
 */
async function withRoots(
  trust: TrustState,
  added: readonly Root[],
  { url, local }: Config,
): Promise<TrustState> {
  const roots = [...trust.roots];
  for (const root of added) {
    const fault = await whyNotNext(roots.at(-1), root);
    if (fault) throw refused(fault);
    roots.push(root);
  }
  const last = roots.at(-1) as Root;
  const { version, expires, "x-site": site } = last.signed;
  const left = Date.parse(expires) - Date.now();
  if (site !== url)
    throw refused(
      `Root ${version} is for the site ${quote(site)}, and this is ${url}${local ? ", under dev" : ""}.`,
    );
  if (left <= 0 || left > ROOT_LIFE + DAY)
    throw refused(
      `Root ${version} expires at ${expires}, and that must be within a year from now. Check your clock.`,
    );
  if (needsNewRoot({ ...trust, roots }))
    throw refused(
      `Root ${version} does not name this store's online key, which may just have been replaced.`,
    );
  const named = roots.map(({ signed }) => signed.roles.timestamp.keyids[0]);
  if (named.slice(named.indexOf(named.at(-1))).some((id) => id !== named.at(-1)))
    throw refused(
      "This store's online key came from a backup, and a later root has dropped it. Run `cardseal keys revoke --all` first.",
    );
  if (
    roots.length > LIMITS.roots ||
    added.some((root) => Object.keys(root.signed.keys).length > LIMITS.rootKeys + 1)
  )
    throw refused(`There may be ${LIMITS.roots} roots, each with ${LIMITS.rootKeys} root keys.`);
  return { ...trust, roots };
}

/** Starting over takes the master key, so that an admin token alone cannot replace the root. */
async function requireConsent(store: Store, consent: string, roots: readonly Root[]): Promise<void> {
  const vault = vaultOf(store);
  const agreed = await vault.unseal(consent, START_OVER).catch(() => undefined);
  if (agreed !== startOverText(store.publisher.trust.roots, roots))
    throw new Problem(
      403,
      "master_key_needed",
      `Replacing the roots needs this Worker's ${MASTER_KEY}. Nothing was changed.`,
    );
}

export const TRUST_HANDLERS: Handlers<"getTrust" | "addRoots"> = {
  getTrust: (store) => ({ body: describe(store) }),

  async addRoots(store, { body: { roots, startOver }, actor }) {
    if (startOver !== undefined) await requireConsent(store, startOver, roots);
    const { version, expires, roles } = (roots.at(-1) as Root).signed;
    await store.publisher.change(
      { type: "catch-up" },
      {
        actor,
        amend: (trust) =>
          withRoots(startOver === undefined ? trust : { ...trust, roots: [] }, roots, store.config),
        entry: [
          startOver === undefined ? "trust.root" : "trust.start-over",
          { version, expires, rootKeys: roles.root.keyids },
        ],
      },
    );
    return { body: describe(store) };
  },
};

export const mergeTrust: Merge = (
  { publisher },
  { rows: [row] },
  { counts, notes },
  { actor, params: { withKeys } },
) => {
  if (!row) return () => {};
  const saved: TrustState = JSON.parse(row.value as string);
  const merged = withSaved(publisher.trust, saved, withKeys);
  const held = saved.roots.filter((root, i) => sameJson(root, merged.roots[i])).length;
  counts.restored = merged.roots.length - publisher.trust.roots.length;
  counts.same = held - counts.restored;
  counts.skipped = saved.roots.length - held;
  if (counts.skipped > 0)
    notes.push({
      outcome: "skipped",
      message: "The backup's roots of trust are of another chain than this store's.",
    });
  if (merged.key && merged.key.kid !== publisher.trust.key?.kid)
    notes.push({
      outcome: "warning",
      message: `The backup's online key will sign again. If you have made a root since the backup, run ${RENEW}.`,
    });
  if (needsNewRoot(merged))
    notes.push({
      outcome: "warning",
      message: `The online key that the last root names will not sign here. For pinned customers, run ${RENEW}.`,
    });
  return () =>
    publisher.change({ type: "catch-up" }, { actor, amend: (trust) => withSaved(trust, saved, withKeys) });
};
