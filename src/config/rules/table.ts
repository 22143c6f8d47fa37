import type { Rule } from "../../base/findings.ts";
import { UNKNOWN_KEY } from "../../base/parse.ts";
import { READING } from "../../base/reading-rules.ts";
import { CARD_ERRORS, SECRET } from "../../card/rules/errors.ts";
import { EXTENSION_RULES } from "../../card/rules/extensions.ts";
import { CARD_WARNINGS } from "../../card/rules/warnings.ts";
import { CALLER_TOKEN_SIZE } from "../../tenants/caller-token.ts";
import { UNANSWERED } from "../../tenants/interfaces.ts";
import {
  CONFIGURED_TENANT,
  REMOVES_NOTHING,
  SHARED_CREDENTIAL,
  TENANT_RULES,
  UNKNOWN_AGENT,
  UNUSED_OVERLAY,
} from "../../tenants/rules.ts";
import { UNFILLED } from "../../tenants/template.ts";
import { ACCESS_RULES } from "./access.ts";
import { CALL_RULES } from "./calls.ts";
import { ENVIRONMENT_RULES } from "./environments.ts";
import { PLATFORM_RULES } from "./platform.ts";
import { PROVIDER_RULES } from "./providers.ts";
import { SETTING_RULES } from "./settings.ts";

export const BREAKING_CHANGE: Rule = {
  id: "breaking-change",
  level: "error",
  about:
    "`check --live`: the public card or a tenant's would break its clients, and its major version is the same.",
  fix: "Raise the card's major version, or undo the change.",
};

export const UNREAD_COLUMN: Rule = {
  id: "unread-column",
  level: "note",
  about:
    "A CSV file of tenants has a column that is none of id, profiles, disabled, vars.NAME and agents.NAME.",
  fix: "To use it in overlays, name it vars.NAME.",
};

export const TENANT_LEAVES: Rule = {
  id: "tenant-leaves",
  level: "warning",
  about:
    "`check --live`: a deploy would take a tenant out of the config, end `unlistedTenants`, take an agent away from tenants, or make a private agent public.",
  fix: "If they are to stay, put them in the store right after the deploy.",
};

export const TENANT_CHANGE: Rule = {
  id: "tenant-change",
  level: "note",
  about: "`check --live`: a deploy would change the cards of some tenants.",
  fix: "Nothing to do, if that is what you meant.",
};

export const MISSING_ROUTE: Rule = {
  id: "missing-route",
  level: "error",
  about:
    "Wrangler's config has routes, but none that leads to an address that the Worker must answer; or it lacks one of the config's environments or service bindings.",
  fix: "Add the route to wrangler's config.",
};

export const UNDEPLOYED_ENVIRONMENT: Rule = {
  id: "undeployed-environment",
  level: "warning",
  about: "Wrangler's config has no section for one of the config's environments.",
  fix: "`cardseal check --env NAME` prints the section to paste.",
};

export const RULES: readonly Rule[] = [
  ...Object.values(READING),
  ...CARD_ERRORS,
  SECRET,
  ...CARD_WARNINGS,
  ...EXTENSION_RULES,
  UNKNOWN_KEY,
  ...SETTING_RULES,
  ...ENVIRONMENT_RULES,
  ...PLATFORM_RULES,
  MISSING_ROUTE,
  UNDEPLOYED_ENVIRONMENT,
  ...ACCESS_RULES,
  ...CALL_RULES,
  CALLER_TOKEN_SIZE,
  ...PROVIDER_RULES,
  ...TENANT_RULES,
  UNKNOWN_AGENT,
  UNUSED_OVERLAY,
  UNFILLED,
  UNANSWERED,
  REMOVES_NOTHING,
  SHARED_CREDENTIAL,
  CONFIGURED_TENANT,
  BREAKING_CHANGE,
  TENANT_LEAVES,
  TENANT_CHANGE,
  UNREAD_COLUMN,
];
