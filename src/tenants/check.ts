import { type Finding, isError, Report } from "../base/findings.ts";
import { own, type Path, quote } from "../base/json.ts";
import { CALLER_TOKEN_SIZE, tokenFits, tokenTooLarge } from "./caller-token.ts";
import type { Composed, Composer, Composers } from "./composer.ts";
import { credentialsOf } from "./credentials.ts";
import type { Directory } from "./directory.ts";
import { profilesFor, traitsFor } from "./profiles.ts";
import { REFUSALS } from "./refusal.ts";
import { CONFIGURED_TENANT, reportShared, TENANT_RULES, UNKNOWN_AGENT } from "./rules.ts";
import type { Tenant } from "./schema.ts";
import type { Site } from "./site.ts";
import { mayUse, overlayFor } from "./site.ts";
import { UNFILLED } from "./template.ts";

/**
 * Checks the tenant at `path`, and its card at each agent that it may use, with none and with all of the profiles that a
 * caller can choose. A mix in between is checked when a caller asks for it.
 */
export function checkTenant(
  id: string,
  tenant: Tenant,
  path: Path,
  site: Site,
  composers: Composers,
): Finding[] {
  const report = new Report().run(TENANT_RULES, { site, tenant }, path);
  const fewest = profilesFor(site, tenant, {});
  const most = profilesFor(site, tenant, traitsFor(site));
  const about = [id, tenant.scopes, most];
  for (const agent of site.agents) {
    const isChanged = overlayFor(tenant, agent.name) || most.some((name) => own(agent.overlays, name));
    if (!(isChanged || agent.gated) || !mayUse(tenant, agent)) continue;
    for (const profiles of most.length > fewest.length ? [fewest, most] : [fewest]) {
      const { card, findings } = isChanged
        ? composers.of(agent).cardOf(id, tenant, profiles, path)
        : { card: agent.card, findings: [] };
      report.include([], findings);
      if (!card) break;
      if (!agent.gated || tokenFits(site, agent, card, about)) continue;
      report.add(CALLER_TOKEN_SIZE, path, tokenTooLarge(agent));
      break;
    }
  }
  return report.findings;
}

/** The card that a tenant's caller with these scopes would get, or why it would get none. */
export function previewCard(
  id: string,
  tenant: Tenant,
  scopes: readonly string[] | undefined,
  site: Site,
  composer: Composer,
): Composed {
  const report = new Report().run(TENANT_RULES, { site, tenant });
  const { agent } = composer;
  if (!mayUse(tenant, agent))
    report.add(
      UNKNOWN_AGENT,
      ["agents"],
      `${quote(id)} may not use the agent ${quote(agent.name)}.`,
      REFUSALS.otherAgent.fix,
    );
  if (report.findings.length > 0) return { card: undefined, findings: report.findings };
  return composer.cardOf(id, tenant, profilesFor(site, tenant, { scopes: scopes ?? tenant.scopes }));
}

/** Reports the credentials of `tenant` that another tenant owns. Owners in `changing` do not count. */
export function sharedCredentials(
  id: string,
  tenant: Tenant,
  directory: Directory,
  changing?: ReadonlySet<string>,
): Finding[] {
  const report = new Report();
  for (const credential of credentialsOf(id, tenant, directory.site.subjectScheme)) {
    const rivals = directory
      .ownersOf(credential)
      .filter((owner) => owner.id !== id && !changing?.has(owner.id));
    // A revoked key opens nothing, whoever lists it.
    if (rivals.length > 0 && directory.stored.isRevoked(credential.name.replace(/^key:/, ""))) continue;
    for (const owner of rivals) reportShared(credential, owner.id, [], report);
  }
  return report.findings;
}

/** Every error that keeps a stored tenant from being served, at its place in the tenant. */
export function faultsOf(
  id: string,
  tenant: Tenant,
  directory: Directory,
  composers: Composers,
  changing?: ReadonlySet<string>,
): Finding[] {
  const report = new Report();
  if (own(directory.site.tenants, id))
    report.add(CONFIGURED_TENANT, [], `The config has a tenant ${quote(id)}.`);
  report.include([], sharedCredentials(id, tenant, directory, changing));
  for (const error of checkTenant(id, tenant, ["tenant"], directory.site, composers).filter(isError)) {
    const [section, agent] = error.path;
    report.findings.push({
      ...error,
      message:
        section === "agents" ? `At the agent ${quote(String(agent))}: ${error.message}` : error.message,
      path: section === "tenant" ? error.path.slice(1) : [error.rule === UNFILLED.id ? "vars" : "profiles"],
    });
  }
  return report.findings;
}
