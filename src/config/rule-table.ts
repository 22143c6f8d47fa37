import { CARD_ERRORS, SECRET } from "../card/error-rules.ts";
import type { Rule } from "../card/findings.ts";
import { READING } from "../card/reading-rules.ts";
import { CARD_WARNINGS } from "../card/warning-rules.ts";
import { ACCESS_RULES } from "./access-rules.ts";
import { EXTENSION_RULES } from "./extension-rules.ts";
import { UNKNOWN_KEY } from "./parse.ts";
import { SETTING_RULES } from "./setting-rules.ts";
import { CONFIGURED_TENANT, REMOVES_NOTHING, SHARED_CREDENTIAL, TENANT_RULES } from "./tenant-rules.ts";

export const BREAKING_CHANGE: Rule = {
  id: "breaking-change",
  level: "error",
  about:
    "`check --live`: the card would break clients of the published one, and its major version is the same.",
  fix: "Raise the card's major version, or undo the change.",
};

export const RULES: readonly Rule[] = [
  ...Object.values(READING),
  ...CARD_ERRORS,
  SECRET,
  ...CARD_WARNINGS,
  ...EXTENSION_RULES,
  UNKNOWN_KEY,
  ...SETTING_RULES,
  ...ACCESS_RULES,
  ...TENANT_RULES,
  REMOVES_NOTHING,
  SHARED_CREDENTIAL,
  CONFIGURED_TENANT,
  BREAKING_CHANGE,
];
