import type { Check } from "../../base/findings.ts";
import type { Path } from "../../base/json.ts";
import { isPrivateHost, isWorkersDev } from "../../card/urls.ts";
import { placeOf } from "../../tenants/site.ts";
import { type Draft, fetchedBy } from "../config.ts";

/** The domain that a host is probably registered under. On workers.dev, that is the account's subdomain. */
function zoneOf({ hostname }: URL): string {
  const hasLongSuffix = /\.(workers\.dev|(co|com|org|net|ac|gov|ne|or)\.[a-z]{2})$/.test(hostname);
  return hostname
    .split(".")
    .slice(hasLongSuffix ? -3 : -2)
    .join(".");
}

function fetched(config: Draft): { path: Path; url: URL }[] {
  return fetchedBy(config.agents, config).flatMap(({ path, url }) =>
    url && !isPrivateHost(url) ? [{ path, url }] : [],
  );
}

/** Rules about what Cloudflare lets a Worker fetch. Local workerd has no such limits. */
export const PLATFORM_RULES: readonly Check<Draft>[] = [
  {
    id: "unfetchable",
    level: "error",
    about:
      "A Worker cannot fetch an IP address or a workers.dev host of its own account, and workers.dev has no origin for `upstream: route`.",
    fix: "Give that server a hostname, such as a DNS record in your zone, and use the hostname.",
    check(config, flag) {
      const own = new URL(config.url);
      for (const { name, url, upstream } of config.agents)
        if (upstream?.via === "route" && isWorkersDev(new URL(url)))
          flag(
            [...placeOf(name), "upstream"],
            "On workers.dev there is no origin behind the Worker.",
            "Name the agent's origin, such as https://origin.example.com.",
          );
      for (const { path, url } of fetched(config)) {
        if (/^[\d.]+$|^\[/.test(url.hostname))
          flag(path, `A Worker cannot fetch the IP address ${url.hostname}.`);
        else if (isWorkersDev(url) && zoneOf(url) === zoneOf(own))
          flag(
            path,
            `Cloudflare refuses a fetch from one Worker to another on ${zoneOf(url)} (error 1042).`,
            "Reach that Worker through a service binding, or put it on a custom domain.",
          );
      }
    },
  },
  {
    id: "same-zone",
    level: "note",
    about:
      "The upstream or a provider is in the Worker's own zone, so requests to it skip any Worker that runs on a route.",
    fix: "If that server is a Worker, reach it through a service binding, or put it on a custom domain. Otherwise there is nothing to do.",
    check(config, flag) {
      for (const { path, url } of fetched(config)) {
        if (!isWorkersDev(url) && zoneOf(url) === zoneOf(new URL(config.url)))
          flag(
            path,
            `If ${url.hostname} is itself a Worker, cardseal can fetch it only on a custom domain, and not on a route.`,
          );
      }
    },
  },
];
