import { basename, dirname } from "node:path";
import { stringify as stringifyToml } from "smol-toml";
import type { Finding } from "../../base/findings.ts";
import { Report } from "../../base/findings.ts";
import type { Json } from "../../base/json.ts";
import { asText, isObject, quote, valueAt } from "../../base/json.ts";
import { entriesAt } from "../../card/overlay.ts";
import type { Config } from "../../config/config.ts";
import { servicesOf } from "../../config/config.ts";
import { environmentsIn } from "../../config/environments.ts";
import { MISSING_ROUTE, UNDEPLOYED_ENVIRONMENT } from "../../config/rules/table.ts";
import { neededRoutes, patternsOf } from "../routes.ts";
import { environmentSection } from "../wrangler-settings.ts";
import type { Source } from "./source.ts";
import { findWranglerFile, parseWrangler } from "./wrangler-file.ts";
import { jsonText } from "./write.ts";

/** What wrangler's config says of one Worker, with what it inherits from the top level. */
interface Section {
  name: string | undefined;
  /** The `--config` and `--env` of its build command. */
  builds: { config: string | undefined; env: string | undefined };
  /** Its route patterns, without `http://` or `https://`. */
  patterns: string[];
  inheritsRoutes: boolean;
  services: string[];
}

function sectionsIn(file: string): Section[] {
  const top = parseWrangler(file);
  if (!top) return [];
  const sectionOf = (name: string | undefined, own: Json): Section => {
    const command = asText(valueAt(own, ["build", "command"]) ?? valueAt(top, ["build", "command"]));
    const flag = (word: string): string | undefined =>
      new RegExp(`--${word}[ =]+["']?([^\\s"']+)`).exec(command)?.[1];
    const routesIn = (owner: Json): Json | undefined =>
      valueAt(owner, ["routes"]) ?? valueAt(owner, ["route"]);
    const patterns = [routesIn(own) ?? routesIn(top) ?? []]
      .flat()
      .map((route) =>
        isObject(route) ? `${asText(route.pattern)}${route.custom_domain ? "/*" : ""}` : asText(route),
      )
      .map((pattern) => pattern.replace(/^https?:\/\//, ""));
    const services = entriesAt(own, ["services"]).map((entry) => asText(valueAt(entry, ["binding"])));
    const inheritsRoutes = routesIn(own) === undefined && patterns.length > 0;
    return { name, builds: { config: flag("config"), env: flag("env") }, patterns, inheritsRoutes, services };
  };
  const environments = Object.entries(isObject(top.env) ? top.env : {});
  return [sectionOf(undefined, top), ...environments.map(([name, own]) => sectionOf(name, own))];
}

/** Cloudflare's patterns have a wildcard only at their start and their end. */
function matches(pattern: string, { host, pathname }: URL): boolean {
  const slash = `${pattern}/`.indexOf("/");
  const hostPart = pattern.slice(0, slash);
  const path = pattern.slice(slash) || "/";
  return (
    (hostPart.startsWith("*") ? host.endsWith(hostPart.slice(1)) : host === hostPart) &&
    (path.endsWith("*") ? pathname.startsWith(path.slice(0, -1)) : pathname === path)
  );
}

/**
 * Checks that the wrangler config beside `source` builds this environment, and that its routes cover every address
 * that the Worker must answer.
 */
export function checkRoutes(config: Config, source: Source, env: string | undefined): Finding[] {
  const file = findWranglerFile(dirname(source.name));
  const sections = file && !config.lint.ignore.includes(MISSING_ROUTE.id) ? sectionsIn(file) : [];
  if (!file || sections.length === 0) return [];
  const { id: rule, level } = MISSING_ROUTE;
  const configName = basename(source.name);
  const ofThisFile = sections.filter(({ builds }) =>
    builds.config === undefined ? configName.startsWith("cardseal.") : basename(builds.config) === configName,
  );
  const ours = ofThisFile.filter(({ builds }) => builds.env === env);
  const needed = neededRoutes(config);

  if (
    env !== undefined &&
    (ours.length === 0 || ours.some(({ name, inheritsRoutes }) => name && inheritsRoutes))
  ) {
    const message = `${file} has no environment with routes of its own that builds with --env ${env}.`;
    const section = environmentSection(env, patternsOf(needed), configName);
    const text = file.endsWith(".toml") ? stringifyToml(section) : jsonText(section);
    const paste = text.trim().split("\n");
    return [{ rule, level, path: ["environments", env], message, fix: `Put this in ${file}:`, paste }];
  }
  const environments = isObject(source.value) ? environmentsIn(source.value) : [];
  const mixedUp = ours.find(({ name }) => name !== undefined && name !== env && environments.includes(name));
  if (mixedUp?.name) {
    const message = `In ${file}, the environment ${quote(mixedUp.name)} does not build with its own --env, so it would deploy another's cards.`;
    const fix = `\`cardseal check --env ${mixedUp.name}\` prints what it needs.`;
    return [{ rule, level, path: ["environments", mixedUp.name], message, fix }];
  }

  for (const [path, service] of servicesOf(config)) {
    const lacking = ours.find(({ services }) => !services.includes(service));
    const fix = `Add { binding = "${service}", service = "THAT_WORKERS_NAME" } to its services.`;
    const where = lacking?.name === undefined ? file : `env.${lacking.name} in ${file}`;
    if (lacking) return [{ rule, level, path, message: `${where} has no service binding ${service}.`, fix }];
  }

  // With no routes at all, the Worker is a preview on workers.dev, or gets its routes elsewhere.
  const patterns = ours.flatMap((section) => section.patterns);
  const missing =
    patterns.length > 0 ? needed.filter(({ url }) => !patterns.some((each) => matches(each, url))) : [];
  if (missing[0] === undefined) {
    const report = new Report();
    const absent = environments.filter(
      (name) =>
        !config.lint.ignore.includes(UNDEPLOYED_ENVIRONMENT.id) &&
        !sections.some(({ builds }) => builds.env === name),
    );
    for (const name of absent)
      report.add(
        UNDEPLOYED_ENVIRONMENT,
        ["environments", name],
        `${file} has no section for ${quote(name)}, so \`wrangler deploy --env ${name}\` would deploy the top-level cards and routes.`,
      );
    return report.findings;
  }
  const more = missing.length > 1 ? ` and ${missing.length - 1} more addresses` : "";
  const message = `No route leads ${missing[0].url.href}${more} to the Worker.`;
  const where = ours[0]?.name === undefined ? "" : ` of env.${ours[0].name}`;
  const fix = `Add these to the routes${where} in ${file}. If a host serves nothing else, "HOST/*" covers all of it.`;
  return [
    {
      rule,
      level,
      path: ["url"],
      message,
      fix,
      paste: patternsOf(missing)
        .filter((each) => !patterns.includes(each))
        .map((each) => `  ${JSON.stringify(each)},`),
    },
  ];
}
