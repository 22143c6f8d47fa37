import { type Finding, Report } from "../../base/findings.ts";
import type { Json } from "../../base/json.ts";
import { type ReadCard, readCard } from "../read/read.ts";
import { urlsOf } from "../urls.ts";
import { CARD_ERRORS, type ExtensionSettings, SECRET } from "./errors.ts";
import { EXTENSION_RULES } from "./extensions.ts";
import { eachSecret } from "./secrets.ts";
import { CARD_WARNINGS } from "./warnings.ts";

const RULE_SETS = {
  // A sensitive rule always runs, so that no other finding can quote what it points at.
  structural: CARD_ERRORS.filter((rule) => rule.structural || rule.sensitive),
  errors: [...CARD_ERRORS, ...EXTENSION_RULES],
  all: [...CARD_ERRORS, ...EXTENSION_RULES, ...CARD_WARNINGS],
};

/** The rules that point at what may be a secret. */
export const SENSITIVE_RULES = new Set(
  [SECRET, ...CARD_ERRORS].filter((rule) => rule.sensitive).map(({ id }) => id),
);

export interface CheckOptions {
  rules: keyof typeof RULE_SETS;
  local?: boolean;
  known?: WeakSet<object>;
  extensions?: Record<string, ExtensionSettings>;
}

/** Reads a card and runs the rules on it. Findings point into the card as written. */
export function checkCard(
  source: Json,
  { rules, local = false, known, extensions = {} }: CheckOptions,
): ReadCard {
  const read = readCard(source, known);
  const { card, asWritten } = read;
  if (card === undefined) return read;
  const { findings } = new Report().run(RULE_SETS[rules], { card, urls: urlsOf(card), local, extensions });
  const placed = findings.map((found) => ({ ...found, path: asWritten(found.path) }));
  return { ...read, findings: read.findings.concat(placed) };
}

/** Scans a card or an overlay as it was written, and not the merged card, so that each text is scanned once. */
export function findSecrets(source: unknown): Finding[] {
  const report = new Report();
  eachSecret(source, (path, name) => report.add(SECRET, path, `This looks like ${name}.`));
  return report.findings;
}
