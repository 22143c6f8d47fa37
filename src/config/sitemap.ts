import { ANY_SEGMENT, plainPath, startsLike } from "../card/paths.ts";
import { DEFAULT_AGENT } from "../tenants/site.ts";

/** An address, and all below it. Either part may have `ANY_SEGMENT` in it. */
export interface Mount {
  host: string;
  path: string;
}

interface Entry<A> {
  steps: string[];
  agent: A;
}

/** The segments of a path, however it is spelled. */
export function stepsOf(path: string): string[] {
  return plainPath(path).split("/").slice(1, -1);
}

/** Tells which agent a request is for. */
export class Sitemap<A extends { name: string; mounts: readonly Mount[] }> {
  /** By host, the longest path first. */
  readonly #hosts = new Map<string, Entry<A>[]>();
  readonly #patterns: string[];
  readonly #default: A | undefined;

  constructor(
    private readonly siteHost: string,
    agents: readonly A[],
  ) {
    for (const agent of agents)
      for (const { host, path } of agent.mounts)
        this.#hosts.set(host, [...(this.#hosts.get(host) ?? []), { steps: stepsOf(path), agent }]);
    for (const entries of this.#hosts.values()) entries.sort((a, b) => b.steps.length - a.steps.length);
    this.#patterns = [...this.#hosts.keys()].filter((host) => host.includes(ANY_SEGMENT));
    this.#default = agents.find(({ name }) => name === DEFAULT_AGENT);
  }

  /**
   * `plain` comes from `plainPath`. What no agent has on this host is looked for on the site's, since a preview host or a
   * proxy stands in for that. The top-level agent takes the rest.
   */
  agentAt(host: string, plain: string): A | undefined {
    const steps = plain.split("/").slice(1, -1);
    const on = (name: string): A | undefined =>
      this.#hosts.get(name)?.find((entry) => startsLike(steps, entry.steps))?.agent;
    let agent = on(host);
    for (const pattern of this.#patterns) if (!agent && isSameHost(host, pattern)) agent = on(pattern);
    return agent ?? on(this.siteHost) ?? this.#default;
  }
}

export function isSameHost(host: string, pattern: string): boolean {
  const [labels, wanted] = [host.split("."), pattern.split(".")];
  return labels.length === wanted.length && startsLike(labels, wanted);
}
