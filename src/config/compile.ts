import { sha256Base64url } from "../base/bytes.ts";
import { didYouMean, type Finding, isError, Report } from "../base/findings.ts";
import type { Path } from "../base/json.ts";
import { distinct, isObject, type Json, type JsonObject, quote } from "../base/json.ts";
import { READING } from "../base/reading-rules.ts";
import { findSecrets } from "../card/rules/check.ts";
import { URL_RULES } from "../card/rules/errors.ts";
import { type CardUrl, parseUrl, withoutSlash } from "../card/urls.ts";
import { placeOf } from "../tenants/site.ts";
import { unknownNullsIn } from "../tenants/slips.ts";
import { hasPlaceholders, UNFILLED } from "../tenants/template.ts";
import { readAgentCard } from "./agent-card.ts";
import { checkAccess } from "./check-access.ts";
import { type Config, type Draft, fetchedBy } from "./config.ts";
import { agentsIn, asWrittenIn, inEnvironment, urlsOutside } from "./environments.ts";
import type { Local, ReadAgent } from "./resolve.ts";
import { resolve } from "./resolve.ts";
import { CALL_RULES } from "./rules/calls.ts";
import { ENVIRONMENT_RULES } from "./rules/environments.ts";
import { PLATFORM_RULES } from "./rules/platform.ts";
import { SETTING_RULES } from "./rules/settings.ts";
import { RULES } from "./rules/table.ts";
import type { Sections } from "./sections.ts";
import { readSections } from "./sections.ts";

export interface Compiled {
  /** Absent if a finding is an error. */
  config: Config | undefined;
  findings: Finding[];
  /** The rules that the config turns off. A caller that runs further checks needs them. */
  ignore: string[];
}

export interface CompileOptions {
  /** One of the config's `environments`. */
  env?: string | undefined;
  /** Set under `dev`: what `dev` changes, and a function that gives the digest of an extra API key for each tenant. */
  local?: (Local & { keyFor(tenant: string): Promise<string> }) | undefined;
}

/** Checks a config whose files are already read in, and reports all its faults at once. */
export async function compileConfig(written: Json, { env, local }: CompileOptions = {}): Promise<Compiled> {
  const report = new Report();
  if (!isObject(written)) {
    report.add(
      READING.wrongType,
      [],
      "A config must be a map with url and card.",
      "`cardseal init` writes one.",
    );
    return { config: undefined, findings: report.findings, ignore: [] };
  }
  const source = inEnvironment(written, env);
  const sections = readSections(source, report);
  const { broken } = sections;
  const ignore = readIgnored(sections.settings.lint.ignore, report);
  const settings = { ...sections.settings, lint: { ignore } };
  report.run(URL_RULES, { urls: ownUrls(sections), local: local !== undefined });
  const agents = readCards(sections, written, local !== undefined, report);

  const outside = urlsOutside(written, env);
  let draft = resolve(settings, agents, outside);
  report.run(SETTING_RULES, draft);
  if (!local) report.run(ENVIRONMENT_RULES, { config: draft, written, env });
  const published = draft;
  if (local) draft = await withKeys(resolve(settings, agents, outside, local), local.keyFor);
  // Under dev the agents have other paths, which may clash in other ways.
  report.run(local ? SETTING_RULES : PLATFORM_RULES, draft);
  // If a section could only be half read, these rules would report faults that are not there.
  const needed = ["card", "agents", "overlay", "auth", "profiles", "tenants", "unlistedTenants"];
  if (agents.length === sections.agents.length && !needed.some((key) => broken.has(key))) {
    report.run(CALL_RULES, { config: published, agents });
    checkAccess(draft, report);
  }

  const placed = report.findings.map((finding) => ({
    ...finding,
    path: asWrittenIn(written, env, finding.path),
  }));
  const findings = distinct([...placed, ...findSecrets(written)], ({ rule, path, message }) => [
    rule,
    path,
    message,
  ]).filter(({ rule }) => rule !== READING.converted.id && !ignore.includes(rule));
  return { config: findings.some(isError) ? undefined : await withIds(draft), findings, ignore };
}

function readCards(
  { settings, agents }: Sections,
  written: JsonObject,
  local: boolean,
  report: Report,
): ReadAgent[] {
  const { overlay, extensions } = settings;
  if (overlay) report.include(["overlay"], unknownNullsIn(overlay));
  if (overlay && hasPlaceholders(overlay))
    report.add(
      UNFILLED,
      ["overlay"],
      "The public card has no tenant to fill a placeholder from.",
      "Put that text in a profile.",
    );
  const writtenUrls = new Map(agentsIn(written).map(({ name, url }) => [name, url]));
  return agents.flatMap((agent) => {
    const { card, findings, split } = readAgentCard(agent.name, agent.card, overlay, {
      rules: "all",
      local,
      extensions,
    });
    report.include([], findings);
    return card ? [{ ...agent, card, ...(split && { split }), writtenUrl: writtenUrls.get(agent.name) }] : [];
  });
}

async function withIds(draft: Draft): Promise<Config> {
  const digest = (value: unknown): Promise<string> => sha256Base64url(JSON.stringify(value));
  const contentIds = draft.agents
    .filter((agent) => !agent.private)
    .map(async ({ name, url, jku, card }) => [name, await digest([url, jku, card])]);
  return { ...draft, id: await digest(draft), contentIds: Object.fromEntries(await Promise.all(contentIds)) };
}

function readIgnored(ids: readonly string[], report: Report): string[] {
  const known = RULES.map((rule) => rule.id);
  return ids.filter((id, i) => {
    const rule = RULES.find((each) => each.id === id);
    if (rule && !rule.structural) return true;
    const message = rule ? `${id} is structural, so it cannot be ignored.` : `There is no rule ${quote(id)}.`;
    const fix = rule
      ? "Mend what it reports."
      : (didYouMean(id, known) ?? "Use the id that a finding shows in brackets.");
    report.add(READING.wrongType, ["lint", "ignore", i], message, fix);
    return false;
  });
}

function ownUrls({ settings, agents, broken }: Sections): CardUrl[] {
  const own = (path: Path, text: string): CardUrl => ({ path, text, role: "auth", url: parseUrl(text) });
  const site = withoutSlash(new URL(settings.url));
  const elsewhere = agents.filter(({ url }) => !`${url}/`.startsWith(`${site}/`));
  return [
    ...(broken.has("url") ? [] : [own(["url"], settings.url)]),
    ...elsewhere.map(({ name }) => own([...placeOf(name), "url"], settings.agents?.[name]?.url ?? "")),
    ...fetchedBy(agents, settings),
  ];
}

async function withKeys(draft: Draft, keyFor: (tenant: string) => Promise<string>): Promise<Draft> {
  if (!Object.values(draft.auth).some(({ type }) => type === "apiKey")) return draft;
  const tenants = { ...draft.tenants };
  for (const [id, tenant] of Object.entries(tenants))
    tenants[id] = {
      ...tenant,
      apiKeys: [...(tenant.apiKeys ?? []), { digest: await keyFor(id), label: "dev" }],
    };
  return { ...draft, tenants };
}
