import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../exit.ts";
import { writeNew } from "./write.ts";

const IGNORE = `# Secrets and backups stay out of git. Public keys, roots and master key fingerprints go in.
*
!.gitignore
!*.jwks.json
!*.fingerprint
!*.root.json
`;

/** A path under keys/, which is made with its own .gitignore before anything secret goes into it. */
export function inKeysFolder(projectDir: string, name: string): string {
  const ignore = join(projectDir, "keys", ".gitignore");
  if (!existsSync(ignore)) writeNew(ignore, IGNORE);
  return join(projectDir, "keys", name);
}

/** What `dev` makes up for itself. No deployed Worker knows any of it. */
export interface DevSecrets {
  CARDSEAL_ADMIN_TOKEN?: string;
  CARDSEAL_MASTER_KEY?: string;
  apiKeys?: Record<string, string>;
}

export const DEV_SECRETS = "dev.json";

export function readDevSecrets(projectDir: string): DevSecrets {
  const file = join(projectDir, "keys", DEV_SECRETS);
  try {
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  } catch {
    throw new Failure(
      "bad",
      `${file} is damaged. Delete it and the local state (.cardseal/state), and \`cardseal dev\` starts afresh.`,
    );
  }
}
