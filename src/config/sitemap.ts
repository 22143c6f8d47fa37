import { ANY_SEGMENT, fitsHost, plainPath, startsLike } from "../card/paths.ts";
import type { Draft, ServedAgent } from "./config.ts";

interface Entry {
  steps: string[];
  agent: ServedAgent;
}

/** The segments of a path, however it is spelled. */
export function stepsOf(path: string): string[] {
  return plainPath(path).split("/").slice(1, -1);
}

/** Tells which agent a request is for. A host is a name without a port. */
export class Sitemap {
  readonly siteHost: string;
  /** The hosts of the agents' own URLs, other than the site's host. */
  readonly agentHosts: ReadonlySet<string>;
  /** The entries of each host, with the longest path first. */
  readonly #hosts = new Map<string, Entry[]>();
  readonly #patterns: string[];

  constructor({ url, agents }: Pick<Draft, "url" | "agents">) {
    this.siteHost = new URL(url).hostname;
    this.agentHosts = new Set(agents.map(homeOf).filter((host) => host !== this.siteHost));
    for (const agent of agents)
      for (const { host, path } of agent.mounts)
        this.#hosts.set(host, (this.#hosts.get(host) ?? []).concat({ steps: stepsOf(path), agent }));
    for (const entries of this.#hosts.values()) entries.sort((a, b) => b.steps.length - a.steps.length);
    this.#patterns = [...this.#hosts.keys()].filter((host) => host.includes(ANY_SEGMENT));
  }

  /** The host that this one stands for. An interface's host stands for its agent's, and a preview's or a proxy's for the site's. */
  standsFor(host: string): string {
    if (this.agentHosts.size === 0 || host === this.siteHost) return this.siteHost;
    if (this.agentHosts.has(host)) return host;
    const [first] = this.#entriesOn(host);
    return first ? homeOf(first.agent) : this.siteHost;
  }

  /** `plain` must be a result of `plainPath`. */
  agentAt(host: string, plain: string): ServedAgent | undefined {
    const steps = plain.split("/").slice(1, -1);
    const among = (entries: readonly Entry[] = []): Entry | undefined =>
      entries.find((entry) => startsLike(steps, entry.steps));
    return (among(this.#entriesOn(host)) ?? among(this.#hosts.get(this.standsFor(host))))?.agent;
  }

  #entriesOn(host: string): Entry[] {
    return (
      this.#hosts.get(host) ??
      this.#patterns.flatMap((pattern) => (fitsHost(host, pattern) && this.#hosts.get(pattern)) || [])
    );
  }
}

function homeOf({ mounts }: ServedAgent): string {
  return mounts[0]?.host ?? "";
}
