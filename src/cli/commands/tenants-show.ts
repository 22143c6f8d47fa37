import { invalid } from "../../api/problem.ts";
import type { Result } from "../../api/results.ts";
import { isError } from "../../base/findings.ts";
import { own } from "../../base/json.ts";
import { diffCards } from "../../card/diff.ts";
import type { Card } from "../../card/types.ts";
import type { Config } from "../../config/config.ts";
import { chooseAgent } from "../../config/config.ts";
import { previewCard } from "../../tenants/check.ts";
import { Composer } from "../../tenants/composer.ts";
import type { Deployed } from "../../tenants/deployed.ts";
import { shortDigest, type Tenant } from "../../tenants/schema.ts";
import type { Agent } from "../../tenants/site.ts";
import { DEFAULT_AGENT, mayUse } from "../../tenants/site.ts";
import { AdminClient, type AdminOptions, Refused } from "../admin-client.ts";
import { requireAgent } from "../files/config-file.ts";
import { readSource } from "../files/read.ts";
import { conclude } from "../findings.ts";
import { present, print, printFact, say } from "../terminal.ts";

interface Options extends AdminOptions {
  scope?: string[];
  agent?: string;
}

export async function show(id: string, options: Options): Promise<void> {
  const admin = await AdminClient.connect(options);
  let config: Config | undefined;
  if (options.config !== undefined) {
    const { loadProjectAt } = await import("../files/project-at.ts");
    const project = await loadProjectAt(await readSource(options.config), admin, options);
    config = project.config;
    if (!config) return conclude(project.findings.filter(isError), options, { heading: options.config });
  }
  const tenant = own(config?.tenants, id) ?? (await admin.call("getTenant", { id }));
  const site = config ?? ((await admin.call("deployed")) as unknown as Deployed);
  const usable = site.agents.filter((each) => mayUse(tenant, each));
  const agent =
    options.agent === undefined ? chooseAgent(usable, undefined) : requireAgent(site.agents, options.agent);
  const card =
    agent &&
    (config
      ? under(config, agent, id, tenant, options.scope)
      : ((await admin.call("tenantCard", {
          id,
          agent: agent.name,
          scope: options.scope?.join(" "),
        })) as Card));
  // A tenant that only the config on this machine has is not known to the store yet.
  const use = await admin.call("tenantUse", { id }).catch((error: unknown) => {
    if (error instanceof Refused && error.problem.status === 404) return undefined;
    throw error;
  });
  const changes = card ? diffCards(agent.card, card).changes : [];
  const agents = usable.map(({ name }) => name);
  present(options, { id, tenant, agents, agent: agent?.name, card, changes, use }, () => {
    describe(id, tenant, use);
    if (site.agents.length > 1 || !agent) printFact("may use", agents.length > 0 ? agents : "no agent");
    if (!agent) return say("--agent NAME shows its card at one agent.");
    const base = agent.name === DEFAULT_AGENT ? "the public card" : `the card of the agent ${agent.name}`;
    print(changes.length > 0 ? `Against ${base}:` : `Its card is ${base}.`);
    for (const { message } of changes) print("  ", message);
  });
}

function under(config: Config, agent: Agent, id: string, tenant: Tenant, scopes: string[] | undefined): Card {
  const { card, findings } = previewCard(id, tenant, scopes, config, new Composer(config, agent));
  if (!card) throw new Refused(invalid(findings).body);
  return card;
}

function describe(id: string, tenant: Tenant, use: Result<"tenantUse"> | undefined): void {
  const used = (name: string, scheme = ""): string[] => {
    const found = use?.credentials.find((each) => each.credential === name && each.scheme === scheme);
    return found
      ? [
          found.lastUsed
            ? `last used ${found.lastUsed}`
            : `not used since ${use?.since.slice(0, 10)}, when counting began`,
        ]
      : [];
  };
  print(["bold", id], tenant.disabled ? ["red", " (disabled)"] : "");
  printFact("profiles", tenant.profiles);
  printFact("scopes", tenant.scopes);
  for (const [name, value] of Object.entries(tenant.vars ?? {})) printFact("var", `${name} = ${value}`);
  for (const { credential, scheme } of use?.credentials ?? [])
    if (scheme) printFact("subject", [`${credential} (${scheme})`, ...used(credential, scheme)]);
  for (const { digest, label, expires } of tenant.apiKeys ?? [])
    printFact(
      "API key",
      [shortDigest(digest), label ?? [], expires ? `expires ${expires}` : [], used(digest)].flat(),
    );
  for (const digest of tenant.certificates ?? [])
    printFact("certificate", [shortDigest(digest), ...used(digest)]);
}
