import { type Check, didYouMean, type Report, type Rule } from "../base/findings.ts";
import { type JsonObject, own, type Path, quote } from "../base/json.ts";
import { formatBytes, isTooLarge, LIMITS } from "../base/limits.ts";
import { READING } from "../base/reading-rules.ts";
import { KEYED_LISTS, namedEntries } from "../card/overlay.ts";
import type { Credential } from "./credentials.ts";
import { credentialsOf } from "./credentials.ts";
import type { Tenant } from "./schema.ts";
import type { Agent, Site } from "./site.ts";
import { DEFAULT_AGENT, mayUse } from "./site.ts";

export const UNKNOWN_PROFILE: Rule = {
  id: "unknown-profile",
  level: "error",
  structural: true,
  about: "A tenant or an agent names a profile that the config does not have.",
  fix: "Add it under profiles and deploy that, or take it off the tenant.",
};

export const TENANT_RULES: readonly Check<{ site: Site; tenant: Tenant }>[] = [
  {
    ...UNKNOWN_PROFILE,
    check({ site, tenant }, flag) {
      for (const [i, name] of tenant.profiles?.entries() ?? []) {
        if (own(site.profiles, name)) continue;
        flag(
          ["profiles", i],
          `There is no profile ${quote(name)}.`,
          didYouMean(name, Object.keys(site.profiles)),
        );
      }
    },
  },
  {
    id: "unknown-subject-scheme",
    level: "error",
    structural: true,
    about: "A tenant has `subjects` for a scheme that checks no tokens.",
    fix: "Use the name of a jwt or introspection entry under auth.",
    check({ site, tenant }, flag) {
      for (const name of Object.keys(tenant.subjects ?? {})) {
        if (site.tokenSchemes.includes(name)) continue;
        flag(
          ["subjects", name],
          `${quote(name)} is not a token scheme under auth.`,
          didYouMean(name, site.tokenSchemes),
        );
      }
    },
  },
];

/**
 * This rule runs only when a tenant is written. So when an agent is removed, the stored tenants that name it keep
 * their other agents.
 */
export const UNKNOWN_AGENT: Check<{ site: Site; tenant: Tenant; stored?: Tenant | undefined }> = {
  id: "unknown-agent",
  level: "error",
  structural: true,
  about:
    "A tenant names an agent that the config does not have, or something is set for a top-level agent where there is no top-level `card`.",
  fix: "Add the agent under agents and deploy that, or take it off the tenant.",
  check({ site, tenant, stored }, flag) {
    const has = (name: string): boolean => site.agents.some((agent) => agent.name === name);
    if (tenant.card && !stored?.card && !has(DEFAULT_AGENT))
      flag(["card"], NO_DEFAULT_AGENT, "Put the overlay under agents: { NAME: { card: … } }.");
    for (const name of Object.keys(tenant.agents ?? {})) {
      if (has(name) || own(stored?.agents, name)) continue;
      const names = site.agents.map((agent) => agent.name);
      flag(["agents", name], `There is no agent ${quote(name)}.`, didYouMean(name, names));
    }
  },
};

export const NO_DEFAULT_AGENT =
  "This is for the agent of the top-level card, and the config has no such card.";

export const UNUSED_OVERLAY: Check<{ tenant: Tenant }> = {
  id: "unused-overlay",
  level: "warning",
  about: "A tenant has a `card`, which is for the top-level agent, and its `agents` leave that agent out.",
  fix: "Add default: {} to its agents, or move the overlay under the agent that it is for.",
  check({ tenant }, flag) {
    if (tenant.card && !mayUse(tenant, { name: DEFAULT_AGENT, private: false }))
      flag(["card"], "This overlay is for the top-level agent, which the tenant may not use.");
  },
};

export const REMOVES_NOTHING: Check<{ agent: Agent; overlay: JsonObject }> = {
  id: "removes-nothing",
  level: "warning",
  about: "An overlay removes a skill or an extension that neither the card nor a profile declares.",
  fix: "Correct its id or URI, or the tenant will still see what you meant to hide.",
  check({ agent, overlay }, flag) {
    for (const list of KEYED_LISTS) {
      const removals = namedEntries(overlay, list).filter(({ removes }) => removes);
      if (removals.length === 0) continue;
      const entries = [agent.card, ...Object.values(agent.overlays)].flatMap((card) =>
        namedEntries(card, list),
      );
      const declared = new Set(entries.filter(({ removes }) => !removes).map(({ name }) => name));
      for (const { name, path } of removals)
        if (!declared.has(name)) flag(path, `There is no ${quote(name)} to remove.`);
    }
  },
};

export const SHARED_CREDENTIAL: Rule = {
  id: "shared-credential",
  level: "error",
  structural: true,
  about: "Two tenants have one API key, certificate or subject.",
  fix: "A credential belongs to one tenant. Take it off the other one first.",
};

export const CONFIGURED_TENANT: Rule = {
  id: "tenant-in-config",
  level: "error",
  structural: true,
  about: "A tenant's id is both in the config and in the store.",
  fix: "Keep it in one place: edit the config, or drop the stored copy with `cardseal tenants delete ID --release`.",
};

export function reportShared(credential: Credential, owner: string, path: Path, report: Report): void {
  const what =
    credential.subject === undefined ? "This credential" : `The subject ${quote(credential.subject)}`;
  report.add(
    SHARED_CREDENTIAL,
    [...path, ...credential.path],
    `${what} belongs to the tenant ${quote(owner)}.`,
  );
}

/** Returns a function for the tenants of one file or request. It reports each credential that an earlier tenant had too. */
export function sharingDetector(
  subjectScheme: string | undefined,
  report: Report,
): (id: string, tenant: Tenant, path: Path) => void {
  const owners = new Map<string, string>();
  return (id, tenant, path) => {
    for (const credential of credentialsOf(id, tenant, subjectScheme)) {
      const owner = owners.get(credential.name + credential.scheme) ?? id;
      if (owner !== id) reportShared(credential, owner, path, report);
      owners.set(credential.name + credential.scheme, owner);
    }
  };
}

/** Whether a tenant is small enough to be stored. If not, that is reported. */
export function checkSize(id: string, tenant: unknown, path: Path, report: Report): boolean {
  if (!isTooLarge(tenant)) return true;
  report.add(
    READING.limit,
    path,
    `The tenant ${quote(id)} is larger than the limit of ${formatBytes(LIMITS.cardBytes)}.`,
  );
  return false;
}
