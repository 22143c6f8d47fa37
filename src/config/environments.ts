import type { Json, JsonObject, Path } from "../base/json.ts";
import { asText, isObject, own, put, quote, valueAt } from "../base/json.ts";
import { withoutSlash } from "../card/urls.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";
import { parseAddress } from "./auth-schema.ts";

/**
 * The config of one environment. This is a JSON Merge Patch, except that a value which the config lacks is taken as it is
 * written, so that a null in a new overlay or in a card's params is kept.
 */
export function inEnvironment(config: JsonObject, env: string | undefined): JsonObject {
  const patch = (target: Json | undefined, change: Json): Json => {
    if (!isObject(target) || !isObject(change)) return change;
    const result = { ...target };
    for (const [key, value] of Object.entries(change)) {
      if (value === null) delete result[key];
      else put(result, key, patch(own(result, key), value));
    }
    return result;
  };
  const change = env === undefined ? undefined : valueAt(config, ["environments", env]);
  return isObject(change) ? (patch(config, change) as JsonObject) : config;
}

export function environmentsIn({ environments }: JsonObject): string[] {
  return isObject(environments) ? Object.keys(environments) : [];
}

/**
 * Translates a path in an environment's config to where it is written: in the environment's patch, or else in the
 * config itself.
 */
export function asWrittenIn(config: JsonObject, env: string | undefined, path: Path): Path {
  if (env === undefined || path[0] === "environments") return path;
  for (let length = 1; length <= path.length; length++) {
    const start = path.slice(0, length);
    const change = valueAt(config, ["environments", env, ...start]);
    if (change === undefined) break;
    if (!isObject(change) || !isObject(valueAt(config, start))) return ["environments", env, ...path];
  }
  return path;
}

/** What a config that is not checked yet says of one agent. `url` is undefined if it cannot be read. */
export interface WrittenAgent {
  name: string;
  url: string | undefined;
  settings: JsonObject;
}

export function siteUrlIn({ url }: JsonObject): string | undefined {
  const parsed = parseAddress(asText(url));
  return parsed && withoutSlash(parsed);
}

/** Lists a config's agents. A top-level `card` is one more agent, and comes first. */
export function agentsIn(config: JsonObject): WrittenAgent[] {
  const site = siteUrlIn(config);
  const named = Object.entries(isObject(config.agents) ? config.agents : {}).map(([name, entry]) => {
    const settings = isObject(entry) ? entry : {};
    return {
      name,
      settings,
      url: settings.url === undefined ? site && `${site}/${name}` : siteUrlIn(settings),
    };
  });
  return config.card === undefined ? named : [{ name: DEFAULT_AGENT, url: site, settings: config }, ...named];
}

/** The URLs of the site and its agents in every environment but `env`, each with the words that name its environment. */
export function urlsOutside(written: JsonObject, env: string | undefined): { url: string; called: string }[] {
  return [undefined, ...environmentsIn(written)]
    .filter((name) => name !== env)
    .flatMap((name) => {
      const config = inEnvironment(written, name);
      const called = name === undefined ? "the top-level environment" : `the environment ${quote(name)}`;
      return [siteUrlIn(config), ...agentsIn(config).map(({ url }) => url)].flatMap((url) =>
        url ? { url, called } : [],
      );
    });
}
