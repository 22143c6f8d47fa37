import type { Check } from "../../base/findings.ts";
import { Report } from "../../base/findings.ts";
import type { JsonObject } from "../../base/json.ts";
import { asText, isObject, quote, sameJson } from "../../base/json.ts";
import { ANY_SEGMENT } from "../../card/paths.ts";
import { isUnder } from "../../card/urls.ts";
import { OTHER_ENVIRONMENT } from "../../tenants/foreign-hosts.ts";
import { endpointsOf } from "../../tenants/interfaces.ts";
import { placeOf } from "../../tenants/site.ts";
import type { Draft } from "../config.ts";
import { overlaysOf } from "../config.ts";
import { agentsIn, asWrittenIn, inEnvironment, urlsOutside } from "../environments.ts";

interface Subject {
  config: Draft;
  /** The config as it is written, and the environment that `config` was made for. */
  written: JsonObject;
  env: string | undefined;
}

/** Rules that keep one environment's callers away from another's agents. */
export const ENVIRONMENT_RULES: readonly Check<Subject>[] = [
  {
    ...OTHER_ENVIRONMENT,
    check({ config, written, env }, flag) {
      const outside = new Map(urlsOutside(written, env).map(({ url, called }) => [url, called]));
      if (outside.size === 0) return;
      const hosts = new Set([config, ...config.agents].map(({ url }) => new URL(url).hostname));
      for (const agent of config.agents) {
        const at = placeOf(agent.name);
        if (env !== undefined && outside.has(agent.url))
          flag(
            [...at, "url"],
            `${agent.url} is also an address in ${outside.get(agent.url)}.`,
            `Give it a url of its own under environments.${env}.`,
          );
        for (const [place, overlay] of [
          [[...at, "card"], agent.card] as const,
          ...overlaysOf(agent, config),
        ]) {
          const { findings } = new Report().run([OTHER_ENVIRONMENT], { site: config, agent, overlay }, place);
          for (const { path, message } of findings) flag(path, message);
          for (const { url, host, index } of env === undefined || findings.length > 0
            ? []
            : endpointsOf(overlay, agent)) {
            const path = [...place, "supportedInterfaces", index, "url"];
            const hasMoved = isUnder(url, new URL(agent.url)) || asWrittenIn(written, env, path) !== path;
            if (!hasMoved && (hosts.has(host) || host.includes(ANY_SEGMENT)))
              flag(path, "This interface has the same address in the top-level environment.");
          }
        }
      }
    },
  },
  {
    id: "shared-upstream",
    level: "warning",
    about:
      "An environment inherits an agent's `upstream`, so its callers reach the same agent as the top-level environment's.",
    fix: "Name its own upstream in this environment's patch, or set that to null.",
    check({ written, env }, flag) {
      const before = new Map(agentsIn(written).map(({ name, settings }) => [name, settings.upstream]));
      for (const {
        name,
        settings: { upstream },
      } of env === undefined ? [] : agentsIn(inEnvironment(written, env))) {
        const isOrigin = asText(isObject(upstream) ? upstream.origin : upstream).includes("/");
        if (isOrigin && sameJson(upstream, before.get(name)))
          flag([...placeOf(name), "upstream"], `The environment ${quote(env ?? "")} forwards here too.`);
      }
    },
  },
];
