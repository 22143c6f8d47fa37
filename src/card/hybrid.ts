import type { JsonObject } from "../base/json.ts";
import { SCHEME_TYPES } from "./fields.ts";
import {
  type AgentInterface,
  type Card,
  type Requirement,
  type SecurityScheme,
  scopesByScheme,
} from "./types.ts";

/** Which of a card's two forms a client can read. */
export type Generation = "1.0" | "0.3";

export function generationOf({ protocolVersion }: AgentInterface): Generation {
  return protocolVersion.startsWith("0.") ? "0.3" : "1.0";
}

/**
 * The v1.0 card with the v0.3 members beside it, which clients of both generations can read.
 * A card with no 0.x interface has none: an endpoint is never invented.
 */
export function hybridOf(card: Card): JsonObject | undefined {
  const preferred = card.supportedInterfaces.find((entry) => generationOf(entry) === "0.3");
  if (preferred === undefined) return undefined;
  // The v0.3 members name one version for all their interfaces, so they must leave out any interface of a lower
  // version.
  const older = card.supportedInterfaces.filter(
    (entry) => generationOf(entry) === "0.3" && entry.protocolVersion >= preferred.protocolVersion,
  );
  const { extendedAgentCard } = card.capabilities;
  const schemes = Object.entries(card.securitySchemes ?? {});
  return {
    ...withSecurity(card),
    url: preferred.url,
    preferredTransport: preferred.protocolBinding,
    protocolVersion: `${preferred.protocolVersion}.0`,
    additionalInterfaces: older.map(({ url, protocolBinding }) => ({ url, transport: protocolBinding })),
    ...(extendedAgentCard !== undefined && { supportsAuthenticatedExtendedCard: extendedAgentCard }),
    ...(schemes.length > 0 && {
      securitySchemes: Object.fromEntries(
        schemes.map(([name, scheme]) => [name, { ...flatten(scheme), ...scheme }]),
      ),
    }),
    skills: card.skills.map(withSecurity),
  };
}

function withSecurity<T extends { securityRequirements?: Requirement[] }>(owner: T): T {
  const security = owner.securityRequirements?.map(scopesByScheme);
  return security ? { ...owner, security } : owner;
}

function flatten(scheme: SecurityScheme): JsonObject {
  if (scheme.apiKeySecurityScheme) {
    const { location, ...rest } = scheme.apiKeySecurityScheme;
    return { type: "apiKey", in: location, ...rest };
  }
  if (scheme.oauth2SecurityScheme) {
    // v0.3 requires scopes on every flow. Its clients ignore pkceRequired and a device code flow, but
    // Python 1.x verifies the scheme that it rebuilds from these members, so both stay.
    const flows = Object.entries(scheme.oauth2SecurityScheme.flows).map(([name, flow]) => [
      name,
      { scopes: {}, ...flow },
    ]);
    return { type: "oauth2", ...scheme.oauth2SecurityScheme, flows: Object.fromEntries(flows) };
  }
  const [wrapper, body] = Object.entries(scheme)[0] ?? [];
  return wrapper ? { type: SCHEME_TYPES[wrapper as keyof SecurityScheme], ...body } : {};
}
