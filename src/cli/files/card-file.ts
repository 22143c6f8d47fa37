import { isError } from "../../base/findings.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { READING } from "../../base/reading-rules.ts";
import { type CheckOptions, checkCard, findSecrets, SENSITIVE_RULES } from "../../card/rules/check.ts";
import type { Card } from "../../card/types.ts";
import { type Discovered, discover } from "../../client/discover.ts";
import { requireOk, shown } from "../../client/http.ts";
import { Failure } from "../exit.ts";
import { parseHeaders } from "../headers.ts";
import { type Placed, place } from "./placed.ts";
import { parseSource, readSource } from "./read.ts";
import { isUrl } from "./read-bytes.ts";
import type { Source } from "./source.ts";

/** Fetches an agent's card, with `--header`'s credentials. */
export function fetchCard(agent: string, header?: readonly string[]): Promise<Discovered> {
  const headers = { "a2a-version": "1.0", ...parseHeaders(header) };
  return discover(agent, { limit: LIMITS.configFileBytes, init: { headers } });
}

export function isConfig(content: JsonObject): boolean {
  return ("card" in content || "agents" in content) && !("skills" in content);
}

export async function cardSource(target: string, header?: readonly string[]): Promise<Source> {
  if (!isUrl(target)) return readSource(target);
  const { url, answer } = await fetchCard(target, header);
  requireOk(answer, url);
  return parseSource(shown(url), answer.bytes);
}

export interface LoadedCard {
  /** Absent if a finding is an error. */
  card: Card | undefined;
  /** As much of the card as could be read, even if a finding is an error. */
  draft: Card | undefined;
  findings: Placed[];
}

/** Reads a card from a file or a live agent, and checks only that it can be converted or compared. */
export async function openCard(target: string, header?: readonly string[]): Promise<LoadedCard> {
  return loadCard(await cardSource(target, header), { rules: "structural" });
}

/** Reads and checks a bare card. */
export async function loadCard(source: Source, options: CheckOptions): Promise<LoadedCard> {
  if (isObject(source.value) && isConfig(source.value)) {
    throw new Failure(
      "usage",
      `${source.name} is a config, not a card. \`cardseal check --live\` compares a config with the published card.`,
    );
  }
  const { card, findings = [] } = source.value === undefined ? {} : checkCard(source.value, options);
  const all = findings.concat(findSecrets(source.value));
  // Secrets are looked for in every case, so that no excerpt shows one.
  const detected = await (await import("./secret-detector.ts")).detectSecrets(source.text);
  const placed = place(source, all, detected).flatMap((found): Placed[] => {
    if (options.rules !== "structural") return found.rule === READING.converted.id ? [] : [found];
    // A card with a secret in it can still be converted or compared.
    return [SENSITIVE_RULES.has(found.rule) ? { ...found, level: "warning" } : found];
  });
  return { card: placed.some(isError) ? undefined : card, draft: card, findings: placed };
}
