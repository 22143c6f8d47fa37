export const ORIGIN = "https://agent.cardseal.dev";

export function skill(id, more = {}) {
  return {
    id,
    name: `Skill ${id}`,
    description: `Does the job called ${id}, and no other.`,
    tags: ["test"],
    examples: [`Do ${id}`],
    ...more,
  };
}

export function endpoint(protocolBinding = "JSONRPC", protocolVersion = "1.0", path = "/a2a") {
  return { url: ORIGIN + path, protocolBinding, protocolVersion };
}

/** A card in normal form that breaks no rule. */
export function card(more = {}) {
  return {
    name: "Test agent",
    description: "Answers the requests that these tests send it.",
    version: "1.0.0",
    supportedInterfaces: [endpoint()],
    capabilities: { streaming: false },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [skill("public")],
    ...more,
  };
}

export function oldCard(more = {}) {
  const { supportedInterfaces: _, ...rest } = card();
  return { ...rest, url: `${ORIGIN}/a2a`, preferredTransport: "JSONRPC", protocolVersion: "0.3.0", ...more };
}

export const withExtensions = (...extensions) => card({ capabilities: { streaming: false, extensions } });
export const withParams = (params) => withExtensions({ uri: "urn:test:v1", params });

export const apiKeyScheme = (location = "header", name = "X-API-Key") => ({
  apiKeySecurityScheme: { location, name },
});
export const httpScheme = (scheme = "Bearer") => ({ httpAuthSecurityScheme: { scheme } });
export const oauthScheme = (tokenUrl = "https://login.cardseal.dev/token") => ({
  oauth2SecurityScheme: {
    flows: { clientCredentials: { tokenUrl, scopes: { read: "Read", write: "Write" } } },
  },
});

/** A config whose tenants acme and globex each have a skill of their own, behind an API key. */
export function tenantSettings({ card: changes = {}, ...more } = {}) {
  return {
    url: ORIGIN,
    card: card({
      capabilities: { streaming: true, extendedAgentCard: true },
      securitySchemes: { key: apiKeyScheme() },
      ...changes,
    }),
    auth: { key: { type: "apiKey" } },
    profiles: {
      pro: { card: { skills: [skill("pro")] } },
      writer: { scope: "write", card: { skills: [skill("write")] } },
    },
    tenants: {
      acme: { profiles: ["pro"], card: { skills: [skill("for-acme")] } },
      globex: { card: { skills: [skill("for-globex")] } },
    },
    ...more,
  };
}

export const skillIds = (served) => served.skills.map(({ id }) => id);
export const headersOf = (served) =>
  served.signatures.map((entry) => JSON.parse(Buffer.from(entry.protected, "base64url").toString()));
export const kidsOf = (served) => [...new Set(headersOf(served).map(({ kid }) => kid))];

/** The same, with a provider's tokens as a second way in. */
export function withTokens(auth, more = {}) {
  const settings = tenantSettings(more);
  settings.card.securitySchemes.oauth = oauthScheme();
  settings.auth.oauth = auth;
  return settings;
}

/** One agent's card, for an agent at `url`. Only it has the skill `of-NAME`. */
export function agentCard(name, url = `${ORIGIN}/${name}`, more = {}) {
  const supportedInterfaces = [{ ...endpoint(), url: `${url}/a2a` }];
  return card({ name: `The ${name} desk`, supportedInterfaces, skills: [skill(`of-${name}`)], ...more });
}

export const SUPPORT = "https://support.cardseal.dev";

/** A site with an agent on a path, one on a host of its own, and a private one. Only acme may use that. */
export function fleetSettings({ agents, ...more } = {}) {
  return {
    url: ORIGIN,
    overlay: { capabilities: { extendedAgentCard: true }, securitySchemes: { key: apiKeyScheme() } },
    auth: { key: { type: "apiKey" } },
    profiles: { pro: {} },
    agents: {
      billing: { card: agentCard("billing"), profiles: { pro: { card: { skills: [skill("refund")] } } } },
      support: { url: SUPPORT, card: agentCard("support", SUPPORT) },
      payroll: { card: agentCard("payroll"), private: true },
      ...agents,
    },
    tenants: {
      acme: {
        profiles: ["pro"],
        agents: { billing: { card: { skills: [skill("for-acme")] } }, payroll: {} },
      },
      globex: {},
    },
    ...more,
  };
}

/** A config whose calls need an API key. */
export function gatedSettings(upstream, { card: changes, ...more } = {}) {
  const securityRequirements = [{ schemes: { key: {} } }];
  return tenantSettings({
    card: { securityRequirements, ...changes },
    upstream,
    calls: "authenticate",
    ...more,
  });
}
