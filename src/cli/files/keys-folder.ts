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

/**
 * Returns a path under keys/. It first makes that folder with a .gitignore of its own, so that no secret in it can be
 * committed.
 */
export function inKeysFolder(projectDir: string, name: string): string {
  const ignore = join(projectDir, "keys", ".gitignore");
  if (!existsSync(ignore)) writeNew(ignore, IGNORE);
  return join(projectDir, "keys", name);
}

/** The secrets that `dev` makes for itself. No deployed Worker knows any of them. */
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
