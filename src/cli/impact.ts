import type { Finding } from "../base/findings.ts";
import { Report } from "../base/findings.ts";
import { isEmpty, quote, sameJson } from "../base/json.ts";
import type { Change } from "../card/diff.ts";
import { diffCards } from "../card/diff.ts";
import type { Config } from "../config/config.ts";
import { chooseAgent } from "../config/config.ts";
import { BREAKING_CHANGE, TENANT_CHANGE, TENANT_LEAVES } from "../config/rules/table.ts";
import { Composer, Composers } from "../tenants/composer.ts";
import type { Deployed } from "../tenants/deployed.ts";
import { DeployDiff } from "../tenants/deployed.ts";
import type { Tenant } from "../tenants/schema.ts";
import type { Agent, CardSettings } from "../tenants/site.ts";
import { DEFAULT_AGENT, mayUse, placeOf } from "../tenants/site.ts";
import { SAMPLE } from "../tenants/template.ts";
import { counted } from "./terminal.ts";

export type AgentChange = Change & { agent: string };

interface Crowd {
  count: number;
  /** The ids of the first few tenants. */
  tenants: string[];
}

/** Tenants for which a deploy changes the same things at one agent. */
export interface Group extends Crowd {
  agent: string;
  changes: Change[];
  acceptable: boolean;
}

/** A deployed agent, and what the deploy does to it. */
interface Fate {
  before: Agent;
  after: Agent | undefined;
  diff: DeployDiff | undefined;
  losers: Crowd;
}

const NAMED = 5;
const GROUPS_REPORTED = 50;

function gather(crowd: Crowd, name: string): void {
  if (crowd.count++ < NAMED) crowd.tenants.push(name);
}

function whom({ count, tenants }: Crowd): string {
  const names = `${tenants.map(quote).join(", ")}${count > tenants.length ? ", …" : ""}`;
  return `${counted(count, "tenant")} (${names})`;
}

function describe({ changes, agent, ...who }: Group): string {
  const worstFirst = changes
    .toSorted((a, b) => Number(b.breaking) - Number(a.breaking))
    .map(({ message }) => message);
  const more = changes.length > 10 ? ` And ${changes.length - 10} more.` : "";
  const where = agent === DEFAULT_AGENT ? "" : ` at ${quote(agent)}`;
  return `For ${whom(who)}${where}: ${worstFirst.slice(0, 10).join(" ")}${more}`;
}

/** Adds up what a deploy would do, one tenant at a time. */
export class Impact {
  readonly composers: Composers;
  readonly #fates: Fate[];
  /** The agents that the deploy changes. Only these can change anything for a tenant that itself stays the same. */
  readonly #touched: Fate[];
  readonly #groups = new Map<string, Group>();
  readonly #leaving: Crowd = { count: 0, tenants: [] };

  constructor(
    deployed: Deployed,
    private readonly config: Config,
  ) {
    this.composers = new Composers(config);
    this.#fates = deployed.agents.map((was) => {
      const after = chooseAgent(config.agents, was.name);
      // An unchanged card is made the very same object on both sides, so that comparing it costs nothing.
      const before = after && sameJson(was.card, after.card) ? { ...was, card: after.card } : was;
      const diff = after && new DeployDiff(new Composer(deployed, before), this.composers.of(after));
      return { before, after, diff, losers: { count: 0, tenants: [] } };
    });
    const partsOf = (settings: CardSettings, agent: Agent | undefined): unknown =>
      agent && [agent.card, agent.private, agent.overlays, isEmpty(agent.overlays) || settings.profiles];
    this.#touched = this.#fates.filter(
      ({ before, after }) => !sameJson(partsOf(deployed, before), partsOf(config, after)),
    );
  }

  /** `id` is undefined for the unlisted tenants. `next` is the tenant under the new config, if that has it. */
  add(id: string | undefined, tenant: Tenant, next: Tenant | undefined): void {
    const name = id ?? "(unlisted tenants)";
    if (!next) return void gather(this.#leaving, name);
    const isSame = sameJson(tenant, next);
    for (const { before, after, diff, losers } of isSame ? this.#touched : this.#fates) {
      if (!mayUse(tenant, before)) continue;
      if (!diff || !after || !mayUse(next, after)) {
        gather(losers, name);
        continue;
      }
      const found = { agent: before.name, ...diff.changesFor(id ?? SAMPLE, tenant, isSame ? tenant : next) };
      if (found.changes.length === 0) continue;
      // Changes that differ only by the tenant's own id count as the same change.
      const key = JSON.stringify(found).replaceAll(`/${id}/`, "/{}/").replaceAll(`/${id}.`, "/{}.");
      const group = this.#groups.get(key) ?? { count: 0, tenants: [], ...found };
      gather(group, name);
      this.#groups.set(key, group);
    }
  }

  summary(): { findings: Finding[]; changes: AgentChange[]; groups: Group[] } {
    const { ignore } = this.config.lint;
    const mayBreak = ignore.includes(BREAKING_CHANGE.id);
    const report = new Report();
    const changes = this.#fates.flatMap(({ before, after, losers }) => {
      const agent = before.name;
      const what = !after ? "would be removed" : after.private && !before.private && "would become private";
      const loss =
        losers.count > 0
          ? `${whom(losers)} would lose the agent ${quote(agent)}.`
          : "No tenant would lose it.";
      const fix = "If they are to keep it, leave the agent in the config, and name it under their agents.";
      if (what)
        report.add(TENANT_LEAVES, ["agents", agent], `The agent ${quote(agent)} ${what}. ${loss}`, fix);
      else if (losers.count > 0) report.add(TENANT_LEAVES, ["tenants"], loss, fix);
      if (before.private && after && !after.private)
        report.add(
          TENANT_LEAVES,
          ["agents", agent],
          `The agent ${quote(agent)} would become public, and open to every tenant that has no agents.`,
          "If you did not mean that, set private: true.",
        );
      const diff = after && diffCards(before.card, after.card);
      if (diff && !diff.acceptable && !mayBreak)
        for (const { breaking, message } of diff.changes)
          if (breaking) report.add(BREAKING_CHANGE, [...placeOf(agent), "card", "version"], message);
      return diff?.changes.map((change) => ({ ...change, agent })) ?? [];
    });
    if (this.#leaving.count > 0)
      report.add(TENANT_LEAVES, ["tenants"], `${whom(this.#leaving)} would get no card.`);

    const groups = [...this.#groups.values()].sort(
      (a, b) => Number(a.acceptable) - Number(b.acceptable) || b.count - a.count,
    );
    for (const group of groups.slice(0, GROUPS_REPORTED)) {
      const rule = group.acceptable || mayBreak ? TENANT_CHANGE : BREAKING_CHANGE;
      report.add(rule, [...placeOf(group.agent), "profiles"], describe(group));
    }
    const more = groups.length - GROUPS_REPORTED;
    if (more > 0)
      report.add(
        TENANT_CHANGE,
        ["profiles"],
        `${counted(more, "more group")} of tenants would change. --json lists them.`,
      );
    return { findings: report.findings.filter(({ rule }) => !ignore.includes(rule)), changes, groups };
  }
}
