import type { Config } from "../config/config.ts";
import { CardStore } from "../store/card-store.ts";
import type { Env } from "../store/env.ts";
import { Dispatcher } from "./dispatch.ts";
import { Visit } from "./visit.ts";

export type { Config, Env };

export interface Cardseal {
  /** The Worker's default export. */
  worker: { fetch(request: Request, env: Env, context: ExecutionContext): Response | Promise<Response> };
  /**
   * For use inside a Worker of your own. It gives a `Response` for what is cardseal's, and otherwise the `Request` to carry on
   * with. That has its whole body and, if the agent's calls are authenticated, the caller's token.
   */
  handle(request: Request, env: Env, context: ExecutionContext): Promise<Response | Request>;
  /** The Durable Object class that wrangler.toml binds. Export it under this name. */
  CardStore: new (
    state: DurableObjectState,
    env: Env,
  ) => object;
}

/** Makes the Worker and its Durable Object from the config that `cardseal build` writes. */
export function createWorker(config: Config): Cardseal {
  const dispatcher = new Dispatcher(config);
  return {
    worker: {
      fetch: (request, env, context) =>
        dispatcher.dispatch(request, new Visit(env, context), false) as Response | Promise<Response>,
    },
    async handle(request, env, context) {
      const result = await dispatcher.dispatch(request, new Visit(env, context), true);
      if (result instanceof Response) return result;
      const { headers, body, signal = request.signal, isPreflight } = result;
      // A request made from another inherits its body, unless it is given one.
      return new Request(isPreflight ? request.url : request, {
        method: request.method,
        headers,
        body,
        signal,
      });
    },
    CardStore: class extends CardStore {
      constructor(state: DurableObjectState, env: Env) {
        super(state, env, config);
      }
    },
  };
}
