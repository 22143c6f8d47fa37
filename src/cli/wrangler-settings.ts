import { ADMIN_TOKEN, MASTER_KEY } from "../keys/secrets.ts";

/** What every cardseal Worker needs of wrangler, for `dev` and `init` alike. */
export const WRANGLER = {
  compatibilityDate: "2026-04-26",
  /** The Worker calls its Durable Object by RPC, which earlier dates lack. */
  oldestDate: "2024-04-03",
  store: "CARDSEAL_STORE",
  storeClass: "CardStore",
  fallback: "CARDSEAL_FALLBACK",
} as const;

/** What `cardseal build` writes, as a Worker's entry imports it. */
export const CONFIG_MODULE = "./.cardseal/config.js";

export const BUILD_COMMAND = "npx --no-install cardseal build";

export function workerEntry(library: string, config: string): string {
  return `import { createWorker } from ${JSON.stringify(library)};
import config from ${JSON.stringify(config)};

const { worker, ${WRANGLER.storeClass} } = createWorker(config);

export { ${WRANGLER.storeClass} };
export default worker;
`;
}

/** Wrangler's environments inherit no bindings, so each repeats them. */
export function environmentSection(env: string, routes: string[], configName: string): object {
  const flags = `${configName.startsWith("cardseal.") ? "" : ` --config ${configName}`} --env ${env}`;
  const section = {
    ...(routes.length === 0 && { workers_dev: true }),
    routes,
    build: { command: BUILD_COMMAND + flags },
    secrets: { required: [ADMIN_TOKEN, MASTER_KEY] },
    durable_objects: { bindings: [{ name: WRANGLER.store, class_name: WRANGLER.storeClass }] },
    kv_namespaces: [{ binding: WRANGLER.fallback }],
  };
  return { env: { [env]: section } };
}
