import { isOpen } from "../../card/open-paths.ts";
import { ANY_SEGMENT, fitsHost, plainPath, restOf, startsLike } from "../../card/paths.ts";
import type { ServedAgent } from "../../config/config.ts";
import { stepsOf } from "../../config/sitemap.ts";
import { interfaceHosts, interfacePaths } from "../../tenants/interfaces.ts";
import type { Refusal } from "../../tenants/refusal.ts";
import { REFUSALS } from "../../tenants/refusal.ts";
import type { CallerTokens, Pass } from "../memory/caller-tokens.ts";
import type { Visit } from "../visit.ts";
import type { Target } from "./agent.ts";
import type { Door } from "./door.ts";
import { asRefusal, NO_CREDENTIAL } from "./door.ts";
import type { Passage } from "./forward.ts";

export function isPreflight({ method, headers }: Request): boolean {
  return method === "OPTIONS" && headers.has("origin") && headers.has("access-control-request-method");
}

/** Decides which requests reach an agent whose calls are authenticated, and as whom. */
export class CallGate {
  readonly #publicPaths: string[];
  readonly #publicHosts: string[];
  readonly #tenantHosts: string[];
  /** The interfaces that only some tenants' cards have, such as /t/{tenant.id}/a2a. The longest is first. */
  readonly #reserved: string[][];

  constructor(
    private readonly agent: ServedAgent,
    private readonly door: Door,
    private readonly tokens: CallerTokens,
  ) {
    const { base, rest, rpc } = agent.routes;
    this.#publicPaths = interfacePaths(agent.card);
    this.#publicHosts = [new URL(agent.url).hostname, ...interfaceHosts(agent.card)];
    this.#tenantHosts = agent.mounts.map(({ host }) => host).filter((host) => host.includes(ANY_SEGMENT));
    const shared = new Set([base, "", ...this.#publicPaths].map(plainPath));
    this.#reserved = [...rest, ...rpc]
      .filter((path) => !shared.has(plainPath(path)))
      .map(stepsOf)
      .sort((a, b) => b.length - a.length);
  }

  /** Returns the caller's token, no token for a request that needs no credential, or a refusal. It never rejects. */
  async admit(request: Request, target: Target, visit: Visit): Promise<{ token?: string } | Refusal> {
    const { open, routes, anonymous } = this.agent;
    const below = open.length > 0 ? restOf(target.path, routes.base) : undefined;
    if (below !== undefined && isOpen(open, below)) return {};

    const grant = await this.door.admit(request, target.search, visit);
    // A browser may send a certificate unasked, so an unknown one counts as none.
    const isStranger =
      "status" in grant && [NO_CREDENTIAL.reason, REFUSALS.unknownCertificate.reason].includes(grant.reason);
    if (isStranger && anonymous && this.#mayReach(target, { paths: [], hosts: [] })) return {};
    if ("status" in grant) return grant;
    const pass = await this.tokens.passFor(this.agent, grant).catch(asRefusal);
    return "status" in pass || this.#mayReach(target, pass) ? pass : REFUSALS.othersInterface;
  }

  /** An origin may choose a tenant's instance by the address alone, so such an address is open only to those whose card has it. */
  #mayReach({ host, path, plain }: Target, own: Pick<Pass, "paths" | "hosts">): boolean {
    if (
      this.#tenantHosts.some((pattern) => fitsHost(host, pattern)) &&
      !this.#publicHosts.includes(host) &&
      !own.hosts.includes(host)
    )
      return false;
    const steps = this.#reserved.length > 0 ? plain.split("/").slice(1, -1) : [];
    const reserved = this.#reserved.find((pattern) => startsLike(steps, pattern));
    const covers = (mine: string): boolean =>
      restOf(path, mine) !== undefined && stepsOf(mine).length >= (reserved?.length ?? 0);
    // In /rest/{tenant.id}, the placeholder also fits the operations of a public interface at /rest.
    const isOperation = (shared: string): boolean =>
      /^(\/v1)?\/(message:|tasks(\/|$))/.test(restOf(path, shared) ?? "");
    return (
      !reserved ||
      own.paths.some(covers) ||
      this.#publicPaths.some((shared) => covers(shared) || isOperation(shared))
    );
  }
}

/**
 * A preflight carries no credential, so little of it reaches the agent: no body, no upgrade, and no header that could
 * name another method.
 */
export function preflightOf(request: Request): Passage {
  const kept = [...request.headers].filter(([name]) =>
    /^(origin|access-control-request-.*|cardseal-forwarded)$/.test(name),
  );
  return { headers: new Headers(kept), body: null, isPreflight: true };
}
