import type { Finding, Report } from "../base/findings.ts";
import { didYouMean } from "../base/findings.ts";
import type { Path } from "../base/json.ts";
import { quote } from "../base/json.ts";
import { READING } from "../base/reading-rules.ts";
import { CALLER_TOKEN_SIZE, tokenFits, tokenTooLarge } from "../tenants/caller-token.ts";
import { checkTenant } from "../tenants/check.ts";
import type { Composer } from "../tenants/composer.ts";
import { Composers } from "../tenants/composer.ts";
import {
  REMOVES_NOTHING,
  sharingDetector,
  UNKNOWN_AGENT,
  UNKNOWN_PROFILE,
  UNUSED_OVERLAY,
} from "../tenants/rules.ts";
import type { Tenant } from "../tenants/schema.ts";
import { isTenantId, TENANT_ID_FORM } from "../tenants/schema.ts";
import { placeOf } from "../tenants/site.ts";
import { slipsIn, unknownNullsIn } from "../tenants/slips.ts";
import { SAMPLE, UNFILLED } from "../tenants/template.ts";
import type { Draft } from "./config.ts";
import { overlaysOf } from "./config.ts";
import { ACCESS_RULES } from "./rules/access.ts";
import { PROVIDER_RULES } from "./rules/providers.ts";

/** Checks who gets which card: the `auth` entries, every profile at every agent, and the config's tenants. */
export function checkAccess(site: Draft, report: Report): void {
  report.run(ACCESS_RULES, site).run(PROVIDER_RULES, site);
  const composers = new Composers(site, "all");
  for (const agent of site.agents) {
    for (const [path, overlay] of overlaysOf(agent, site))
      report.run([REMOVES_NOTHING], { agent, overlay }, path);
    if (agent.gated && !tokenFits(site, agent, agent.card, [SAMPLE]))
      report.add(CALLER_TOKEN_SIZE, [...placeOf(agent.name), "card", "skills"], tokenTooLarge(agent));
    checkProfiles(site, composers.of(agent), report);
  }

  const check = (id: string | undefined, tenant: Tenant, path: Path): void => {
    report.include(path, slipsIn(tenant, id));
    report.run([UNKNOWN_AGENT, UNUSED_OVERLAY], { site, tenant }, path);
    report.include([], checkTenant(id ?? SAMPLE, tenant, path, site, composers).map(naming(id)));
  };
  const detectSharing = sharingDetector(site.subjectScheme, report);
  for (const [id, tenant] of Object.entries(site.tenants)) {
    const path = ["tenants", id];
    if (!isTenantId(id))
      report.add(READING.wrongType, path, `${quote(id)} cannot be a tenant id.`, `Use ${TENANT_ID_FORM}.`);
    detectSharing(id, tenant, path);
    check(id, tenant, path);
  }
  if (site.unlistedTenants) check(undefined, site.unlistedTenants, ["unlistedTenants"]);
}

function checkProfiles(site: Draft, composer: Composer, report: Report): void {
  const { name: agent, overlays } = composer.agent;
  const names = Object.keys(site.profiles);
  for (const [name, overlay] of Object.entries(overlays)) {
    const at = [...placeOf(agent), "profiles", name];
    if (!names.includes(name)) {
      const fix = didYouMean(name, names) ?? `Add ${quote(name)}: {} to the top-level profiles.`;
      report.add(UNKNOWN_PROFILE, at, `The site has no profile ${quote(name)}.`, fix);
      continue;
    }
    report.include([...at, "card"], unknownNullsIn(overlay));
    // A profile may patch what an earlier profile adds, so it may be incomplete by itself.
    const alone = composer.compose([name]);
    const stacked = alone.card ? alone : composer.compose(names.slice(0, names.indexOf(name) + 1));
    report.include([], stacked.card ? stacked.findings : alone.findings);
    if (
      composer.agent.gated &&
      stacked.card &&
      !tokenFits(site, composer.agent, stacked.card, [SAMPLE, name])
    )
      report.add(CALLER_TOKEN_SIZE, at, tokenTooLarge(composer.agent));
  }
}

/** A profile's placeholder lacks its value for one tenant only, so the finding must name that tenant. */
function naming(id: string | undefined): (finding: Finding) => Finding {
  const whom = id === undefined ? "unlisted tenants" : `the tenant ${quote(id)}`;
  return (finding) =>
    finding.rule === UNFILLED.id ? { ...finding, message: `For ${whom}, ${finding.message}` } : finding;
}
