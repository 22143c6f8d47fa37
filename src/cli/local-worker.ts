import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Config } from "../config/config.ts";
import { Failure } from "./exit.ts";
import { writeConfigModule } from "./files/project.ts";
import { findWranglerFile } from "./files/wrangler-file.ts";
import { jsonText, replace } from "./files/write.ts";
import { sayError } from "./terminal.ts";
import { CONFIG_MODULE, WRANGLER, workerEntry } from "./wrangler-settings.ts";

export interface LocalWorker {
  dispose(): Promise<void>;
}

interface Launch {
  config: Config;
  /** The project's folder. */
  dir: string;
  port: number;
  state: string;
  secrets: Record<string, string>;
}

/** The port is signed into the card, so it must be known before the server starts. 0 picks a free one. */
export async function claimPort(port: number): Promise<number> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening").catch(() => {
    throw new Failure("bad", `Port ${port} is not free. Stop what is using it, or pass --port.`, "port");
  });
  const claimed = (server.address() as AddressInfo).port;
  await once(server.close(), "close");
  return claimed;
}

/**
 * Runs the real Worker on workerd. Its files are kept apart from those that `wrangler deploy` reads,
 * so a local key or address can never be deployed.
 */
export async function startLocalWorker({ config, dir, port, state, secrets }: Launch): Promise<LocalWorker> {
  const folder = resolve(state, "worker");
  writeConfigModule(join(folder, "config.js"), config);
  replace(
    join(folder, "worker.js"),
    workerEntry(fileURLToPath(import.meta.resolve("cardseal")), "./config.js"),
  );
  replace(
    join(folder, "wrangler.json"),
    jsonText({
      name: "cardseal-dev",
      main: "worker.js",
      compatibility_date: WRANGLER.compatibilityDate,
      durable_objects: { bindings: [{ name: WRANGLER.store, class_name: WRANGLER.storeClass }] },
      migrations: [{ tag: "v1", new_sqlite_classes: [WRANGLER.storeClass] }],
      kv_namespaces: [{ binding: WRANGLER.fallback, id: "local" }],
    }),
  );

  // With `upstream: self`, the user's own Worker runs, and imports the local config in place of the one that is deployed.
  const ownWorker = config.agents.some(({ upstream }) => upstream?.via === "self")
    ? findWranglerFile(dir)
    : undefined;

  // A local run has no reason to call Cloudflare.
  process.env.WRANGLER_SEND_METRICS ??= "false";
  process.env.CLOUDFLARE_CF_FETCH_ENABLED ??= "false";
  const wrangler = await import("wrangler").catch(() => {
    throw new Failure(
      "usage",
      "dev needs wrangler. Run `npm install --save-dev wrangler`; on Node 20, `wrangler@4.86.0`.",
    );
  });
  const worker = await wrangler.unstable_startWorker({
    config: ownWorker ?? join(folder, "wrangler.json"),
    build: { alias: { [CONFIG_MODULE]: join(folder, "config.js") } },
    sendMetrics: false,
    bindings: Object.fromEntries(
      Object.entries(secrets).map(([name, value]) => [name, { type: "secret_text", value }]),
    ),
    dev: {
      server: { hostname: "127.0.0.1", port },
      persist: resolve(state),
      inspector: false,
      watch: false,
      logLevel: "warn",
    },
  });
  await worker.ready;
  const first = await fetch(config.url + config.paths.jwks);
  const body = await first.text();
  if (!first.ok) sayError(`The card answers ${first.status}: ${body}`);
  return worker;
}
