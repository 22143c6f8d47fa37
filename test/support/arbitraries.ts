import fc from "fast-check";
import { ORIGIN } from "./cards.ts";

const plain = (arbitrary) => arbitrary.map((value) => JSON.parse(JSON.stringify(value)));
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys });
const anyText = fc.oneof(
  fc.string({ maxLength: 8 }),
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.constantFrom("", "Café", "見積", "😀", "\u007f\u2028"),
);
const words = anyText.map((text) => `w${text}`);
const url = fc.constantFrom(`${ORIGIN}/a`, `${ORIGIN}/b`);
const modes = fc.array(fc.constantFrom("text", "text/plain", "application/json"), {
  minLength: 1,
  maxLength: 2,
});

export const { value: anyJson } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, 0, 1e21, 1e-7),
    fc.integer(),
    fc.double({ min: -1e15, max: 1e15, noNaN: true }),
    anyText,
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(
      fc.oneof(anyText, fc.constantFrom("__proto__", "toJSON", "constructor", "10", "9")),
      tie("value"),
      { maxKeys: 3 },
    ),
  ),
}));

const scopes = fc.constantFrom({ read: "" }, { read: "Read", write: null });
const flow = some({ tokenUrl: url, authorizationUrl: url, refreshUrl: url, scopes }, [
  "tokenUrl",
  "authorizationUrl",
  "scopes",
]);
const scheme = fc.oneof(
  some(
    {
      type: fc.constant("apiKey"),
      in: fc.constantFrom("header", "query"),
      name: fc.constant("k"),
      description: anyText,
    },
    ["type", "in", "name"],
  ),
  fc.constantFrom(
    { type: "mutualTLS" },
    { mtlsSecurityScheme: {} },
    { type: "http", scheme: "bearer", bearerFormat: "" },
  ),
  fc.constant({ open_id_connect_security_scheme: { open_id_connect_url: `${ORIGIN}/oidc` } }),
  fc.record({
    type: fc.constant("oauth2"),
    flows: some({ clientCredentials: flow, authorizationCode: flow, implicit: flow }, ["clientCredentials"]),
  }),
  fc.constant({
    oauth2SecurityScheme: {
      flows: { deviceCode: { deviceAuthorizationUrl: ORIGIN, tokenUrl: ORIGIN, scopes: {} } },
    },
  }),
);
const needs = fc.dictionary(
  fc.constantFrom("a", "b"),
  fc.constantFrom([], ["read"], {}, { list: [] }, { list: ["read"] }, null),
);
const requirements = fc.array(fc.oneof(needs, fc.record({ schemes: needs })), { maxLength: 2 });
const endpoint = some(
  {
    url,
    protocolBinding: fc.constantFrom("JSONRPC", "REST"),
    protocolVersion: fc.constantFrom("1.0", "1.0.1", "0.3.0"),
    tenant: anyText,
  },
  ["url", "protocolBinding", "protocolVersion"],
);
const extension = some(
  {
    uri: words,
    description: anyText,
    required: fc.boolean(),
    params: fc.dictionary(anyText, anyJson, { maxKeys: 3 }),
  },
  ["uri"],
);
const skill = some(
  {
    id: words,
    name: words,
    description: words,
    tags: fc.array(words, { maxLength: 2 }),
    examples: fc.array(words, { maxLength: 2 }),
    input_modes: modes,
    security: requirements,
  },
  ["id", "name", "description"],
);

/** Readable cards of every generation, with the empty values and odd text on which the SDKs disagree. */
export const anyCard = plain(
  some(
    {
      name: words,
      description: words,
      version: words,
      url,
      preferredTransport: fc.constantFrom("JSONRPC", "grpc", null),
      protocolVersion: fc.constantFrom("0.2.5", "0.3.0"),
      supportedInterfaces: fc.array(endpoint, { maxLength: 3 }),
      provider: fc.record({ organization: words, url }),
      documentationUrl: fc.constantFrom("", null, ORIGIN),
      capabilities: some({
        streaming: fc.boolean(),
        push_notifications: fc.boolean(),
        stateTransitionHistory: fc.boolean(),
        extensions: fc.array(extension, { maxLength: 2 }),
      }),
      supportsAuthenticatedExtendedCard: fc.boolean(),
      securitySchemes: fc.record({ a: scheme, b: scheme }),
      security: requirements,
      defaultInputModes: modes,
      skills: fc.array(skill, { minLength: 1, maxLength: 3 }),
      "x-other": anyJson,
    },
    ["name", "description", "version", "url", "skills", "securitySchemes"],
  ),
);

function places(value, path = []) {
  if (typeof value !== "object" || value === null) return [path];
  return [path, ...Object.keys(value).flatMap((key) => places(value[key], [...path, key]))];
}

/** A copy of `source` with one value changed, added or removed. */
export function mutated(source) {
  const edit = fc.record({
    path: fc.constantFrom(...places(source)),
    kind: fc.constantFrom("change", "add", "remove"),
    key: fc.oneof(
      anyText,
      fc.constantFrom("security", "tenant", "required", "__proto__", "url", "schemes", "card"),
    ),
    value: plain(fc.oneof(fc.constantFrom(null, "", [], {}, false, [{}]), anyJson)),
  });
  return edit.map(({ path, kind, key, value }) => {
    const root = { copy: JSON.parse(JSON.stringify(source)) };
    const steps = ["copy", ...path];
    const last = steps.pop();
    const parent = steps.reduce((node, step) => node[step], root);
    const set = (target, name) =>
      Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
    if (kind === "add" && Array.isArray(parent[last])) parent[last].push(value);
    else if (kind === "add" && typeof parent[last] === "object" && parent[last]) set(parent[last], key);
    else if (kind === "remove" && Array.isArray(parent)) parent.splice(Number(last), 1);
    else if (kind === "remove" && parent !== root) delete parent[last];
    else set(parent, last);
    return root.copy;
  });
}
