import { createReadStream, existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import type { Result } from "../../api/results.ts";
import { isObject } from "../../card/json.ts";
import { iso } from "../../signing/time.ts";
import { AdminClient, type AdminOptions } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { parseJson } from "../files/json-source.ts";
import { inKeysFolder } from "../files/keys-folder.ts";
import { readBytes } from "../files/read-bytes.ts";
import { alreadyExists, PRIVATE } from "../files/write.ts";
import { confirm } from "../prompt.ts";
import { counted, present, print, say, showProgress } from "../terminal.ts";

/** A backup is JSON Lines: one encrypted part to a line. It gets its name only once it is whole. */
export async function backup(named: string | undefined, options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  const file = named ?? inKeysFolder(admin.dir, `backup-${iso(Date.now()).replace(/[:.]/g, "-")}.jsonl`);
  if (existsSync(file)) throw alreadyExists(file);
  async function* lines(): AsyncGenerator<string> {
    for await (const { format, part } of admin.pages("backup")) yield `${JSON.stringify({ format, part })}\n`;
  }
  const draft = `${file}.partial`;
  await mkdir(dirname(file), { recursive: true });
  try {
    await writeFile(draft, lines(), { mode: PRIVATE });
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
  present(options, { file }, () => {
    print(file);
    say("It is encrypted under the master key, and cannot be restored without it.");
  });
}

async function* partsOf(file: string): AsyncGenerator<unknown> {
  await readBytes(file, 0);
  let number = 0;
  for await (const line of createInterface({ input: createReadStream(file) })) {
    number++;
    if (line.trim() === "") continue;
    const { value: part } = parseJson(line.trim());
    if (!isObject(part) || typeof part.format !== "number" || typeof part.part !== "string") {
      throw damaged(file, `line ${number} is cut short, is not UTF-8, or is no part of a backup`);
    }
    yield { format: part.format, part: part.part };
  }
}

function damaged(file: string, how: string): Failure {
  return new Failure("bad", `${file} is not a whole backup: ${how}. Nothing was changed.`, "backup_damaged");
}

/** The store opens every part before any is merged, so a bad backup changes nothing. */
export async function restore(file: string, options: AdminOptions & { withKeys?: boolean }): Promise<void> {
  if (file === "-") throw new Failure("usage", "restore reads the backup twice, so it needs a file.");
  const admin = await AdminClient.connect(options);
  const opened: Result<"restore">[] = [];
  for await (const part of partsOf(file)) {
    const next = await admin.call("restore", { dryRun: true }, part);
    if (next.index !== opened.length || next.backup !== (opened[0] ?? next).backup)
      throw damaged(file, `part ${opened.length + 1} is missing or out of place`);
    opened.push(next);
  }
  if (!opened.at(-1)?.last) throw damaged(file, "its end is missing");

  const { withKeys } = options;
  if (withKeys)
    await confirm(
      "The backup's signing keys will sign again, unless this store has retired or revoked them.",
      options,
    );
  let done = 0;
  for await (const part of partsOf(file)) {
    await admin.call("restore", { withKeys }, part);
    showProgress("Restoring", ++done, opened.length);
  }
  const { activeKey } = await admin.call("status");
  const rows: Record<string, number> = {};
  for (const part of opened) rows[part.table] = (rows[part.table] ?? 0) + part.rows;
  present(options, { ok: true, withKeys: withKeys ?? false, rows }, () => {
    print(
      `Merged ${counted(rows.tenants ?? 0, "tenant")}, ${counted(rows.revoked_api_keys ?? 0, "revoked API key")}, the history and the audit. The active key is ${activeKey}.`,
    );
    if (!withKeys) say("The backup's signing keys were left out. --with-keys brings them back.");
  });
}
