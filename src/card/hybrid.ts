import { SCHEME_TYPES } from "./fields.ts";
import type { JsonObject } from "./json.ts";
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
  const older = card.supportedInterfaces.filter((entry) => generationOf(entry) === "0.3");
  const [preferred] = older;
  if (preferred === undefined) return undefined;
  const { extendedAgentCard } = card.capabilities;
  const schemes = Object.entries(card.securitySchemes ?? {});
  return {
    ...withSecurity(card),
    url: preferred.url,
    preferredTransport: preferred.protocolBinding,
    protocolVersion: "0.3.0",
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
    // v0.3 has no device code flow and no pkceRequired, and requires scopes on every flow.
    const flows = Object.entries(scheme.oauth2SecurityScheme.flows)
      .filter(([name]) => name !== "deviceCode")
      .map(([name, { pkceRequired: _, ...flow }]) => [name, { scopes: {}, ...flow }]);
    return { type: "oauth2", ...scheme.oauth2SecurityScheme, flows: Object.fromEntries(flows) };
  }
  const [wrapper, body] = Object.entries(scheme)[0] ?? [];
  return wrapper ? { type: SCHEME_TYPES[wrapper as keyof SecurityScheme], ...body } : {};
}
