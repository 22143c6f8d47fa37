import { utf8 } from "../../base/bytes.ts";
import type { Check } from "../../base/findings.ts";
import { quote } from "../../base/json.ts";
import { formatBytes, LIMITS } from "../../base/limits.ts";
import { MINUTE, spoken } from "../../base/time.ts";
import { plainPath, startsLike } from "../../card/paths.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import type { Draft, Upstream } from "../config.ts";
import { eachAgent } from "../config.ts";
import { Sitemap, stepsOf } from "../sitemap.ts";
import { PATH_CLASH } from "./path-clash.ts";

const serverOf = ({ service, origin }: Upstream): string => service ?? origin;

/** Rules about the Worker's own settings. */
export const SETTING_RULES: readonly Check<Draft>[] = [
  {
    id: "signature-lifetime",
    level: "error",
    structural: true,
    about: "Signatures could expire while a cache still holds the card.",
    fix: "Make keys.signatureLifetime at least twice cache.maxAge, plus 2m.",
    check({ keys, cache }, flag) {
      const least = 2 * cache.maxAge + 2 * MINUTE;
      if (keys.signatureLifetime < least)
        flag(["keys", "signatureLifetime"], `keys.signatureLifetime must be at least ${spoken(least)}.`);
    },
  },
  PATH_CLASH,
  {
    id: "site-size",
    level: "error",
    structural: true,
    about: "All agents' cards and profiles together are past their limit.",
    fix: "Shorten the cards, or split the agents between two sites.",
    check({ agents }, flag) {
      const size = utf8(JSON.stringify(agents.map(({ card, overlays }) => [card, overlays]))).length;
      if (size > LIMITS.siteBytes)
        flag(
          ["agents"],
          `The cards and profiles are larger than the limit of ${formatBytes(LIMITS.siteBytes)}.`,
        );
    },
  },
  {
    id: "upstream-loop",
    level: "error",
    structural: true,
    about: "`upstream` is the Worker's own address.",
    fix: "Name the agent's own origin, or use upstream: route.",
    check: eachAgent(({ url, upstream }, flag) => {
      if (upstream?.via === "fetch" && new URL(upstream.origin).host === new URL(url).host)
        flag(["upstream"], "The Worker would forward to itself.");
    }),
  },
  {
    id: "upstream-overlap",
    level: "error",
    about:
      "One agent's `upstream` also leads to an agent whose calls are authenticated, so a caller could go round that agent's admission.",
    fix: "Give the two agents separate origins, or paths of which neither lies under the other.",
    check: eachAgent((agent, flag, config) => {
      if (!agent.gated || !agent.upstream) return;
      const target = stepsOf(agent.upstream.path);
      const sitemap = new Sitemap(config);
      for (const other of config.agents) {
        if (other === agent || !other.upstream || serverOf(other.upstream) !== serverOf(agent.upstream))
          continue;
        // Where paths are unchanged, the top-level agent forwards those outside its URL too.
        const isWhole = other.name === DEFAULT_AGENT && other.upstream.path === other.routes.base;
        const [base, inner] = isWhole ? ["", []] : [other.routes.base, stepsOf(other.upstream.path)];
        const address = plainPath([base, ...target.slice(inner.length)].join("/"));
        const leadsThere =
          startsLike(target, inner) &&
          (sitemap.agentAt(new URL(other.url).hostname, address) ?? other) === other;
        if (leadsThere)
          flag(["upstream"], `A caller of the agent ${quote(other.name)} can reach this at ${address}.`);
      }
    }),
  },
  {
    id: "private-keys-path",
    level: "error",
    about:
      "An agent is private, and `paths.jwks` is outside /.well-known/. A verifier trusts keys there only if a public card names them.",
    fix: "Choose a path such as /.well-known/agent-jwks.json.",
    check({ agents, paths }, flag) {
      if (agents.some((agent) => agent.private) && !paths.jwks.startsWith("/.well-known/"))
        flag(["paths", "jwks"], "No verifier would accept a private agent's card with its keys here.");
    },
  },
  {
    id: "url-with-path",
    level: "note",
    about: "`url` has a path, but clients look for a card at the root of a host (spec 8.2).",
    fix: "Give the agent a host of its own, or hand out the URL with a slash at its end.",
    check: eachAgent(({ name, routes: { base } }, flag) => {
      if (name === DEFAULT_AGENT && base)
        flag(["url"], `The card will be under ${base}/, where only clients that are told so will find it.`);
    }),
  },
];
