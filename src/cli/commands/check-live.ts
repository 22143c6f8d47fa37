import { summarize } from "../../api/problem.ts";
import { type Finding, Report } from "../../base/findings.ts";
import { own, quote } from "../../base/json.ts";
import { moveUrls } from "../../card/move-urls.ts";
import { isLoopback, withoutSlash } from "../../card/urls.ts";
import type { Config } from "../../config/config.ts";
import { chooseAgent } from "../../config/config.ts";
import { faultsOf } from "../../tenants/check.ts";
import type { Deployed } from "../../tenants/deployed.ts";
import { deployedFrom } from "../../tenants/deployed.ts";
import { Directory, lookupIn } from "../../tenants/directory.ts";
import type { Agent } from "../../tenants/site.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import { AdminClient, type AdminOptions, Refused } from "../admin-client.ts";
import { openCard } from "../files/card-file.ts";
import type { AgentChange, Group } from "../impact.ts";
import { Impact } from "../impact.ts";
import { sayWarning, showProgress } from "../terminal.ts";
import { allTenants } from "./tenants.ts";

/** What deploying `config` would do to the clients of each published card, and to every tenant. */
export async function checkLive(
  config: Config,
  options: AdminOptions,
): Promise<{ findings: Finding[]; changes: AgentChange[]; groups: Group[] }> {
  const admin = await AdminClient.connect(options);
  const deployed = await deployedAt(admin, config);
  const impact = new Impact(deployed, config);
  const report = new Report();

  const all = await allTenants(admin);
  // A deploy can make two stored tenants share a credential only if one lists the other's id as its subject.
  const stored = all.filter(({ source, tenant }) => source === "store" && tenant.subjects);
  const directory = new Directory(config, lookupIn(stored.map((each) => ({ ...each, state: "living" }))));
  for (const [i, { id, source, tenant }] of all.entries()) {
    const [fault] = source === "store" ? faultsOf(id, tenant, directory, impact.composers) : [];
    if (fault) {
      const message = `The stored tenant ${quote(id)} would get 503. ${summarize({ ...fault, fix: "" }).trim()}`;
      report.findings.push({
        ...fault,
        path: /^(profiles|vars)$/.test(String(fault.path[0])) ? ["profiles"] : ["tenants", id],
        message,
      });
    } else {
      impact.add(id, tenant, source === "store" ? tenant : own(config.tenants, id));
    }
    if (i % 1000 === 999 || i === all.length - 1) showProgress("Comparing", i + 1, all.length);
  }
  if (deployed.unlistedTenants) impact.add(undefined, deployed.unlistedTenants, config.unlistedTenants);
  const { findings, ...rest } = impact.summary();
  return { findings: [...report.findings, ...findings], ...rest };
}

/** Fetches the config that the Worker runs with, at the addresses that it is published under. */
async function deployedAt(admin: AdminClient, config: Config): Promise<Deployed> {
  let deployed: Deployed;
  try {
    deployed = (await admin.call("deployed")) as unknown as Deployed;
  } catch (error) {
    // This check is the first step of an upgrade, so it must work against a Worker that lacks the route.
    const card =
      error instanceof Refused && error.problem.status === 404 && (await openCard(admin.base.href)).card;
    if (!card) throw error;
    sayWarning("The Worker runs an older cardseal, so changes to profiles are not compared.");
    const agent = (chooseAgent(config.agents, undefined) ?? config.agents[0]) as Agent;
    const agents = [
      { ...agent, name: DEFAULT_AGENT, card, url: withoutSlash(admin.base), movedFrom: [config.url] },
    ];
    deployed = { ...deployedFrom(config), agents, local: isLoopback(admin.base) };
  }
  const published = (agent: Agent): Agent => {
    const url = chooseAgent(config.agents, agent.name)?.url ?? agent.url;
    return { ...agent, url, card: moveUrls(agent.card, [agent.url], url) };
  };
  return deployed.local ? { ...deployed, agents: deployed.agents.map(published) } : deployed;
}
