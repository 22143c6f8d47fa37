import { type Check, didYouMean } from "../../base/findings.ts";
import { distinct, own, quote } from "../../base/json.ts";
import { type Carrier, carrierOf } from "../../card/carrier.ts";
import { KEYED_LISTS, namedEntries } from "../../card/overlay.ts";
import type { SecurityScheme } from "../../card/types.ts";
import { parseUrl } from "../../card/urls.ts";
import { credentialsOf } from "../../tenants/credentials.ts";
import type { Tenant } from "../../tenants/schema.ts";
import type { Agent, AuthRequirement } from "../../tenants/site.ts";
import { admitsTenants, DEFAULT_AGENT, placeOf } from "../../tenants/site.ts";
import type { Auth } from "../auth-schema.ts";
import { type Draft, eachAgent, overlaysOf } from "../config.ts";

function typesFor(scheme: SecurityScheme): Auth["type"][] {
  const carrier = carrierOf(scheme);
  if (carrier.in === "tls") return ["mtls"];
  if (carrier.in !== "authorization" || carrier.name === "basic") return ["apiKey"];
  if (carrier.name !== "bearer") return [];
  return scheme.httpAuthSecurityScheme ? ["jwt", "introspection", "apiKey"] : ["jwt", "introspection"];
}

/** Whether an API key and another entry's credential cannot be told apart. A JWT always can, by its issuer. */
function isMistakable(key: Carrier, other: Carrier, { type }: Auth): boolean {
  if (type === "jwt") return false;
  // A key whose header is Authorization or Cookie would be read from any other credential in that header.
  if (key.in === "header")
    return (
      key.name.toLowerCase() === other.in &&
      /^(authorization|cookie)$/.test(other.in) &&
      (type !== "apiKey" || other.name !== "bearer")
    );
  return type === "introspection" && key.in === other.in && key.name === other.name;
}

function canMeet(requirement: AuthRequirement, tenant: Tenant, { auth, subjectScheme }: Draft): boolean {
  return requirement.every(([name, scopes]) => {
    const { type } = own(auth, name) ?? {};
    if (type === "jwt" || type === "introspection")
      return credentialsOf("", tenant, subjectScheme).some(({ scheme }) => scheme === name);
    const credentials = type === "mtls" ? tenant.certificates : tenant.apiKeys;
    return credentials?.length && scopes.every((scope) => tenant.scopes?.includes(scope));
  });
}

/** The words for an agent's card, in a message that is placed outside that agent's settings. */
function theCard({ name }: Agent): string {
  return name === DEFAULT_AGENT ? "The card" : `The card of ${quote(name)}`;
}

/** Why no tenant can get a card from an agent, and what to do about that. */
function whyClosed(agent: Agent): [why: string, fix: string] | undefined {
  if (!admitsTenants(agent))
    return [
      "the card's extendedAgentCard capability is off",
      "Set capabilities.extendedAgentCard: true in the card, or calls: authenticate.",
    ];
  if (agent.requirements.length > 0) return undefined;
  return [
    "no auth entry meets the card's requirements",
    "List a scheme that has an auth entry in the card's securityRequirements, or add an auth entry for one that is there.",
  ];
}

/** Rules about who can fetch which card. */
export const ACCESS_RULES: readonly Check<Draft>[] = [
  {
    id: "auth-scheme",
    level: "error",
    structural: true,
    about: "An `auth` entry is for a scheme that no card has, or is of the wrong type for it.",
    fix: "Name each entry after a scheme under the card's securitySchemes.",
    check({ agents, auth }, flag) {
      const declared = [...new Set(agents.flatMap(({ card }) => Object.keys(card.securitySchemes ?? {})))];
      const used = new Set(agents.flatMap(({ schemes }) => schemes.map(({ name }) => name)));
      for (const [name, entry] of Object.entries(auth)) {
        const named = ("audience" in entry && entry.schemes) || (used.has(name) ? [] : [name]);
        for (const missing of named.filter((each) => !declared.includes(each))) {
          const names = declared.slice(0, 10).map(quote).join(", ") || "none";
          flag(
            ["auth", name],
            `${agents.length > 1 ? "No card has a" : "The card has no"} scheme ${quote(missing)}.`,
            didYouMean(missing, declared) ??
              `Declare it under the card's securitySchemes, which has ${names}. A token entry may also list several under schemes.`,
          );
        }
      }
      for (const agent of agents) {
        for (const {
          name,
          auth: { type },
          checks,
        } of agent.schemes) {
          for (const checked of checks) {
            const types = typesFor(own(agent.card.securitySchemes, checked) ?? {});
            const fix =
              types.length > 0
                ? `Use type: ${types.join(" or ")}.`
                : "Of the HTTP schemes, cardseal checks Bearer and Basic.";
            if (!types.includes(type))
              flag(
                ["auth", name, "type"],
                `${theCard(agent)} has a scheme ${quote(checked)} that cannot be checked as ${type}.`,
                fix,
              );
            else if (agent.schemes.find((other) => other.checks.includes(checked))?.name !== name)
              flag(["auth", name], `Two entries check the scheme ${quote(checked)}.`, "Keep one of them.");
          }
        }
      }
    },
  },
  {
    id: "ambiguous-provider",
    level: "error",
    structural: true,
    about:
      "Two token schemes with `unlistedTenants`, introspection at two endpoints, or an API key that travels where another credential does.",
    fix: "Keep one such scheme.",
    check(config, flag) {
      if (config.unlistedTenants && config.tokenSchemes.length > 1) {
        flag(
          ["unlistedTenants"],
          "With several token schemes, one issuer could name another's tenant.",
          "Remove unlistedTenants, and list each tenant's subjects.",
        );
      }
      for (const { schemes } of config.agents) {
        for (const key of schemes.filter(({ auth }) => auth.type === "apiKey")) {
          const other = schemes.find(
            (scheme) => scheme !== key && isMistakable(key.carrier, scheme.carrier, scheme.auth),
          );
          const message = `This API key travels where the credential of ${quote(other?.name ?? "")} does, so one would be checked as the other.`;
          if (other) flag(["auth", key.name], message, "Carry API keys in a header of their own.");
        }
      }
      const endpoints = Object.entries(config.auth).flatMap(([name, auth]) =>
        auth.type === "introspection" ? [{ name, url: auth.url }] : [],
      );
      for (const { name } of endpoints.filter(({ url }) => url !== endpoints[0]?.url)) {
        flag(
          ["auth", name, "url"],
          "A token would be shown to a provider that did not issue it.",
          "Introspect at one provider, and check the others' tokens as jwt.",
        );
      }
    },
  },
  {
    id: "unsatisfiable-requirement",
    level: "error",
    about: "The card tells clients of a way to authenticate that no `auth` entry checks.",
    fix: "Add an entry for it under auth. If that way in is meant for messages only, put this rule in lint.ignore.",
    check: eachAgent((agent, flag) => {
      if (agent.schemes.length === 0 || !admitsTenants(agent)) return;
      for (const [i, { schemes = {} }] of agent.card.securityRequirements?.entries() ?? []) {
        for (const name of Object.keys(schemes)) {
          if (agent.schemes.some(({ checks }) => checks.includes(name))) continue;
          flag(
            ["card", "securityRequirements", i, "schemes", name],
            `A caller who uses ${quote(name)} could never be admitted.`,
          );
        }
      }
    }),
  },
  {
    id: "unreachable-tenant",
    level: "error",
    about: "Nobody could ever fetch a tenant's card, a profile or a private agent's card.",
    fix: "Give it the subjects, apiKeys, certificates or scopes that a requirement asks for (`cardseal tenants issue-key ID` makes a key).",
    check(config, flag) {
      const { agents, tokenSchemes } = config;
      const open = agents.filter((agent) => !whyClosed(agent));
      for (const agent of agents) {
        const [why, fix] = whyClosed(agent) ?? [];
        if (why === undefined) continue;
        const at = placeOf(agent.name);
        if (agent.private) flag([...at, "private"], `Nobody can fetch this card, because ${why}.`, fix);
        else if (open.length > 0)
          for (const [path] of overlaysOf(agent, config))
            flag(path, `Nobody can fetch this, because ${why}.`, fix);
      }
      if (open.length === 0) {
        const [why, fix] = (agents[0] && whyClosed(agents[0])) ?? [];
        for (const key of ["tenants", "profiles", "unlistedTenants"] as const)
          if (Object.keys(config[key] ?? {}).length > 0)
            flag([key], `Nobody can fetch these, because ${why}.`, fix);
        return;
      }
      const requirements = distinct(open.flatMap((agent) => agent.requirements));
      for (const [id, tenant] of Object.entries(config.tenants)) {
        if (!tenant.disabled && !requirements.some((each) => canMeet(each, tenant, config)))
          flag(["tenants", id], `No credential leads to ${quote(id)}.`);
      }
      const isTokenEnough = requirements.some((each) => each.every(([name]) => tokenSchemes.includes(name)));
      if (config.unlistedTenants && !isTokenEnough) {
        flag(
          ["unlistedTenants"],
          "Only a token can vouch for an unlisted tenant, and a token alone is not enough here.",
          "Remove unlistedTenants.",
        );
      }
    },
  },
  {
    id: "extended-card-not-configured",
    level: "warning",
    about:
      "The card offers an extended card, but no `auth` entry checks any of its schemes, so every call for it fails.",
    fix: "Add auth, or turn extendedAgentCard off.",
    check: eachAgent(({ card, schemes }, flag) => {
      if (card.capabilities.extendedAgentCard && card.securitySchemes && schemes.length === 0) {
        flag(
          ["card", "capabilities", "extendedAgentCard"],
          "Calls for the extended card will get ExtendedAgentCardNotConfiguredError.",
        );
      }
    }),
  },
  {
    id: "extension-only-in-overlay",
    level: "warning",
    about: "Only an overlay declares an extension, so a client that reads the public card cannot know of it.",
    fix: "Declare it in the public card too, without its private params.",
    check(config, flag) {
      for (const agent of config.agents) {
        if (agent.private) continue;
        const declared = new Set(agent.card.capabilities.extensions?.map(({ uri }) => uri));
        for (const [at, overlay] of overlaysOf(agent, config)) {
          for (const { name, removes, path } of namedEntries(overlay, KEYED_LISTS[1])) {
            if (!removes && !declared.has(name))
              flag([...at, ...path], `The public card does not declare ${name}.`);
          }
        }
      }
    },
  },
  {
    id: "interface-elsewhere",
    level: "warning",
    about: "SDK clients ask an interface for the extended card, and this one is not on the host of `url`.",
    fix: "Mount cardseal/relay in the agent and then ignore this rule, or make that host the config's url.",
    check: eachAgent(({ card, url, movedFrom, schemes, gated }, flag) => {
      if (!(card.capabilities.extendedAgentCard || gated) || schemes.length === 0) return;
      for (const [i, entry] of card.supportedInterfaces.entries()) {
        const host = entry.protocolBinding === "GRPC" ? undefined : parseUrl(entry.url)?.host;
        if (host === undefined || [url, ...movedFrom].some((own) => new URL(own).host === host)) continue;
        flag(
          ["card", "supportedInterfaces", i, "url"],
          `Calls ${gated ? "" : "for the extended card "}will go to ${host}, and not to the Worker.`,
          gated
            ? "Put the interface under the agent's url, or route that host to the Worker too."
            : undefined,
        );
      }
    }),
  },
];
