import type { Check, Flag } from "../../base/findings.ts";
import { quote } from "../../base/json.ts";
import { isOpen } from "../../card/open-paths.ts";
import { basePath } from "../../card/urls.ts";
import { endpointsOf } from "../../tenants/interfaces.ts";
import { DEFAULT_AGENT } from "../../tenants/site.ts";
import type { Draft, ServedAgent } from "../config.ts";
import { eachAgent, overlaysOf } from "../config.ts";
import type { ReadAgent } from "../resolve.ts";

interface Subject {
  config: Draft;
  /** The agents as the config states them, in the same order. */
  agents: readonly ReadAgent[];
}

function eachStated(
  check: (agent: ServedAgent, stated: ReadAgent, flag: Flag, config: Draft) => void,
): Check<Subject>["check"] {
  return ({ config, agents }, flag) =>
    eachAgent((agent, within) =>
      check(agent, agents[config.agents.indexOf(agent)] as ReadAgent, within, config),
    )(config, flag);
}

/** Rules about the gate in front of an agent. */
export const CALL_RULES: readonly Check<Subject>[] = [
  {
    id: "unusable-gate",
    level: "error",
    structural: true,
    about:
      "`calls: authenticate` has no `auth` to check with or nowhere to forward, `open` is set without `calls: authenticate`, or a private agent has `calls: pass`.",
    fix: "Set calls: authenticate.",
    check: eachStated((agent, { calls }, flag) => {
      if (calls === "authenticate" && agent.requirements.length === 0)
        flag(
          ["calls"],
          "No auth entry meets the card's requirements, so nobody could be admitted.",
          "Declare a scheme in the card's securitySchemes and securityRequirements, and add an entry of that name under auth.",
        );
      if (calls === "authenticate" && !agent.upstream)
        flag(
          ["calls"],
          "There is no upstream, so no call passes the Worker.",
          "Set upstream to route, an origin or a service. Inside a Worker of your own, set it to self.",
        );
      if (calls === "pass" && agent.private)
        flag(
          ["calls"],
          "A private agent's calls always need a credential.",
          "Remove this line. List any public paths under open.",
        );
      if (agent.open.length > 0 && !agent.gated)
        flag(["open"], "Every path is open already, because calls are not authenticated.");
    }),
  },
  {
    id: "open-interface",
    level: "error",
    about: "`open` covers one of the agent's interfaces, so its messages would need no credential.",
    fix: "Make the entry narrower. To admit anonymous callers, add an empty entry to the card's securityRequirements.",
    check: eachStated((agent, _, flag, config) => {
      const { base } = agent.routes;
      const overlays =
        agent.open.length > 0 ? [agent.card, ...overlaysOf(agent, config).map(([, overlay]) => overlay)] : [];
      const calls = overlays
        .flatMap((overlay) => endpointsOf(overlay, agent))
        .filter(({ url }) => `${url.pathname}/`.startsWith(`${base}/`))
        .flatMap(({ url, kind }) =>
          (kind === "rpc" ? ["", "/"] : ["/message:send", "/tasks/1", "/v1/tasks/1"]).map(
            (end) => basePath(url).slice(base.length) + end,
          ),
        );
      for (const [i, pattern] of agent.open.entries()) {
        const call = calls.find((path) => isOpen([pattern], path));
        if (call !== undefined) flag(["open", i], `${pattern} leaves ${base + call || "/"} open.`);
      }
    }),
  },
  {
    id: "ungated-agent",
    level: "warning",
    about:
      "The top-level agent's calls are authenticated, and another agent has an `upstream` but no `calls`. That setting is not inherited.",
    fix: "Give this agent calls: authenticate or calls: pass.",
    check: eachStated((agent, { calls }, flag, { agents: [first] }) => {
      if (first?.name === DEFAULT_AGENT && first.gated && agent.upstream && !agent.gated && !calls)
        flag(["upstream"], `Calls to ${quote(agent.name)} are forwarded without a credential.`);
    }),
  },
  {
    id: "unannounced-gate",
    level: "warning",
    about: "Calls need a credential, but the card has no `securityRequirements`, so clients will send none.",
    fix: "Add securityRequirements to the card.",
    check: eachStated(({ card }, { calls }, flag) => {
      if (calls === "authenticate" && !card.securityRequirements)
        flag(["calls"], "The card does not say that calls need a credential.");
    }),
  },
];
