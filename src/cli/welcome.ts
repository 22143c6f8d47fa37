import type { JsonObject } from "../base/json.ts";
import { isEmpty, own } from "../base/json.ts";
import { shellWord } from "../base/shell.ts";
import { CATALOG, WELL_KNOWN } from "../card/urls.ts";
import type { Config, ServedAgent } from "../config/config.ts";
import { mayUse } from "../tenants/site.ts";
import { DEV_SECRETS } from "./files/keys-folder.ts";
import type { Common } from "./terminal.ts";
import { print } from "./terminal.ts";

/** What `dev` prints once it serves: where the agents are, and commands to try. */
export function welcome(config: Config, apiKeys: Record<string, string>, options: Common): void {
  const agent = (config.agents.find((each) => !each.private) ?? config.agents[0]) as ServedAgent;
  const { url } = agent;
  const command = (line: string): void => print("  ", ["cyan", line]);
  print();
  for (const other of config.agents.filter((each) => each !== agent))
    print(["bold", other.card.name], " is at ", other.url, "/", other.private ? " (private)" : "");
  print(["bold", agent.card.name], " is at ", url, "/");
  print("  card  ", url + WELL_KNOWN.card);
  print("  page  ", url + WELL_KNOWN.page);
  for (const { url, protocolBinding, protocolVersion } of agent.card.supportedInterfaces)
    print("  calls ", url, ["dim", ` (${protocolBinding} ${protocolVersion})`]);
  if (config.hasCatalog) {
    print("All agents");
    print("  page     ", config.url + CATALOG.page);
    print("  catalog  ", config.url + CATALOG.ai);
  }
  if (!agent.upstream)
    print("No call is forwarded. To put it in front of an agent that runs here, pass --upstream URL.");
  print();
  print("In another terminal, try:");
  command(`npx cardseal verify ${url}/`);
  command(
    `npx cardseal keys rotate --url ${config.url}/${options.config ? ` --config ${shellWord(options.config)}` : ""}`,
  );

  if (agent.requirements.length > 0 && isEmpty(config.tenants as JsonObject)) {
    command(`npx cardseal tenants create acme --url ${config.url}/`);
    command(`npx cardseal tenants issue-key acme --url ${config.url}/`);
  }

  const [tenant] =
    Object.entries(config.tenants).find(
      ([id, each]) => !each.disabled && mayUse(each, agent) && own(apiKeys, id),
    ) ?? [];
  const isEnough = (name: string): boolean =>
    agent.requirements.some((each) => each.every(([needed]) => needed === name));
  const scheme = agent.schemes.find(({ name, auth }) => auth.type === "apiKey" && isEnough(name));
  if (!agent.card.capabilities.extendedAgentCard || tenant === undefined || scheme === undefined) return;
  const { in: place, name } = scheme.carrier;
  const key = own(apiKeys, tenant);
  const header = {
    header: `${name}: ${key}`,
    cookie: `Cookie: ${name}=${key}`,
    authorization: `Authorization: ${name === "basic" ? `Basic ${btoa(`:${key}`)}` : `Bearer ${key}`}`,
  }[place as string];
  print();
  print(`The card of the tenant ${tenant} (local keys are in keys/${DEV_SECRETS}):`);
  const query = header ? "" : `?${new URLSearchParams({ [name]: key ?? "" })}`;
  command(`curl ${header ? `-H ${shellWord(header)} ` : ""}${shellWord(`${url}/extendedAgentCard${query}`)}`);
  command(
    `npx cardseal verify ${shellWord(`${url}/${query}`)} --tenant ${shellWord(tenant)}${header ? ` --header ${shellWord(header)}` : ""}`,
  );
}
