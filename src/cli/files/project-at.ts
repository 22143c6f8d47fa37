import { credentialDigest } from "../../base/bytes.ts";
import { own } from "../../base/json.ts";
import { isLoopback } from "../../card/urls.ts";
import { randomSecret } from "../../keys/secrets.ts";
import type { AdminClient } from "../admin-client.ts";
import type { Common } from "../terminal.ts";
import { readDevSecrets } from "./keys-folder.ts";
import { loadProject, type Project } from "./project.ts";
import type { Source } from "./source.ts";

/** Reads a config as the Worker behind `admin` would. For `cardseal dev`, that is at its address and with the API keys that it made. */
export function loadProjectAt(
  source: Source,
  admin: AdminClient | undefined,
  { env }: Common,
): Promise<Project> {
  if (!admin || !isLoopback(admin.base)) return loadProject(source, { env });
  const { apiKeys } = readDevSecrets(admin.dir);
  const keyFor = (id: string): Promise<string> => credentialDigest(own(apiKeys, id) ?? randomSecret());
  return loadProject(source, { env, local: { origin: admin.base.origin, keyFor } });
}
