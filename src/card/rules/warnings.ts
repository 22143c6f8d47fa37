import type { Check, Flag } from "../../base/findings.ts";
import { isEmpty, type Json, type Path, quote } from "../../base/json.ts";
import type { Card } from "../types.ts";
import { type CardSubject, extensionsIn, requirementsOf } from "./errors.ts";

/** A text's length, counted as if it were in Latin letters: one Han, kana or Hangul character says as much as several. */
function weight(text: string): number {
  const dense = text.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu)?.length ?? 0;
  return [...text.trim()].length + dense * 1.5;
}

function descriptionsOf(card: Card): { path: Path; name: string; description: string }[] {
  const skills = card.skills.map((skill, i) => ({ ...skill, path: ["skills", i, "description"] }));
  return [{ ...card, path: ["description"] }, ...skills].filter(
    ({ description }) => description.trim() !== "",
  );
}

function flagEmptyValues(value: Json, path: Path, flag: Flag): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (isEmpty(child) || key === "__proto__") {
      flag([...path, key], "SDK verifiers leave this value out, so they cannot see it added or removed.");
    } else {
      flagEmptyValues(child, [...path, key], flag);
    }
  }
}

const SEMVER = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[\da-z.-]+)?(\+[\da-z.-]+)?$/i;
const NOT_PRODUCTION = /^(staging|stage|stg|dev|test|qa|uat|preprod|admin)$/;
const PROTOCOL_VERSIONS = ["0.1", "0.2", "0.3", "1.0"];
const CATCH_ALL_ID = /^(general|default|main|everything|anything|all)$/i;
const CATCH_ALL =
  /\b(do(es)?|handles?|answers?|helps? with) (anything|everything|any (task|request|question)s?)\b|\b(general|all)[- ]purpose\b|何でも|なんでも|任何(任务|问题)/i;

export const CARD_WARNINGS: readonly Check<CardSubject>[] = [
  {
    id: "suspicious-host",
    level: "warning",
    about: "An endpoint or auth URL is on a staging, admin or example host.",
    fix: "Use the address that customers call.",
    check({ urls }, flag) {
      for (const { path, url, role } of urls) {
        if (!url || role === "link") continue;
        const subdomains = url.hostname.split(".").slice(0, -2);
        const word = subdomains
          .flatMap((label) => label.split("-"))
          .find((part) => NOT_PRODUCTION.test(part));
        if (/(^|\.)example(\.(com|net|org))?$|\.(test|invalid)$/.test(url.hostname)) {
          flag(path, `${url.hostname} is reserved for examples.`);
        } else if (word) {
          flag(path, `${url.hostname} looks like a host for ${word} use.`);
        }
      }
    },
  },
  {
    id: "skill-without-examples",
    level: "warning",
    about: "A skill has no examples, which clients use to choose an agent for a request.",
    fix: "Add a request or two, as a client would word them.",
    check({ card }, flag) {
      for (const [i, { id, examples }] of card.skills.entries()) {
        if (id && !examples) flag(["skills", i], `The skill ${quote(id)} has no examples.`);
      }
    },
  },
  {
    id: "vague-description",
    level: "warning",
    about: "A description is under 16 letters, or only repeats the name. A CJK character counts as 2.5.",
    fix: "Say what goes in, what comes out, and what it does not do.",
    check({ card }, flag) {
      for (const { path, name, description } of descriptionsOf(card)) {
        if (description.toLowerCase().replace(/[.。]$/, "") === name.toLowerCase()) {
          flag(path, "This only repeats the name.");
        } else if (weight(description) < 16) {
          flag(path, "This says too little for a client that is choosing an agent.");
        }
      }
    },
  },
  {
    id: "long-description",
    level: "warning",
    about: "A description is over 2,000 letters. A CJK character counts as 2.5.",
    fix: "Keep a summary, and put the rest behind documentationUrl.",
    check({ card }, flag) {
      for (const { path, description } of descriptionsOf(card)) {
        if (weight(description) > 2000)
          flag(path, `This has ${description.length} characters. Is it a pasted prompt?`);
      }
    },
  },
  {
    id: "catch-all-skill",
    level: "warning",
    about: "The card's only skill claims to do everything.",
    fix: "List one skill for each job that a client might look for.",
    check({ card }, flag) {
      const [skill, second] = card.skills;
      if (!skill || second) return;
      if (CATCH_ALL_ID.test(skill.id) || CATCH_ALL.test(skill.description)) {
        flag(["skills", 0], `One skill, ${quote(skill.id)}, stands for everything that the agent does.`);
      }
    },
  },
  {
    id: "mode-not-media-type",
    level: "warning",
    about: "An input or output mode is not a media type.",
    fix: "Write type/subtype, such as text/plain or application/json.",
    check({ card }, flag) {
      const look = (path: Path, modes: string[] = []): void => {
        for (const [i, mode] of modes.entries()) {
          if (mode && !/^[\w*.+-]+\/[\w*.+-]+\s*(;.*)?$/.test(mode))
            flag([...path, i], `${quote(mode)} is not a media type.`);
        }
      };
      look(["defaultInputModes"], card.defaultInputModes);
      look(["defaultOutputModes"], card.defaultOutputModes);
      for (const [i, skill] of card.skills.entries()) {
        look(["skills", i, "inputModes"], skill.inputModes);
        look(["skills", i, "outputModes"], skill.outputModes);
      }
    },
  },
  {
    id: "version-not-semver",
    level: "warning",
    about: "The agent's version is not semantic, so clients cannot tell a breaking change.",
    fix: "Write MAJOR.MINOR.PATCH, such as 1.4.0.",
    check({ card: { version } }, flag) {
      if (version && !SEMVER.test(version)) flag(["version"], `${quote(version)} is not a semantic version.`);
    },
  },
  {
    id: "unknown-protocol-version",
    level: "warning",
    about: "A protocol version that A2A does not have. It is probably the agent's own.",
    fix: "Give the version of A2A that the endpoint speaks: 1.0 or 0.3.",
    check({ card }, flag) {
      for (const [i, { protocolVersion }] of card.supportedInterfaces.entries()) {
        if (!/^\d+\.\d+$/.test(protocolVersion) || PROTOCOL_VERSIONS.includes(protocolVersion)) continue;
        flag(
          ["supportedInterfaces", i, "protocolVersion"],
          `A2A has no version ${protocolVersion}. Is it the agent's own?`,
        );
      }
    },
  },
  {
    id: "api-key-in-query",
    level: "warning",
    about: "An API key travels in the query, where logs keep it.",
    fix: "Use location: header.",
    check({ card }, flag) {
      for (const [name, scheme] of Object.entries(card.securitySchemes ?? {})) {
        if (scheme.apiKeySecurityScheme?.location !== "query") continue;
        flag(["securitySchemes", name], `The key of ${quote(name)} will end up in access logs.`);
      }
    },
  },
  {
    id: "unseen-by-sdk-verifiers",
    level: "note",
    about:
      "The official SDKs prune empty values before they verify: a requirement without scopes, or an empty value in params.",
    fix: "Name a scope or give a value. Where there is none, as with an API key, tell clients to verify with cardseal/client.",
    check({ card }, flag) {
      for (const [path, { schemes }] of requirementsOf(card)) {
        if (!schemes) flag(path, "SDK verifiers cannot see this anonymous entry added or removed.");
        for (const [name, { list }] of Object.entries(schemes ?? {})) {
          if (!list)
            flag(
              [...path, "schemes", name],
              `The official SDKs' verifiers would not notice if this requirement were removed from the card, because ${quote(name)} has no scopes. cardseal's verifier would. You need not act on this.`,
            );
        }
      }
      for (const [path, { params }] of extensionsIn(card)) {
        flagEmptyValues(params ?? null, [...path, "params"], flag);
      }
    },
  },
  {
    id: "extension-without-version",
    level: "note",
    about: "An extension's URI has no version (spec 4.6.3).",
    fix: "If the extension is your own, end its URI with a version, such as /v1.",
    check({ card }, flag) {
      for (const [path, { uri }] of extensionsIn(card)) {
        const rest = uri.replace(/^[^/]*\/\/[^/]*/, "");
        if (URL.canParse(uri) && !/(?<![a-z])v\d|\d\.\d|\d{4}-\d\d|[/:]\d+\/?$/i.test(rest)) {
          flag([...path, "uri"], `${quote(uri)} names no version.`);
        }
      }
    },
  },
];
