import { randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import type { Result } from "../../api/results.ts";
import { isObject } from "../../base/json.ts";
import { iso } from "../../base/time.ts";
import { AdminClient, type AdminOptions, requireField } from "../admin-client.ts";
import { Failure } from "../exit.ts";
import { parseJson } from "../files/json-source.ts";
import { inKeysFolder } from "../files/keys-folder.ts";
import { readBytes } from "../files/read-bytes.ts";
import { alreadyExists, PRIVATE, writeNew } from "../files/write.ts";
import { confirm } from "../prompt.ts";
import { present, print, printSome, say, sayWarning, showProgress } from "../terminal.ts";

/**
 * Writes a backup as JSON Lines, with one encrypted part on each line. The file gets its content only once the backup
 * is complete.
 */
export async function backup(named: string | undefined, options: AdminOptions): Promise<void> {
  const admin = await AdminClient.connect(options);
  async function* lines(): AsyncGenerator<string> {
    for await (const { format, part } of admin.pages("backup")) yield `${JSON.stringify({ format, part })}\n`;
  }
  if (named === "-") return pipeline(lines, process.stdout, { end: false });
  const file = named ?? inKeysFolder(admin.dir, `backup-${iso(Date.now()).replace(/[:.]/g, "-")}.jsonl`);
  if (existsSync(file)) throw alreadyExists(file);
  const draft = `${file}.${randomUUID()}.partial`;
  await mkdir(dirname(file), { recursive: true });
  try {
    await writeFile(draft, lines(), { mode: PRIVATE });
    // Creating the file first means that of two backups to one name, only one can go on.
    writeNew(file, "", PRIVATE);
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
  // If the file cannot be opened, this throws an error that says why in plain words.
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

interface RestoreOptions extends AdminOptions {
  withKeys?: boolean;
  dryRun?: boolean;
  moved?: boolean;
}

const TITLES: Record<string, string> = {
  keys: "Signing keys",
  meta: "Roots of trust",
  revoked_api_keys: "Revoked API keys",
  tenants: "Tenants",
  versions: "Tenants' versions",
  deploys: "Deploys",
  admin_tokens: "Admin tokens",
  publications: "History",
  audit: "Audit",
};

/** The store opens every part before any is merged, so a bad backup changes nothing. */
export async function restore(file: string, options: RestoreOptions): Promise<void> {
  if (file === "-") throw new Failure("usage", "restore reads the backup twice, so it needs a file.");
  const { withKeys = false, dryRun = false, moved } = options;
  const admin = await AdminClient.connect(options);
  let parts: Result<"restore">[] = [];
  for await (const part of partsOf(file)) {
    const next = await admin.call("restore", { dryRun: true, withKeys, moved }, part);
    requireField(next.notes);
    if (next.index !== parts.length || next.backup !== (parts[0] ?? next).backup)
      throw damaged(file, `part ${parts.length + 1} is missing or out of place`);
    parts.push(next);
  }
  if (!parts.at(-1)?.last) throw damaged(file, "its end is missing");
  for (const { outcome, message } of parts.flatMap(({ notes }) => notes))
    if (outcome === "warning") sayWarning(message);

  if (!dryRun) {
    if (withKeys)
      await confirm(
        "The backup's signing keys will sign again, unless this store has retired or revoked them.",
        options,
      );
    const total = parts.length;
    parts = [];
    for await (const part of partsOf(file))
      showProgress("Restoring", parts.push(await admin.call("restore", { withKeys, moved }, part)), total);
  }

  const rows: Record<string, number> = {};
  const counts: Record<string, Result<"restore">["counts"]> = {};
  for (const part of parts) {
    rows[part.table] = (rows[part.table] ?? 0) + part.rows;
    const sum = { ...part.counts };
    for (const name of Object.keys(sum) as (keyof typeof sum)[]) sum[name] += counts[part.table]?.[name] ?? 0;
    counts[part.table] = sum;
  }
  const notes = parts.flatMap((part) => part.notes);
  present(options, { ok: true, dryRun, withKeys, rows, counts, notes }, () => {
    for (const outcome of ["restored", "kept", "skipped"]) {
      const lines = notes
        .filter((note) => note.outcome === outcome)
        .map(({ message }) => outcome.padEnd(10) + message);
      printSome(lines, print);
    }
    for (const [table, { restored, kept, skipped, same }] of Object.entries(counts))
      if (TITLES[table])
        print(`${TITLES[table]}: ${restored} restored, ${kept} kept, ${skipped} skipped, ${same} the same`);
    say(
      dryRun
        ? "This was a dry run: nothing was changed."
        : "`cardseal status` lists any restored tenant that does not fit the config.",
    );
  });
}
