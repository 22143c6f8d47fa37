import type { Config } from "../config/config.ts";
import { CardStore } from "../store/card-store.ts";
import type { Env } from "../store/env.ts";
import { createHandler, type Handler } from "./dispatch.ts";

export type { Config, Env };

export interface Cardseal {
  /** The Worker's default export. */
  worker: { fetch: Handler };
  /** The Durable Object class that wrangler.toml binds. Export it under this name. */
  CardStore: new (
    state: DurableObjectState,
    env: Env,
  ) => object;
}

/** Makes the Worker and its Durable Object from the config that `cardseal build` writes. */
export function createWorker(config: Config): Cardseal {
  return {
    worker: { fetch: createHandler(config) },
    CardStore: class extends CardStore {
      constructor(state: DurableObjectState, env: Env) {
        super(state, env, config);
      }
    },
  };
}
