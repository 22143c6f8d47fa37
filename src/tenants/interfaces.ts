import { type Check, Report } from "../base/findings.ts";
import { asText, isObject, type JsonObject, quote } from "../base/json.ts";
import { moveUrls } from "../card/move-urls.ts";
import { entriesAt } from "../card/overlay.ts";
import { ANY_SEGMENT, PathSet, plainPath } from "../card/paths.ts";
import { standardBinding } from "../card/read/older-interfaces.ts";
import type { Card } from "../card/types.ts";
import { basePath, isUnder, parseUrl } from "../card/urls.ts";
import type { Agent } from "./site.ts";
import { filled, SAMPLE, SAMPLE_VALUES } from "./template.ts";

export interface Endpoint {
  index: number;
  kind: "rest" | "rpc";
  url: URL;
  /** In `host` and `path`, `ANY_SEGMENT` stands for each label or segment that has a placeholder in it. */
  host: string;
  path: string;
}

/** The interfaces of a card or an overlay at which clients will ask for the extended card. */
export function endpointsOf(overlay: JsonObject, agent: Pick<Agent, "url" | "movedFrom">): Endpoint[] {
  const { supportedInterfaces = null } = overlay;
  const sample = filled({ supportedInterfaces }, SAMPLE_VALUES, [], new Report());
  const open = (text: string, separator: string): string =>
    text
      .split(separator)
      .map((step) => (step.includes(SAMPLE) ? ANY_SEGMENT : step))
      .join(separator);
  return entriesAt(moveUrls(sample, agent.movedFrom, agent.url), ["supportedInterfaces"]).flatMap(
    (entry, index): Endpoint[] => {
      const { url: text, protocolBinding, transport } = isObject(entry) ? entry : {};
      const binding = standardBinding(protocolBinding ?? transport);
      const url = parseUrl(asText(text));
      if (!url || (binding !== "JSONRPC" && binding !== "HTTP+JSON")) return [];
      return [
        {
          index,
          kind: binding === "JSONRPC" ? "rpc" : "rest",
          url,
          host: open(url.hostname, "."),
          path: open(url.pathname, "/"),
        },
      ];
    },
  );
}

export const UNANSWERED: Check<{ agent: Agent; overlay: JsonObject }> = {
  id: "unanswered-interface",
  level: "error",
  about:
    "A stored tenant's overlay has an interface under `url`, at a path where the Worker answers no call for the card.",
  fix: "Put the interface in a profile of the config, with {tenant.id} or {tenant.vars.NAME} in its path, and deploy that first.",
  check({ agent, overlay }, flag) {
    if (!overlay.supportedInterfaces) return;
    for (const { index, kind, url, path } of endpointsOf(overlay, agent)) {
      if (isUnder(url, new URL(agent.url)) && !new PathSet(agent.routes[kind]).has(plainPath(path)))
        flag(
          ["supportedInterfaces", index, "url"],
          `The Worker would not answer calls for the card at ${quote(path)}.`,
        );
    }
  },
};

/** The paths of a card's interfaces, without a slash at their ends. */
export function interfacePaths({ supportedInterfaces }: Card): string[] {
  return supportedInterfaces.flatMap(({ url }) => parseUrl(url) ?? []).map(basePath);
}

export function interfaceHosts({ supportedInterfaces }: Card): string[] {
  return supportedInterfaces.flatMap(({ url }) => parseUrl(url)?.hostname ?? []);
}
