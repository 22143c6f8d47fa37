import type { Fetch } from "../client/http.ts";
import type { StoreApi } from "../store/card-store.ts";
import type { Env } from "../store/env.ts";
import type { Surroundings } from "./surroundings.ts";

/** What one request may use outside the isolate. Nothing else in the Worker touches `env` or the execution context. */
export class Visit implements Surroundings {
  bytesHeld = 0;

  constructor(
    private readonly env: Env,
    private readonly context: Pick<ExecutionContext, "waitUntil">,
  ) {}

  /** Returns a new stub each time, because a stub that has failed stays broken. */
  store(): StoreApi {
    return this.env.CARDSEAL_STORE.getByName("cardseal") as unknown as StoreApi;
  }

  fallback(): KVNamespace {
    return this.env.CARDSEAL_FALLBACK;
  }

  secret(name: string): unknown {
    return this.env[name];
  }

  fetcher(service: string | undefined): Fetch {
    if (service === undefined) return fetch;
    return async (input, init) => {
      const binding = this.env[service] as Fetcher | undefined;
      if (!binding) throw new Error(`the Worker has no service binding ${service}`);
      return binding.fetch(input, init);
    };
  }

  wait(milliseconds: number): Promise<void> {
    return scheduler.wait(milliseconds);
  }

  inBackground(work: Promise<unknown>): void {
    this.context.waitUntil(work);
  }
}
