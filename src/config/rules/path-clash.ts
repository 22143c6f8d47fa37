import type { Check, Flag } from "../../base/findings.ts";
import type { JsonObject, Path } from "../../base/json.ts";
import { distinct, quote } from "../../base/json.ts";
import { CARD_CALLS } from "../../card/calls.ts";
import { ANY_SEGMENT } from "../../card/paths.ts";
import { basePath, CATALOG, WELL_KNOWN } from "../../card/urls.ts";
import type { Endpoint } from "../../tenants/interfaces.ts";
import { endpointsOf } from "../../tenants/interfaces.ts";
import type { Agent } from "../../tenants/site.ts";
import { DEFAULT_AGENT, placeOf } from "../../tenants/site.ts";
import type { Draft, Mount } from "../config.ts";
import { overlaysOf } from "../config.ts";
import { stepsOf } from "../sitemap.ts";

/** An address that one agent or the site answers, with its place in the config. */
interface Route extends Mount {
  steps: string[];
  at: Path;
}

const routeAt = (host: string, path: string, at: Path): Route => ({ host, path, steps: stepsOf(path), at });

/** Whether all of `inner` lies within `outer`, for some values of their placeholders. */
function isWithin(inner: Route, outer: Route): boolean {
  return (
    outer.steps.length <= inner.steps.length &&
    outer.steps.every(
      (step, i) => [step, ANY_SEGMENT].includes(inner.steps[i] ?? "") || step === ANY_SEGMENT,
    ) &&
    inner.host === outer.host
  );
}

const overlap = (a: Route, b: Route): boolean => isWithin(a, b) || isWithin(b, a);

/** The interfaces of an agent's card and of all its overlays. */
function interfacesIn(agent: Agent, config: Draft): (Route & Pick<Endpoint, "kind">)[] {
  const all: [Path, JsonObject][] = [
    [[...placeOf(agent.name), "card"], agent.card],
    ...overlaysOf(agent, config),
  ];
  const found = all.flatMap(([at, overlay]) =>
    endpointsOf(overlay, agent).map(({ host, path, kind, index }) => ({
      ...routeAt(host, path, [...at, "supportedInterfaces", index, "url"]),
      kind,
    })),
  );
  return distinct(found.toReversed(), ({ host, path, kind }) => [host, path, kind]);
}

function checkPaths(config: Draft, flag: Flag): void {
  const { jwks, admin } = config.paths;
  const fixed = [
    ...Object.values(WELL_KNOWN).filter((path) => path !== WELL_KNOWN.jwks),
    ...Object.values(CATALOG),
    CARD_CALLS["1.0"].path,
  ];
  for (const { card, routes } of config.agents) {
    const { base } = routes;
    const endpoints = card.supportedInterfaces.flatMap(({ url }) => URL.parse(url)?.pathname ?? []);
    const taken = [...fixed.map((path) => base + path), ...endpoints];
    const hidden = [...taken, base + jwks].find((path) => `${path}/`.startsWith(`${base}${admin}/`));
    if (hidden) flag(["paths", "admin"], `The admin API would hide ${hidden}.`);
    if (taken.includes(base + jwks)) flag(["paths", "jwks"], `${jwks} is taken.`);
  }
}

function checkAgents(config: Draft, flag: Flag): void {
  const { jwks, admin } = config.paths;
  const homeOf = (url: string, at: Path): Route => routeAt(new URL(url).hostname, basePath(new URL(url)), at);
  const below = ({ host, path, at }: Route, paths: readonly string[]): Route[] =>
    paths.map((each) => routeAt(host, path.replace(/\/$/, "") + each, at));
  const ours = ["/.well-known", jwks, admin];
  const site = below(homeOf(config.url, []), ours);
  const agents = config.agents.map((agent) => {
    const home = homeOf(agent.url, [...placeOf(agent.name), "url"]);
    const interfaces = interfacesIn(agent, config);
    // An interface at the agent's own URL takes only the paths that A2A puts below it.
    const atHome = interfaces.filter((each) => isWithin(home, each));
    const others = interfaces.filter((each) => !atHome.includes(each));
    const tenants = agent.card.supportedInterfaces.flatMap(({ url, tenant }) =>
      tenant && url.replace(/\/$/, "") === agent.url ? `/${tenant}` : [],
    );
    const calls = [...tenants, ...(atHome.some(({ kind }) => kind === "rest") ? ["/tasks", "/v1"] : [])];
    return {
      name: agent.name,
      movesPaths: agent.upstream !== undefined && agent.upstream.path !== agent.routes.base && !config.local,
      home,
      others,
      taken: [...below(home, [...ours, CARD_CALLS["1.0"].path, ...calls]), ...others],
    };
  });
  const hosts = new Set([config, ...config.agents].map(({ url }) => new URL(url).hostname));
  const shown = ({ host, path }: Route): string => host + path;

  for (const [i, { name, home, others, movesPaths }] of agents.entries()) {
    const isOurs = ({ host }: Route): boolean => hosts.has(host) || host.includes(ANY_SEGMENT);
    for (const route of movesPaths
      ? others.filter((each) => isOurs(each) && !isWithin(each, { ...home, host: each.host }))
      : [])
      flag(
        route.at,
        `${shown(route)} is not under the agent's path, so upstream.path gives it no place at the origin.`,
        `Put it under ${home.path}/.`,
      );
    const ofSite = site.find((route) => isWithin(home, route));
    if (ofSite)
      flag(home.at, `${shown(ofSite)} is a route of the site itself.`, "Give the agent another name or url.");
    for (const [j, other] of agents.entries()) {
      if (i === j || ofSite) continue;
      const whose = `the agent ${quote(other.name)}`;
      if (isWithin(home, other.home) && isWithin(other.home, home)) {
        if (i > j)
          flag(
            home.at,
            `${quote(name)} and ${whose} are both at ${shown(home)}.`,
            "Give each agent a url of its own.",
          );
        continue;
      }
      // An agent may stand below another's URL, but not on a path that the other answers.
      const hidden = isWithin(other.home, home)
        ? undefined
        : other.taken.find((route) => overlap(route, home));
      if (hidden && (name !== DEFAULT_AGENT || isWithin(home, hidden)))
        flag(
          isWithin(hidden, other.home) ? home.at : hidden.at,
          `${quote(name)} at ${shown(home)} collides with ${shown(hidden)} of ${whose}.`,
          "Give one of the two another path, and keep each agent's interfaces under its own url.",
        );
      if (i > j) {
        for (const mine of others) {
          if (isOurs(mine) && other.others.some((theirs) => overlap(mine, theirs)))
            flag(
              mine.at,
              `${shown(mine)} is an interface of ${whose} too.`,
              "Keep each agent's interfaces under its own url.",
            );
        }
      }
    }
  }
}

export const PATH_CLASH: Check<Draft> = {
  id: "path-clash",
  level: "error",
  structural: true,
  about: "Two agents are at one URL, or an agent, an interface or a path under `paths` hides another route.",
  fix: "Choose a path that nothing else uses.",
  check(config, flag) {
    checkPaths(config, flag);
    checkAgents(config, flag);
  },
};
