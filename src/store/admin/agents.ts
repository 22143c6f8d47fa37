import { Problem } from "../../api/problem.ts";
import { chooseAgent, noSuchAgent } from "../../config/config.ts";
import type { Agent } from "../../tenants/site.ts";
import type { Store } from "../store.ts";

/** The agent that a request names. */
export function findAgent({ config }: Store, name: string | undefined): Agent {
  const agent = chooseAgent(config.agents, name);
  if (agent) return agent;
  throw new Problem(name === undefined ? 422 : 404, "unknown_agent", noSuchAgent(config.agents, name));
}

/** The name of the agent that a request about the past means. It may have been removed since. */
export function pastAgent(store: Store, name: string | undefined): string {
  const hasPublished = (agent: string): boolean =>
    store.db.first("SELECT 1 FROM publications WHERE agent = ?", agent) !== undefined;
  const isKnown = name !== undefined && (hasPublished(name) || store.deploys.hasEverHad(name));
  return isKnown ? name : findAgent(store, name).name;
}
