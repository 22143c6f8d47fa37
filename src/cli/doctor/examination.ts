import { LIMITS } from "../../base/limits.ts";
import type { AgentInterface } from "../../card/types.ts";
import { CardError, isInconclusive } from "../../client/errors.ts";
import { type Download, download, type Fetch } from "../../client/http.ts";
import type { VerifyOptions } from "../../client/verify.ts";
import { fetchWith } from "../headers.ts";

export interface CheckResult {
  id: string;
  status: "pass" | "warn" | "fail" | "skip" | "note";
  message: string;
}

/** The state of one run of `doctor`: which origins may see the credentials, and what has been found. */
export class Examination {
  readonly results: CheckResult[] = [];
  /** How many of the failures are checks that could not be made. */
  inconclusive = 0;
  /** The card's address, if it answers only with the credentials. */
  lockedCard: URL | undefined;
  /** Whether that card is the caller's own, as a private agent's is. */
  isPrivate = false;
  /** The interfaces of the caller's extended card, once that card has been verified. */
  ownInterfaces: AgentInterface[] = [];
  /** A fetch that adds the credentials, but only for the allowed origins. */
  readonly authenticated: Fetch;
  readonly #hasCredentials: boolean;

  constructor(
    readonly trust: VerifyOptions,
    credentials: Record<string, string>,
    private readonly origins: readonly string[],
  ) {
    this.authenticated = fetchWith(credentials, origins);
    this.#hasCredentials = Object.keys(credentials).length > 0;
  }

  note(id: string, status: CheckResult["status"], message: string): void {
    this.results.push({ id, status, message });
  }

  expect(id: string, holds: unknown, good: string, bad: string, otherwise: "warn" | "fail" = "fail"): void {
    this.note(id, holds ? "pass" : otherwise, holds ? good : bad);
  }

  /** If a call to `url` would go without the credentials, says why. */
  withheldFrom(url: URL): string | undefined {
    if (!this.#hasCredentials) return "pass a credential with --header";
    return this.origins.includes(url.origin)
      ? undefined
      : `credentials go to ${url.origin} only with --trust-origin`;
  }

  get(url: URL, init: RequestInit, fetch?: Fetch): Promise<Download> {
    return download(url, {
      limit: LIMITS.configFileBytes,
      init,
      fetch: url === this.lockedCard ? this.authenticated : fetch,
    });
  }

  /** Runs `checks`, and records an exception as a failure of the check `id`. */
  async attempt(id: string, checks: () => Promise<unknown>): Promise<void> {
    try {
      await checks();
    } catch (error) {
      if (error instanceof CardError && isInconclusive(error)) this.inconclusive++;
      this.note(id, "fail", error instanceof Error ? error.message : String(error));
    }
  }
}

/** The answer's JSON object, or an empty one. */
export function jsonOf({ bytes }: Download): { [key: string]: unknown; error?: { code?: unknown } } {
  try {
    return { ...JSON.parse(new TextDecoder().decode(bytes)) };
  } catch {
    return {};
  }
}
