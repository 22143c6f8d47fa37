import type { JsonObject, Path } from "../base/json.ts";
import { own } from "../base/json.ts";
import type { ExtensionSettings } from "../card/rules/errors.ts";
import type { Card } from "../card/types.ts";
import type { Tenant } from "./schema.ts";

/** One of the card's security requirements, in the config's words: each `auth` entry that it needs, with its scopes. */
export type AuthRequirement = [scheme: string, scopes: string[]][];

/** For each claim, the values of which a token must have one. */
export type ClaimValues = Record<string, (string | number | boolean)[]>;

/**
 * A named overlay that tenants share. With `scope` or `claims`, it also applies to every caller who has all that they
 * name.
 */
export interface Profile {
  scope?: string | undefined;
  claims?: ClaimValues | undefined;
}

/** The name of the agent that a top-level `card` describes. */
export const DEFAULT_AGENT = "default";

/** What the config says of one agent: all that is needed to admit its callers and to make their cards. */
export interface Agent {
  name: string;
  url: string;
  /** The agent's URLs outside this environment and outside `cardseal dev`. An overlay's URLs under them move to `url`. */
  movedFrom: string[];
  /** The URL of the keys, as the agent's signatures name it. */
  jku: string;
  /** Only the tenants that name it may use it, and it has no public card. */
  private: boolean;
  /** Whether the Worker admits each request that it forwards, and tells the agent who is calling. */
  gated: boolean;
  card: Card;
  /** The overlay of each profile that changes this agent's card. */
  overlays: Record<string, JsonObject>;
  /** The path of `url` without a slash at its end, and the paths of the interfaces that any tenant's card may have. */
  routes: { base: string; rest: string[]; rpc: string[] };
  /** A caller must meet one of these. An anonymous requirement is never among them. */
  requirements: AuthRequirement[];
  /** The scopes that its card or a profile names. A token's other scopes change nothing. */
  scopes: string[];
}

/** The settings that apply to all agents' cards alike. */
export interface CardSettings {
  /** True under `cardseal dev`, where http and private hosts are allowed. */
  local: boolean;
  profiles: Record<string, Profile>;
  extensions: Record<string, ExtensionSettings>;
  lint: { ignore: string[] };
}

/** What the config says of who the tenants are. */
export interface TenantSettings {
  tenants: Record<string, Tenant>;
  unlistedTenants?: Tenant | undefined;
  /** The `auth` entries that check tokens. */
  tokenSchemes: string[];
  /** The scheme under which a tenant's id is its subject. With two token schemes there is none, since their issuers could collide. */
  subjectScheme?: string | undefined;
}

/** The agents of one Worker, and the tenants that they share. */
export interface Site extends CardSettings, TenantSettings {
  /** The site's URL, without a slash at its end. */
  url: string;
  agents: Agent[];
  /** The hosts that only other environments have, each with the words for its environment. */
  foreignHosts: Record<string, string>;
}

export function mayUse({ agents }: Tenant, agent: Pick<Agent, "name" | "private">): boolean {
  return agents ? Object.hasOwn(agents, agent.name) : !agent.private;
}

/** Whether the agent tells tenants apart, by an extended card or by a caller token. */
export function admitsTenants(agent: Agent): boolean {
  return agent.gated || agent.card.capabilities.extendedAgentCard === true;
}

/** Where an agent's settings stand in the config, and where its overlay stands in a tenant. */
export function placeOf(agent: string): Path {
  return agent === DEFAULT_AGENT ? [] : ["agents", agent];
}

export function overlayFor(tenant: Tenant, agent: string): JsonObject | undefined {
  return agent === DEFAULT_AGENT ? tenant.card : own(tenant.agents, agent)?.card;
}

/** A tenant's own overlays, by agent. */
export function overlaysIn(tenant: Tenant): Record<string, JsonObject> {
  const named = Object.entries(tenant.agents ?? {}).flatMap(([name, { card }]) =>
    card ? [[name, card]] : [],
  );
  return { ...(tenant.card && { [DEFAULT_AGENT]: tenant.card }), ...Object.fromEntries(named) };
}
