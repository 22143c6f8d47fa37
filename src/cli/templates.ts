import { stringify as stringifyYaml } from "yaml";
import type { Json, JsonObject } from "../base/json.ts";
import { distinct, own } from "../base/json.ts";
import type { Card, SecurityScheme } from "../card/types.ts";
import { DEFAULT_PATHS, isUnder, isWorkersDev, parseUrl, withoutSlash } from "../card/urls.ts";
import { ADMIN_TOKEN, MASTER_KEY } from "../keys/secrets.ts";
import { neededRoutes, patternsOf } from "./routes.ts";
import { BUILD_COMMAND, WRANGLER } from "./wrangler-settings.ts";

export interface Answers {
  /** The site's URL. */
  url: URL;
  /** The agent's name, if it goes under `agents`. */
  name: string | undefined;
  /** Undefined if the Worker runs beside the agent. */
  upstream: string | undefined;
  private: boolean;
  /** Whether the Worker takes over the host's DNS record, instead of running on a route. */
  customDomain: boolean;
  card: Card;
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
  isChecked: boolean,
  url?: string,
): JsonObject {
  const upstream = upstreamFor(name, answers.upstream);
  return {
    ...(url && { url }),
    card: `./${cardFileOf(name)}`,
    ...(answers.private && { private: true }),
    ...(upstream && { upstream }),
    ...(upstream && isChecked && { calls: "authenticate" }),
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

/** The type of the `auth` entry for a scheme, if that entry needs no other settings. */
function plainTypeOf(scheme: SecurityScheme): string | undefined {
  const { httpAuthSecurityScheme: http, apiKeySecurityScheme: key, mtlsSecurityScheme: tls } = scheme;
  const isKey =
    key || (http && /^(basic|bearer)$/i.test(http.scheme) && !/jwt/i.test(http.bearerFormat ?? ""));
  return tls ? "mtls" : isKey ? "apiKey" : undefined;
}

export function requiredSchemes(card: Card): string[] {
  return distinct(card.securityRequirements?.flatMap(({ schemes = {} }) => Object.keys(schemes)) ?? []);
}

/** Whether the card has requirements, and `init` can say by itself how to check them all. */
export function isCheckable(card: Card): boolean {
  const names = requiredSchemes(card);
  return names.length > 0 && names.every((name) => plainTypeOf(own(card.securitySchemes, name) ?? {}));
}

function authLines(card: Card): string[] {
  const required = requiredSchemes(card);
  return Object.entries(card.securitySchemes ?? {})
    .filter(([name]) => required.length === 0 || required.includes(name))
    .map(([name, scheme]) => {
      const entry = plainTypeOf(scheme) ?? "jwt, issuer: https://…, audience: …, tenantClaim: …";
      return `  ${/^[\w-]+$/.test(name) ? name : JSON.stringify(name)}: { type: ${entry} }`;
    });
}

const PROFILE = `# profiles:
#   pro:
#     card:
#       skills: [{ id: bulk, name: Bulk, description: Handles many requests at once., tags: [bulk], examples: [Do these ten] }]`;

export function configFile(answers: Answers, schema: string): string {
  const { url, name, card } = answers;
  const entry = agentEntry(name, answers, isCheckable(card));
  const auth = ["auth:", ...authLines(card)];
  const access = isCheckable(card)
    ? ["# How to check each security scheme that the card requires.", ...auth]
    : [
        "# To know your customers, say how to check each of the card's security schemes. Then calls: authenticate",
        "# admits only them to the agent, and capabilities.extendedAgentCard: true in the card gives each a card of its own.",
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
command = "${BUILD_COMMAND}"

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

/**
 * Puts the Worker in front of the agent, on a route, where that can work. The zone must have an origin behind the
 * Worker, and the Worker cannot forward gRPC.
 */
export function defaultUpstream(url: URL, card: Card, customDomain = false): string | undefined {
  const here = card.supportedInterfaces.filter((entry) => entry.url.includes(url.hostname));
  const takesCalls =
    here.length > 0 &&
    here.every(
      (entry) => entry.protocolBinding !== "GRPC" && isUnder(parseUrl(entry.url) ?? new URL("about:"), url),
    );
  return takesCalls && !customDomain && !isWorkersDev(url) ? "route" : undefined;
}

/** What `init` says of the calls to an agent that it has written. */
export function aboutCalls({ upstream, calls }: JsonObject, card: Card): string | undefined {
  if (calls)
    return "Calls to the agent will need a tenant's key. Before you deploy in front of a live agent, list any paths that are for everybody under `open` in cardseal.yaml. Right after, add your customers, and their present keys with `cardseal tenants add-key`.";
  if (!upstream) return undefined;
  const first =
    requiredSchemes(card).length > 0 ? "" : "declare a security scheme and require it in the card, ";
  return `Calls are forwarded unchecked. To admit only your customers, ${first}fill in auth, and set calls: authenticate. The README shows how.`;
}
