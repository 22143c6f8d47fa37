import type { Check } from "../../base/findings.ts";
import { Report } from "../../base/findings.ts";
import type { JsonObject, Path } from "../../base/json.ts";
import { eachString, isObject, quote, sameJson } from "../../base/json.ts";
import { moveUrls } from "../../card/move-urls.ts";
import { parseUrl } from "../../card/urls.ts";
import { placeOf } from "../../tenants/site.ts";
import { filled, SAMPLE, SAMPLE_VALUES } from "../../tenants/template.ts";
import type { Draft } from "../config.ts";
import { overlaysOf } from "../config.ts";
import { agentsIn, environmentsIn, inEnvironment, siteUrlIn } from "../environments.ts";

interface Subject {
  config: Draft;
  /** The config as it is written, and the environment that `config` was made for. */
  written: JsonObject;
  env: string | undefined;
}

/** Every environment but this one. The config without a patch is one too. */
function othersOf({ written, env }: Subject): { called: string; source: JsonObject }[] {
  return [undefined, ...environmentsIn(written)]
    .filter((name) => name !== env)
    .map((name) => ({
      called: name === undefined ? "the top-level environment" : `the environment ${quote(name)}`,
      source: inEnvironment(written, name),
    }));
}

/** The addresses in a card or an overlay. An extension's URI and a scope only name something. */
function eachAddress(overlay: JsonObject, visit: (url: URL, path: Path) => void): void {
  eachString(overlay, (text, path) => {
    const url = (/url$/i.test(String(path.at(-1))) || path.includes("params")) && parseUrl(text);
    if (url) visit(url, path);
  });
}

/** Rules that keep one environment's callers away from another's agents. */
export const ENVIRONMENT_RULES: readonly Check<Subject>[] = [
  {
    id: "other-environment",
    level: "error",
    about:
      "An agent has the same URL in two environments, or its card points at a host of another environment.",
    fix: "Put the address under the agent's url, so that it moves along, or change it in this environment's patch.",
    check(subject, flag) {
      const { config, env } = subject;
      const ours = new Set([config, ...config.agents].map(({ url }) => new URL(url).host));
      const hosts = new Map<string, string>();
      for (const { called, source } of othersOf(subject)) {
        const urls = [siteUrlIn(source), ...agentsIn(source).map(({ url }) => url)].flatMap(
          (url) => url ?? [],
        );
        for (const url of urls) if (!hosts.has(new URL(url).host)) hosts.set(new URL(url).host, called);
        for (const { name, url } of env === undefined ? [] : config.agents) {
          const fix = `Give it a url of its own under environments.${env}.`;
          if (urls.includes(url))
            flag([...placeOf(name), "url"], `${url} is also an address in ${called}.`, fix);
        }
      }
      for (const host of ours) hosts.delete(host);
      for (const agent of hosts.size > 0 ? config.agents : []) {
        const all: [Path, JsonObject][] = [
          [[...placeOf(agent.name), "card"], agent.card],
          ...overlaysOf(agent, config),
        ];
        for (const [at, overlay] of all) {
          const sample = moveUrls(
            filled(overlay, SAMPLE_VALUES, [], new Report()),
            agent.movedFrom,
            agent.url,
          );
          eachAddress(sample, (url, path) => {
            // A tenant's own host belongs to the host that it is below.
            const host = url.host.replace(new RegExp(`^.*${SAMPLE}[^.]*\\.`), "");
            if (hosts.has(host))
              flag([...at, ...path], `This points at ${host}, a host of ${hosts.get(host)}.`);
          });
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
        const isRoute = (isObject(upstream) ? upstream.origin : upstream) === "route";
        if (upstream && !isRoute && sameJson(upstream, before.get(name)))
          flag([...placeOf(name), "upstream"], `The environment ${quote(env ?? "")} forwards here too.`);
      }
    },
  },
];
