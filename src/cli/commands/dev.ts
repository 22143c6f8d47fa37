import { unwatchFile, watchFile } from "node:fs";
import { dirname, join } from "node:path";
import { credentialDigest } from "../../base/bytes.ts";
import { own, put } from "../../base/json.ts";
import { WELL_KNOWN } from "../../card/urls.ts";
import { parseAddress } from "../../config/auth-schema.ts";
import type { Config } from "../../config/config.ts";
import { agentsIn } from "../../config/environments.ts";
import {
  ADMIN_TOKEN,
  ADMIN_TOKEN_PREFIX,
  API_KEY_PREFIX,
  MASTER_KEY,
  randomSecret,
  readSecretList,
} from "../../keys/secrets.ts";
import { peekConfig } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { requireAgent, requireConfig } from "../files/config-file.ts";
import { DEV_SECRETS, type DevSecrets, inKeysFolder, readDevSecrets } from "../files/keys-folder.ts";
import { loadProject, type Project } from "../files/project.ts";
import { readSource } from "../files/read.ts";
import { jsonText, PRIVATE, replace } from "../files/write.ts";
import { conclude, showFindings } from "../findings.ts";
import { claimPort, type LocalWorker, startLocalWorker } from "../local-worker.ts";
import { type Common, present, say, sayError } from "../terminal.ts";
import { welcome } from "../welcome.ts";

interface Options extends Common {
  port: number;
  state?: string;
  upstream?: string[];
}

export async function dev(options: Options): Promise<void> {
  const file = requireConfig(options);
  const dir = dirname(file);
  const state = options.state ?? join(dir, ".cardseal", "state");
  const port = await claimPort(options.port);
  const upstreams = await readUpstreams(options);
  const saved = readDevSecrets(dir);
  const apiKeys = saved.apiKeys ?? {};
  const secrets = {
    [ADMIN_TOKEN]: secretFor(ADMIN_TOKEN, saved),
    [MASTER_KEY]: secretFor(MASTER_KEY, saved),
  };

  const keyFor = (tenant: string): Promise<string> => {
    const key = own(apiKeys, tenant) ?? randomSecret(API_KEY_PREFIX);
    put(apiKeys, tenant, key);
    return credentialDigest(key);
  };
  const load = async (): Promise<Project> =>
    loadProject(await readSource(file), {
      env: options.env,
      local: { origin: `http://127.0.0.1:${port}`, upstreams, keyFor },
    });
  const start = (config: Config): Promise<LocalWorker> => {
    replace(inKeysFolder(dir, DEV_SECRETS), jsonText({ ...saved, apiKeys }), PRIVATE);
    const clientSecrets = Object.values(config.auth).flatMap((auth) =>
      auth.type === "introspection" ? [[auth.clientSecretEnv, process.env[auth.clientSecretEnv] ?? ""]] : [],
    );
    const allSecrets = { ...Object.fromEntries(clientSecrets), ...secrets };
    return startLocalWorker({ config, dir, port, state, secrets: allSecrets });
  };

  let project = await load();
  const { config } = project;
  if (!config) return conclude(project.findings, options);
  showFindings(project.findings);
  let worker = await start(config);
  const agents = Object.fromEntries(config.agents.map(({ name, url }) => [name, url]));
  const card = config.agents[0]?.url + WELL_KNOWN.card;
  present(options, { url: config.url, card, agents }, () => welcome(config, apiKeys, options));

  // Reloads run one at a time, and none starts after a stop.
  let queue = Promise.resolve();
  const reload = async (): Promise<void> => {
    const next = await load();
    showFindings(next.findings);
    watch(next);
    if (!next.config) return say("Still serving the last good config.");
    await worker.dispose();
    worker = await start(next.config);
    say(["green", "Reloaded."]);
  };
  const watch = (next: Project): void => {
    for (const name of project.files) unwatchFile(name);
    project = next;
    for (const name of next.files) {
      watchFile(name, { interval: 300 }, () => {
        queue = queue.then(reload).catch((error: Error) => sayError(error.message));
      });
    }
  };
  watch(project);
  for (const signal of ["SIGINT", "SIGTERM"])
    process.once(signal, () => queue.then(() => worker.dispose()).finally(() => process.exit(0)));
}

/** Reads each `--upstream [NAME=]URL`. */
async function readUpstreams(options: Options): Promise<Record<string, string>> {
  const agents = options.upstream ? agentsIn((await peekConfig(options)).settings) : [];
  const entries = (options.upstream ?? []).map((text) => {
    const [, name, origin = ""] = /^(?:([\w-]+)=)?(.*)$/s.exec(text) ?? [];
    if (parseAddress(origin)?.pathname !== "/")
      throw new Failure(
        "usage",
        "--upstream takes an origin such as http://127.0.0.1:9000, with NAME= before it if there are several agents.",
      );
    return [requireAgent(agents, name).name, origin];
  });
  return Object.fromEntries(entries);
}

/** Takes a secret from the environment if it is set there. Otherwise it uses the saved one, which it makes on first use. */
function secretFor(name: typeof ADMIN_TOKEN | typeof MASTER_KEY, saved: DevSecrets): string {
  if (!process.env[name]) saved[name] ??= randomSecret(name === ADMIN_TOKEN ? ADMIN_TOKEN_PREFIX : "");
  const value = process.env[name] || saved[name] || "";
  if (readSecretList(name, value).fault) {
    throw new Failure(
      "bad",
      `${name} is too short or malformed. Unset it, and dev makes one of its own under keys/.`,
      "secret",
    );
  }
  return value;
}
