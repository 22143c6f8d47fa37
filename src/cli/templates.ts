import { stringify as stringifyYaml } from "yaml";
import type { Json, JsonObject } from "../base/json.ts";
import type { Card } from "../card/types.ts";
import { DEFAULT_PATHS, isWorkersDev, parseUrl, withoutSlash } from "../card/urls.ts";
import { carrierOf } from "../config/config.ts";
import { ADMIN_TOKEN, MASTER_KEY } from "../keys/secrets.ts";
import { neededRoutes, patternsOf } from "./routes.ts";
import { WRANGLER } from "./wrangler-settings.ts";

export interface Answers {
  /** The site's. */
  url: URL;
  /** Set if the agent goes under `agents`. */
  name: string | undefined;
  /** Undefined to run beside the agent. */
  upstream: string | undefined;
  private: boolean;
  /** Whether the Worker takes over the host's DNS record, instead of running on a route. */
  customDomain: boolean;
  card: Card;
  /** Whether the card is the starter, whose `auth` is known. */
  isStarter: boolean;
}

export function cardFileOf(name: string | undefined): string {
  return name === undefined ? "agent-card.json" : `agents/${name}.json`;
}

/** An upstream as the config has it. An agent under `agents` stands at the path of its upstream's URL. */
export function upstreamFor(name: string | undefined, upstream: string | undefined): Json | undefined {
  const url = parseUrl(upstream ?? "");
  return url && (name !== undefined || url.pathname !== "/")
    ? { origin: url.origin, path: url.pathname }
    : upstream;
}

/** An agent's settings, in an order that reads well. `url` is for one that is not at `/NAME`. */
export function agentEntry(
  name: string | undefined,
  answers: Pick<Answers, "upstream" | "private">,
  url?: string,
): JsonObject {
  const upstream = upstreamFor(name, answers.upstream);
  return {
    ...(url && { url }),
    card: `./${cardFileOf(name)}`,
    ...(answers.private && { private: true }),
    ...(upstream && { upstream }),
  };
}

export function starterCard(url: URL, name = "My agent"): Card {
  return {
    name,
    description: "Say what your agent does, and what it does not do.",
    version: "0.1.0",
    supportedInterfaces: [
      { url: `${withoutSlash(url)}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
    ],
    capabilities: { streaming: false, extendedAgentCard: true },
    securitySchemes: { apiKey: { apiKeySecurityScheme: { location: "header", name: "X-API-Key" } } },
    securityRequirements: [{ schemes: { apiKey: {} } }],
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [
      {
        id: "first-skill",
        name: "First skill",
        description: "Say what goes in and what comes out.",
        tags: ["starter"],
        examples: ["A request, as a client would word it."],
      },
    ],
  };
}

function authLines(card: Card): string[] {
  return Object.entries(card.securitySchemes ?? {}).map(([name, scheme]) => {
    const carrier = carrierOf(scheme);
    const entry =
      carrier.in === "authorization" && carrier.name === "bearer"
        ? "jwt, issuer: https://…, audience: …, tenantClaim: …"
        : carrier.in === "tls"
          ? "mtls"
          : "apiKey";
    return `  ${/^[\w-]+$/.test(name) ? name : JSON.stringify(name)}: { type: ${entry} }`;
  });
}

const PROFILE = `# profiles:
#   pro:
#     card:
#       skills: [{ id: bulk, name: Bulk, description: Handles many requests at once., tags: [bulk], examples: [Do these ten] }]`;

export function configFile(answers: Answers, schema: string): string {
  const { url, name, card, isStarter } = answers;
  const entry = agentEntry(name, answers);
  const auth = ["auth:", ...authLines(card)];
  const access = isStarter
    ? ["# How to check each security scheme that the card declares.", ...auth]
    : [
        "# To give each customer a card of its own, set capabilities.extendedAgentCard: true in the card,",
        "# and say how to check each of its security schemes. A Bearer scheme may also be of type apiKey.",
        "# Without an upstream, the agent must also mount cardseal/relay.",
        ...auth.map((line) => `# ${line}`),
      ];
  return `# yaml-language-server: $schema=${schema}
url: ${withoutSlash(url)}
${stringifyYaml(name === undefined ? entry : { agents: { [name]: entry } })}
${access.join("\n")}

# Overlays that tenants share. Put the tenants in the store with \`cardseal tenants apply\`.
${name === undefined ? PROFILE : "# Name each here, as in profiles: { pro: {} }, and give its overlay under each agent's own profiles."}
`;
}

function routes({ url, name, upstream, card, customDomain }: Answers): string {
  if (isWorkersDev(url)) return "workers_dev = true";
  if (customDomain) {
    return `# The Worker takes the whole host. A deploy replaces any DNS record that it has.\nroutes = [{ pattern = "${url.host}", custom_domain = true }]`;
  }
  const site = withoutSlash(url);
  const agents = [{ url: name === undefined ? site : `${site}/${name}`, card, upstream }];
  const patterns = patternsOf(
    neededRoutes({ url: site, paths: DEFAULT_PATHS, hasCatalog: name !== undefined, agents }),
  );
  const comment = upstream
    ? "# In front of the agent: the Worker sees every request, and passes on what is not its own."
    : "# Beside the agent: the Worker takes only these paths. If your site has a jwks.json of its own,\n# set paths.jwks in cardseal.yaml and change its route here.";
  return `${comment}\nroutes = [\n${patterns.map((pattern) => `  "${pattern}",\n`).join("")}]`;
}

export function wranglerFile(answers: Answers): string {
  const { hostname, pathname } = answers.url;
  const slug = `${hostname}${pathname}`
    .replace(/[^a-z0-9]+/gi, "-")
    .replace(/-$/, "")
    .toLowerCase()
    .slice(0, 50);
  return `name = "${isWorkersDev(answers.url) ? hostname.split(".")[0] : `${slug}-card`}"
main = "worker.js"
compatibility_date = "${WRANGLER.compatibilityDate}"
minify = true
keep_names = false

${routes(answers)}

# A bad card stops the deploy here, before anything is uploaded.
[build]
command = "npx --no-install cardseal build"

# Keeps the reason for each refusal. Invocation logs stay off, because a URL may hold an API key.
[observability]
enabled = true
logs = { invocation_logs = false }

[secrets]
required = ["${ADMIN_TOKEN}", "${MASTER_KEY}"]

[[durable_objects.bindings]]
name = "${WRANGLER.store}"
class_name = "${WRANGLER.storeClass}"

[[migrations]]
tag = "v1"
new_sqlite_classes = ["${WRANGLER.storeClass}"]

# The first deploy creates it.
[[kv_namespaces]]
binding = "${WRANGLER.fallback}"
`;
}

export const GITIGNORE = "node_modules/\n.cardseal/\n.wrangler/\n";
