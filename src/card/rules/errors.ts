import { type Check, didYouMean, type Flag, type Rule } from "../../base/findings.ts";
import { type JsonObject, own, type Path, quote } from "../../base/json.ts";
import { type Card, type Extension, type Requirement, scopesByScheme } from "../types.ts";
import { type CardUrl, isPrivateHost } from "../urls.ts";
import { hasCredential } from "./secrets.ts";

export interface ExtensionSettings {
  paramsSchema?: JsonObject | undefined;
  dataOnly: boolean;
  requires: string[];
}

/** What a card rule looks at. */
export interface CardSubject {
  card: Card;
  urls: CardUrl[];
  /** True under `cardseal dev`, where http and private hosts are allowed. */
  local: boolean;
  /** What the config demands of the card's extensions, by URI. */
  extensions: Record<string, ExtensionSettings>;
}

/** The card's requirements and each skill's, with their places. */
export function requirementsOf(card: Card): [Path, Requirement][] {
  const found = (card.securityRequirements ?? []).map((entry, i): [Path, Requirement] => [
    ["securityRequirements", i],
    entry,
  ]);
  for (const [s, skill] of card.skills.entries()) {
    for (const [i, entry] of skill.securityRequirements?.entries() ?? []) {
      found.push([["skills", s, "securityRequirements", i], entry]);
    }
  }
  return found;
}

/** The card's extensions, with their places. */
export function extensionsIn({ capabilities }: Card): [Path, Extension][] {
  return (capabilities.extensions ?? []).map((entry, i) => [["capabilities", "extensions", i], entry]);
}

export function flagRepeats(names: readonly unknown[], pathOf: (index: number) => Path, flag: Flag): void {
  const seen = new Set<unknown>();
  for (const [i, name] of names.entries()) {
    if (typeof name === "string" && name !== "" && seen.has(name))
      flag(pathOf(i), `${quote(name)} is listed twice.`);
    seen.add(name);
  }
}

export const SECRET: Rule = {
  id: "secret",
  level: "error",
  sensitive: true,
  about: "A key, token or password anywhere, params and examples included.",
  fix: "Remove it and revoke it where it was issued. In an example, write a placeholder such as <token>.",
};

export const DUPLICATE: Check<CardSubject> = {
  id: "duplicate-entry",
  level: "error",
  structural: true,
  about: "Two skills have one id, or two extensions one URI.",
  fix: "Merge the two entries, or rename one.",
  check({ card }, flag) {
    const ids = card.skills.map(({ id }) => id);
    flagRepeats(ids, (i) => ["skills", i, "id"], flag);
    const uris = (card.capabilities.extensions ?? []).map(({ uri }) => uri);
    flagRepeats(uris, (i) => ["capabilities", "extensions", i, "uri"], flag);
  },
};

/** These rules need only a list of URLs, so they also check the config's own URLs. */
export const URL_RULES: readonly Check<Pick<CardSubject, "urls" | "local">>[] = [
  {
    id: "url-not-absolute",
    level: "error",
    structural: true,
    about: "A URL is relative, a placeholder, or of a scheme that clients cannot use.",
    fix: "Write the whole address, such as https://agent.example.com/a2a. A gRPC endpoint may be host:port.",
    check({ urls }, flag) {
      for (const { path, text, url, anyScheme } of urls) {
        const usable = anyScheme ? /^(?!javascript:|data:|file:)/ : /^https?:$/;
        if (!url || !usable.test(url.protocol))
          flag(path, `${quote(text)} is not an absolute URL that clients can use.`);
      }
    },
  },
  {
    id: "insecure-url",
    level: "error",
    about: "An endpoint or an auth URL is not encrypted. Allowed under `dev`.",
    fix: "Use https.",
    check({ urls, local }, flag) {
      if (local) return;
      for (const { path, url, role } of urls) {
        if (role !== "link" && url && /^(http|ws):$/.test(url.protocol) && !isPrivateHost(url)) {
          flag(path, `${url.origin} is not encrypted (spec 13.4).`);
        }
      }
    },
  },
  {
    id: "private-host",
    level: "error",
    about: "A URL points at localhost, a private address or an internal name. Allowed under `dev`.",
    fix: "Use the public https address. `cardseal dev` moves URLs under the config's url to the local server.",
    check({ urls, local }, flag) {
      if (local) return;
      for (const { path, url } of urls) {
        if (url && isPrivateHost(url)) flag(path, `Clients elsewhere cannot reach ${url.host}.`);
      }
    },
  },
  {
    id: "credentials-in-url",
    level: "error",
    sensitive: true,
    about: "A URL holds a user name, a password or a key.",
    fix: "Take it out of the URL, revoke it, and declare a security scheme.",
    check({ urls }, flag) {
      for (const { path, text } of urls) if (hasCredential(text)) flag(path, "This URL holds a credential.");
    },
  },
];

export const CARD_ERRORS: readonly Check<CardSubject>[] = [
  DUPLICATE,
  ...URL_RULES,
  {
    id: "endpoint-is-card",
    level: "error",
    structural: true,
    about: "An interface points at an Agent Card, not at the agent.",
    fix: "Give the URL that takes A2A messages.",
    check({ urls }, flag) {
      for (const { path, url, role } of urls) {
        if (role === "endpoint" && /\/agent([-_]card)?\.json$/.test(url?.pathname ?? "")) {
          flag(path, "This is the address of a card, not of an endpoint.");
        }
      }
    },
  },
  {
    id: "api-key-location",
    level: "error",
    structural: true,
    about: "An API key scheme has a location or a name that HTTP cannot carry.",
    fix: "Use header, query or cookie, and a name such as X-API-Key.",
    check({ card }, flag) {
      for (const [name, { apiKeySecurityScheme: key }] of Object.entries(card.securitySchemes ?? {})) {
        const path = ["securitySchemes", name, "apiKeySecurityScheme"];
        if (!key?.location || !key.name) continue;
        if (!["header", "query", "cookie"].includes(key.location)) {
          flag([...path, "location"], `${quote(key.location)} is not a location.`);
        } else if (key.location !== "query" && !/^[\w!#$%&'*+.^`|~-]+$/.test(key.name)) {
          flag([...path, "name"], `${quote(key.name)} cannot name a ${key.location}.`);
        }
      }
    },
  },
  {
    id: "undeclared-scheme",
    level: "error",
    structural: true,
    about: "A requirement names a scheme that the card does not declare.",
    fix: "Declare it under securitySchemes.",
    check({ card }, flag) {
      const declared = Object.keys(card.securitySchemes ?? {}).slice(0, 50);
      for (const [path, requirement] of requirementsOf(card)) {
        for (const name of Object.keys(requirement.schemes ?? {})) {
          if (own(card.securitySchemes, name)) continue;
          flag(
            [...path, "schemes", name],
            `The scheme ${quote(name)} is not declared.`,
            didYouMean(name, declared),
          );
        }
      }
    },
  },
  {
    id: "undeclared-scope",
    level: "error",
    about: "A requirement names a scope that its OAuth flow does not declare.",
    fix: "Add it to the flow's scopes.",
    check({ card }, flag) {
      for (const [path, requirement] of requirementsOf(card)) {
        for (const [name, scopes] of Object.entries(scopesByScheme(requirement))) {
          const [flow] = Object.values(own(card.securitySchemes, name)?.oauth2SecurityScheme?.flows ?? {});
          if (!flow) continue;
          for (const [i, scope] of scopes.entries()) {
            if (own(flow.scopes, scope) !== undefined) continue;
            flag([...path, "schemes", name, "list", i], `${quote(name)} declares no scope ${quote(scope)}.`);
          }
        }
      }
    },
  },
  {
    id: "extended-card-without-scheme",
    level: "error",
    about: "The card offers an extended card, but no way to authenticate (spec 13.3).",
    fix: "Declare a scheme under securitySchemes, or turn extendedAgentCard off.",
    check({ card }, flag) {
      if (card.capabilities.extendedAgentCard && !card.securitySchemes) {
        flag(
          ["capabilities", "extendedAgentCard"],
          "extendedAgentCard is on, but the card has no security scheme.",
        );
      }
    },
  },
  {
    id: "extension-uri-not-absolute",
    level: "error",
    about: "An extension's URI is not absolute, or could not stand in the A2A-Extensions header.",
    fix: "Use an ASCII URI without commas, such as https://example.com/ext/name/v1.",
    check({ card }, flag) {
      for (const [path, { uri }] of extensionsIn(card)) {
        if (uri !== "" && (!URL.canParse(uri) || /[^!-~]|,/.test(uri))) {
          flag([...path, "uri"], `${quote(uri)} is not an absolute URI that a header can list.`);
        }
      }
    },
  },
];
