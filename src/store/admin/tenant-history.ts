import { Problem } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { sha256Base64url } from "../../base/bytes.ts";
import { own, quote } from "../../base/json.ts";
import { iso } from "../../base/time.ts";
import { diffCards } from "../../card/diff.ts";
import type { Card } from "../../card/types.ts";
import { payloadOf } from "../../signing/dialects.ts";
import { choicesIn, isChosenByCaller, profilesFor, traitsFor } from "../../tenants/profiles.ts";
import { admitsTenants, mayUse } from "../../tenants/site.ts";
import { idBelow, takePage } from "../paging.ts";
import type { Handlers, Store } from "../store.ts";
import { pastAgent } from "./agents.ts";

/** One tenant at one agent. */
interface Subject {
  id: string;
  agent: string;
}

/** Whether a tenant was served at one time, and with which card. */
interface Standing extends Omit<Result<"tenantCardAt">, "card" | "digest"> {
  card: Card | null;
  /** The card for each kind of token, by the profiles that it chooses. */
  variants(): Record<string, Card | undefined>;
}

/** Composes a card of the past, from the config and the version of that time. `chosen` are the profiles that a token chose. */
function standingAt(
  { deploys, versions }: Store,
  { id, agent }: Subject,
  time: number,
  chosen?: string[],
): Standing {
  const without = (state: Standing["state"]): Standing => ({
    state,
    profiles: [],
    byToken: [],
    card: null,
    variants: () => ({}),
  });
  const deployed = deploys.upTo(time);
  if (!deployed || versions.isUnknown(id, time)) return without("unknown");
  const composer = deploys.composerFor(deployed, agent);
  const stored = versions.upTo(id, time, false);
  const configured = deployed.tenantIds.includes(id) ? versions.upTo(id, time, true)?.tenant : undefined;
  if (stored?.state === "deleted") return without("deleted");
  const living = stored?.state === "living" ? stored.tenant : undefined;
  const tenant = living ?? configured ?? deployed.unlistedTenants;
  if (!tenant || !composer || !admitsTenants(composer.agent) || !mayUse(tenant, composer.agent))
    return without("absent");
  if (tenant.disabled) return without("suspended");

  const profiles = profilesFor(deployed, tenant, chosen ? traitsFor(deployed, chosen) : tenant);
  const { card } = composer.cardOf(id, tenant, profiles);
  if (!card || (living && configured) || tenant.profiles?.some((name) => !own(deployed.profiles, name)))
    return without("broken");
  const byToken = Object.entries(deployed.profiles)
    .filter(([name, profile]) => isChosenByCaller(profile) && !tenant.profiles?.includes(name))
    .map(([profile, { scope, claims }]) => ({ profile, scope, claims }));
  const variants: Standing["variants"] = () =>
    Object.fromEntries(
      choicesIn(deployed).map((names) => [
        JSON.stringify(names),
        composer.cardOf(id, tenant, profilesFor(deployed, tenant, traitsFor(deployed, names))).card,
      ]),
    );
  return { state: "served", profiles, byToken, card, variants };
}

async function digestOf(card: Card | null): Promise<string | null> {
  return card && sha256Base64url(payloadOf(card, "exact"));
}

/** Newest first: each stretch of time, up to `end`, in which what the tenant got stayed the same. */
function* periodsOf(store: Store, subject: Subject, end: number): Generator<Standing & { from: number }> {
  let period: (Standing & { from: number }) | undefined;
  let content = "";
  for (let time = end; ; ) {
    const latest = store.versions.before(subject.id, time).next().value;
    const from = Math.max(latest?.at ?? 0, store.deploys.upTo(time - 1)?.at ?? 0);
    const standing = standingAt(store, subject, from);
    if (from === 0 || standing.state === "unknown") break;
    const same = JSON.stringify([standing, standing.variants()]);
    if (period && same !== content) yield period;
    period = { ...standing, from };
    content = same;
    time = from;
  }
  if (period && period.state !== "absent") yield period;
}

export const TENANT_HISTORY_HANDLERS: Handlers<`tenant${"Audit" | "History" | "CardAt"}`> = {
  tenantAudit({ versions }, { params: { id, cursor, limit } }) {
    const { rows, more } = takePage(versions.before(id, idBelow(cursor)), limit);
    const entries = rows.map((version) => {
      const { at, actor, action } = version;
      return { at: iso(at), actor, action, detail: { id, ...versions.detailOf(version) } };
    });
    return { body: { entries, next: more ? String(rows.at(-1)?.at) : null } };
  },

  async tenantHistory(store, { params: { id, agent, cursor, limit } }) {
    const subject = { id, agent: pastAgent(store, agent) };
    const { rows, more } = takePage(periodsOf(store, subject, idBelow(cursor)), limit);
    const history = rows.map(async ({ from, card, variants, ...standing }, i) => {
      const before = rows[i + 1] ?? standingAt(store, subject, from - 1);
      const earlier = before.variants();
      const pairs = [
        [before.card, card],
        ...Object.entries(variants()).map(([key, variant]) => [earlier[key], variant]),
      ];
      const changes = pairs.flatMap(([was, is]) => (was && is ? diffCards(was, is).changes : []));
      const until = rows[i - 1]?.from ?? (cursor === undefined ? undefined : Number(cursor));
      return {
        from: iso(from),
        until: iso(until),
        ...standing,
        digest: await digestOf(card),
        changes: [...new Set(changes.map(({ message }) => message))],
      };
    });
    return { body: { history: await Promise.all(history), next: more ? String(rows.at(-1)?.from) : null } };
  },

  async tenantCardAt(store, { params: { id, agent, at, profiles } }) {
    const time = Date.parse(at);
    const chosen = profiles?.split(",").filter(Boolean);
    if (time > Date.now()) throw new Problem(404, "not_found", `${iso(time)} has not come yet.`);
    const { variants: _, ...standing } = standingAt(
      store,
      { id, agent: pastAgent(store, agent) },
      time,
      chosen,
    );
    const stray = standing.card && chosen?.find((name) => !standing.profiles.includes(name));
    if (stray)
      throw new Problem(422, "invalid", `No token could choose a profile ${quote(stray)} at that time.`);
    return { body: { ...standing, digest: await digestOf(standing.card) } };
  },
};
