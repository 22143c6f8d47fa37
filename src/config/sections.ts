import * as z from "zod/mini";
import type { Report } from "../base/findings.ts";
import { didYouMean } from "../base/findings.ts";
import type { Json, JsonObject } from "../base/json.ts";
import { isObject, quote, valueAt } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { parseWith, reportUnknownKey } from "../base/parse.ts";
import { READING } from "../base/reading-rules.ts";
import { named } from "../base/schemas.ts";
import { withoutSlash } from "../card/urls.ts";
import { NO_DEFAULT_AGENT, UNKNOWN_AGENT } from "../tenants/rules.ts";
import { agentNameSchema } from "../tenants/schema.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import { agentsIn } from "./environments.ts";
import type { AgentSettings, Settings } from "./schema.ts";
import { agentSchema, settingsSchema } from "./schema.ts";

export interface Sections {
  settings: Settings;
  /** Each agent whose own settings could be read. The top-level agent is first. */
  agents: (AgentSettings & { name: string; url: string })[];
  /** The sections that have a fault, and so hold their defaults. */
  broken: Set<string>;
}

/** Stands in for a `url` that has a fault, so that the cards can still be checked. */
const UNKNOWN_URL = "https://unknown.invalid";

const MOST: Record<string, [limit: number, fix: string]> = {
  tenants: [LIMITS.configTenants, "Keep them in the store, with `cardseal tenants apply`."],
  agents: [LIMITS.agents, "Split them between two sites, each with a config and a Worker of its own."],
};

/** Reads each section and each agent by itself, so that a fault in one hides none in another. */
export function readSections(source: JsonObject, report: Report): Sections {
  const schemas: Record<string, z.ZodMiniType> = {
    ...settingsSchema.shape,
    agents: z.optional(named(z.unknown())),
  };
  const read: Record<string, unknown> = {};
  const broken = new Set<string>();
  for (const key of Object.keys(source)) {
    // As in Docker Compose, x- keys are a home for YAML anchors.
    if (!Object.hasOwn(schemas, key) && !key.startsWith("x-"))
      reportUnknownKey(key, Object.keys(schemas).slice(1), [], report);
  }
  for (const [key, schema] of Object.entries(schemas)) {
    const before = report.findings.length;
    const value = source[key] ?? undefined;
    const [limit = Number.POSITIVE_INFINITY, fix] = MOST[key] ?? [];
    const count =
      key === "agents" ? agentsIn(source).length : Object.keys(isObject(value) ? value : {}).length;
    if (count > limit)
      report.add(READING.limit, [key], `The config has more than the limit of ${limit} ${key}.`, fix);
    else read[key] = parseWith(schema, value, [key], report);
    if (report.findings.length === before) continue;
    broken.add(key);
    read[key] = schema.safeParse(undefined).data;
  }
  const settings = { ...read, url: read.url ?? UNKNOWN_URL } as Settings;

  const before = report.findings.length;
  const agents = [...readDefaultAgent(settings, broken, report), ...readNamedAgents(settings, report)];
  if (report.findings.length > before) broken.add("agents");
  return { settings, agents, broken };
}

function readDefaultAgent(
  settings: Settings,
  broken: ReadonlySet<string>,
  report: Report,
): Sections["agents"] {
  const { card, upstream, calls, open } = settings;
  const profiles = Object.entries(settings.profiles).flatMap(([name, { card }]) =>
    card ? [[name, { card }] as const] : [],
  );
  const url = withoutSlash(new URL(settings.url));
  if (card)
    return [
      {
        name: DEFAULT_AGENT,
        url,
        card,
        upstream,
        calls,
        open,
        private: false,
        profiles: Object.fromEntries(profiles),
      },
    ];
  if (broken.has("card") || broken.has("agents")) return [];
  if (Object.keys(settings.agents ?? {}).length === 0) {
    report.add(
      READING.missing,
      ["card"],
      "card is missing.",
      "Name the agent's card file, or list several agents under agents.",
    );
    return [];
  }
  for (const [key, value] of Object.entries({ upstream, calls, open: open[0] }))
    if (value) report.add(UNKNOWN_AGENT, [key], NO_DEFAULT_AGENT, `Set ${key} on each agent that it is for.`);
  for (const [name] of profiles)
    report.add(
      UNKNOWN_AGENT,
      ["profiles", name, "card"],
      NO_DEFAULT_AGENT,
      "Put the overlay under the profiles of each agent that it is for.",
    );
  return [];
}

function readNamedAgents(settings: Settings, report: Report): Sections["agents"] {
  const written = agentsIn({ url: settings.url, agents: (settings.agents ?? {}) as Json });
  return written.flatMap(({ name, url }) => {
    const at = ["agents", name];
    if (name === DEFAULT_AGENT) {
      report.add(
        READING.wrongType,
        at,
        `${quote(name)} is the name of the agent of a top-level card.`,
        "Choose another name.",
      );
      return [];
    }
    const meant =
      valueAt(settings.agents as Json, [name, "card"]) === undefined &&
      didYouMean(
        name,
        written.map((each) => each.name).filter((each) => each !== name),
      );
    if (meant) {
      report.add(READING.missing, at, `The agent ${quote(name)} has no card.`, meant);
      return [];
    }
    const isNamed = parseWith(agentNameSchema, name, at, report);
    const agent = parseWith(agentSchema, settings.agents?.[name] ?? {}, at, report);
    return isNamed && agent && url ? [{ ...agent, name, url }] : [];
  });
}
