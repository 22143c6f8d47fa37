import {
  type Card,
  type OAuthFlow,
  type Requirement,
  type SecurityScheme,
  type Skill,
  scopesByScheme,
} from "../card/types.ts";
import { skillAnchor } from "./data.ts";
import {
  anchor,
  type Child,
  code,
  element,
  facts,
  joined,
  link,
  list,
  panel,
  paragraph,
  section,
} from "./dom.ts";
import { phrase, prose } from "./text.ts";

const FLOWS: Record<string, string> = {
  authorizationCode: "authorization code",
  clientCredentials: "client credentials",
  deviceCode: "device code",
};
const SKILLS_NAMED = 5;

/** Requirements as words that can follow "needs". A caller must meet one of them, with every scheme in it. */
export function needs(requirements: readonly Requirement[]): HTMLElement {
  const choices = requirements.map((requirement) => {
    const schemes = Object.entries(scopesByScheme(requirement)).map(([name, scopes]) =>
      element(
        "span",
        "",
        element("strong", "", phrase(name)),
        scopes.length > 0 && ` with the scope${scopes.length > 1 ? "s" : ""} `,
        joined(scopes.map(code), ", "),
      ),
    );
    return schemes.length > 0 ? joined(schemes, " together with ") : "no credential";
  });
  return joined(choices, ", or ");
}

/** What calls need in general, and then what the skills with requirements of their own need. */
function summary({ securityRequirements, securitySchemes, skills }: Card): Child[] {
  const groups = new Map<string, Skill[]>();
  const special = skills.filter((skill) => skill.securityRequirements);
  for (const skill of special) {
    const key = JSON.stringify(skill.securityRequirements);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(skill);
  }
  const exceptions = [...groups.values()].map((group) => {
    const links = group
      .slice(0, SKILLS_NAMED)
      .map(({ id, name }) => anchor(`#${skillAnchor(id)}`, phrase(name)));
    const more = group.length > SKILLS_NAMED && ` and ${group.length - SKILLS_NAMED} more`;
    const verb = group.length > 1 ? " need " : " needs ";
    return element(
      "span",
      "",
      joined(links, ", "),
      more,
      verb,
      needs(group[0]?.securityRequirements ?? []),
      ".",
    );
  });

  const ofSkills = exceptions.length > 0 && list("bullets", exceptions);
  if (securityRequirements)
    return [
      paragraph(
        "A call needs ",
        needs(securityRequirements),
        ".",
        ofSkills && " Some skills have requirements of their own:",
      ),
      ofSkills,
    ];
  if (special.length === skills.length) return [paragraph("Each skill says what it needs:"), ofSkills];
  if (ofSkills) return [paragraph("Only these skills state a requirement:"), ofSkills];
  if (!securitySchemes) return [paragraph("The card asks for no credential.")];
  return [paragraph("The card describes ways to authenticate, but does not say that a call needs one.")];
}

function flowFacts(name: string, flow: OAuthFlow): Record<string, Child> {
  const { authorizationUrl, deviceAuthorizationUrl, tokenUrl, refreshUrl, pkceRequired } = flow;
  const scopes = Object.entries(flow.scopes ?? {}).map(([scope, description]) =>
    element("div", "scope", code(scope), description !== scope && prose(description)),
  );
  return {
    Type: `OAuth 2, ${FLOWS[name] ?? name} flow`,
    PKCE: name === "authorizationCode" && (pkceRequired ? "Required" : "Not required"),
    "Authorization URL": authorizationUrl && code(authorizationUrl),
    "Device URL": deviceAuthorizationUrl && code(deviceAuthorizationUrl),
    "Token URL": tokenUrl && code(tokenUrl),
    "Refresh URL": refreshUrl && code(refreshUrl),
    Scopes: scopes.length > 0 && list("plain", scopes),
  };
}

function schemeFacts(scheme: SecurityScheme): Record<string, Child> {
  const {
    apiKeySecurityScheme: key,
    httpAuthSecurityScheme: http,
    oauth2SecurityScheme: oauth,
    openIdConnectSecurityScheme: openId,
  } = scheme;
  if (key) {
    const place = key.location === "query" ? "query parameter" : key.location;
    return { Type: "API key", "Send it in": element("span", "", `the ${place} `, code(key.name)) };
  }
  if (http)
    return {
      Type: `HTTP ${http.scheme}`,
      "Send it in": element("span", "", "the header ", code(`Authorization: ${http.scheme} …`)),
      Format: http.bearerFormat,
    };
  if (openId) return { Type: "OpenID Connect", "Discovery URL": link(openId.openIdConnectUrl) };
  if (!oauth) return { Type: "Client certificate (mutual TLS)" };
  // In A2A v1.0 a scheme has exactly one flow.
  const [name = "", flow = {}] = Object.entries(oauth.flows)[0] ?? [];
  return {
    ...flowFacts(name, flow),
    "Metadata URL": oauth.oauth2MetadataUrl && link(oauth.oauth2MetadataUrl),
  };
}

export function access(card: Card): HTMLElement {
  const panels = Object.entries(card.securitySchemes ?? {}).map(([name, scheme]) => {
    const description = Object.values(scheme)[0]?.description;
    return panel(phrase(name), description && prose(description), facts(schemeFacts(scheme)));
  });
  const extended =
    card.capabilities.extendedAgentCard &&
    paragraph("With a credential, you can also fetch an extended card, which may list more than this one.");
  return section(
    "Access",
    "How a caller proves who it is. The agent's operator gives out the credentials.",
    ...summary(card),
    extended,
    ...panels,
  );
}
