import type { Check } from "../base/findings.ts";
import { Report } from "../base/findings.ts";
import type { JsonObject } from "../base/json.ts";
import { eachString, isEmpty, own } from "../base/json.ts";
import { moveUrls } from "../card/move-urls.ts";
import { parseUrl } from "../card/urls.ts";
import type { Agent, Site } from "./site.ts";
import { filled, SAMPLE, SAMPLE_VALUES } from "./template.ts";

export const OTHER_ENVIRONMENT: Check<{ site: Site; agent: Agent; overlay: JsonObject }> = {
  id: "other-environment",
  level: "error",
  about:
    "An agent or an interface has the same URL in two environments, or a card points at a host of another environment.",
  fix: "Put the address under the agent's url, so that it moves along, or change it in this environment's patch.",
  check({ site: { foreignHosts }, agent, overlay }, flag) {
    if (isEmpty(foreignHosts)) return;
    const sample = moveUrls(filled(overlay, SAMPLE_VALUES, [], new Report()), agent.movedFrom, agent.url);
    eachString(sample, (text, path) => {
      // An extension's URI and a scope are only names, so they are not checked.
      const url = (/url$/i.test(String(path.at(-1))) || path.includes("params")) && parseUrl(text);
      // A tenant's own host counts as the host that it is below.
      const host = url ? url.host.replace(new RegExp(`^.*${SAMPLE}[^.]*\\.`), "") : "";
      if (own(foreignHosts, host)) flag(path, `This points at ${host}, a host of ${foreignHosts[host]}.`);
    });
  },
};
