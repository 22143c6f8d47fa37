/**
 * The Agent Card's messages, after a2a.proto v1.0.1. The reader, the payload dialects and the
 * JSON Schema all walk this one table. It is plain data so that the verifier needs no schema library.
 */
export interface Field {
  /** `string`, `boolean`, `struct` (free JSON) or the name of a message. */
  of: string;
  shape?: "list" | "map";
  /** Spec 5.7. A field that is neither required nor optional is plain: its default value means the same as its absence. */
  presence?: "required" | "optional";
}
export type Fields = Readonly<Record<string, Field>>;
export type Messages = Readonly<Record<string, Fields>>;

const text: Field = { of: "string" };
const texts: Field = { of: "string", shape: "list" };
const flag: Field = { of: "boolean" };
const scopes: Field = { of: "string", shape: "map" };
const requirements: Field = { of: "Requirement", shape: "list" };
const required = (field: Field): Field => ({ ...field, presence: "required" });
const optional = (field: Field): Field => ({ ...field, presence: "optional" });

export const V1 = {
  Card: {
    name: required(text),
    description: required(text),
    version: required(text),
    supportedInterfaces: required({ of: "Interface", shape: "list" }),
    provider: { of: "Provider" },
    documentationUrl: optional(text),
    iconUrl: optional(text),
    capabilities: required({ of: "Capabilities" }),
    securitySchemes: { of: "Scheme", shape: "map" },
    securityRequirements: requirements,
    defaultInputModes: required(texts),
    defaultOutputModes: required(texts),
    skills: required({ of: "Skill", shape: "list" }),
  },
  Interface: {
    url: required(text),
    protocolBinding: required(text),
    protocolVersion: required(text),
    tenant: text,
  },
  Provider: { organization: required(text), url: required(text) },
  Capabilities: {
    streaming: optional(flag),
    pushNotifications: optional(flag),
    extendedAgentCard: optional(flag),
    extensions: { of: "Extension", shape: "list" },
  },
  Extension: { uri: required(text), description: text, required: flag, params: { of: "struct" } },
  Skill: {
    id: required(text),
    name: required(text),
    description: required(text),
    tags: required(texts),
    examples: texts,
    inputModes: texts,
    outputModes: texts,
    securityRequirements: requirements,
  },
  Requirement: { schemes: { of: "Scopes", shape: "map" } },
  Scopes: { list: texts },
  Scheme: {
    apiKeySecurityScheme: { of: "ApiKey" },
    httpAuthSecurityScheme: { of: "Http" },
    oauth2SecurityScheme: { of: "OAuth2" },
    openIdConnectSecurityScheme: { of: "OpenId" },
    mtlsSecurityScheme: { of: "Mtls" },
  },
  ApiKey: { description: text, location: required(text), name: required(text) },
  Http: { description: text, scheme: required(text), bearerFormat: text },
  OAuth2: { description: text, flows: required({ of: "Flows" }), oauth2MetadataUrl: text },
  OpenId: { description: text, openIdConnectUrl: required(text) },
  Mtls: { description: text },
  Flows: {
    authorizationCode: { of: "AuthorizationCode" },
    clientCredentials: { of: "ClientCredentials" },
    deviceCode: { of: "DeviceCode" },
    implicit: { of: "Implicit" },
    password: { of: "Password" },
  },
  AuthorizationCode: {
    authorizationUrl: required(text),
    tokenUrl: required(text),
    refreshUrl: text,
    scopes: required(scopes),
    pkceRequired: flag,
  },
  ClientCredentials: { tokenUrl: required(text), refreshUrl: text, scopes: required(scopes) },
  DeviceCode: {
    deviceAuthorizationUrl: required(text),
    tokenUrl: required(text),
    refreshUrl: text,
    scopes: required(scopes),
  },
  Implicit: { authorizationUrl: required(text), refreshUrl: text, scopes },
  Password: { tokenUrl: required(text), refreshUrl: text, scopes },
} as const satisfies Messages;

/** The `type` of a v0.3 scheme, by the v1.0 member that wraps it. */
export const SCHEME_TYPES = {
  apiKeySecurityScheme: "apiKey",
  httpAuthSecurityScheme: "http",
  oauth2SecurityScheme: "oauth2",
  openIdConnectSecurityScheme: "openIdConnect",
  mtlsSecurityScheme: "mutualTLS",
} as const;

/** The top-level members of older cards, by the v1.0 member into which their meaning has moved. */
export const OLDER_MEMBERS = {
  supportedInterfaces: ["url", "preferredTransport", "protocolVersion", "additionalInterfaces"],
  capabilities: ["supportsAuthenticatedExtendedCard"],
  securityRequirements: ["security", "authentication"],
} as const;

const without = (fields: Fields, ...names: string[]): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));
const security: Field = { of: "struct", shape: "list" };

/** The v0.3.0 JSON Schema, as changes to the table above. A scheme's fields depend on its `type`. */
export const V03: Messages = {
  ...V1,
  Card: {
    ...without(V1.Card, "supportedInterfaces", "securityRequirements"),
    url: text,
    preferredTransport: text,
    protocolVersion: text,
    additionalInterfaces: { of: "Interface", shape: "list" },
    supportsAuthenticatedExtendedCard: optional(flag),
    security,
  },
  Interface: { url: text, transport: text },
  Capabilities: { ...without(V1.Capabilities, "extendedAgentCard"), stateTransitionHistory: optional(flag) },
  Extension: { ...V1.Extension, required: optional(flag) },
  Skill: { ...without(V1.Skill, "securityRequirements"), security },
  Scheme: {},
  "Scheme:apiKey": { description: text, in: text, name: text },
  "Scheme:http": V1.Http,
  "Scheme:oauth2": V1.OAuth2,
  "Scheme:openIdConnect": V1.OpenId,
  "Scheme:mutualTLS": V1.Mtls,
  Flows: without(V1.Flows, "deviceCode"),
  AuthorizationCode: without(V1.AuthorizationCode, "pkceRequired"),
};
