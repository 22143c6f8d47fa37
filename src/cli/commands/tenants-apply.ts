import { MAX_BATCH } from "../../api/operations.ts";
import { isError } from "../../base/findings.ts";
import { isObject, quote } from "../../base/json.ts";
import { AdminClient, type AdminOptions, peekConfig } from "../admin-client.ts";
import { conclude, showFindings } from "../findings.ts";
import { confirm } from "../prompt.ts";
import { addTo, type Counts, noCounts, planTenants, type TenantPlan } from "../tenant-plan.ts";
import { counted, present, print, printSome, say, sayWarning, showProgress } from "../terminal.ts";

interface Options extends AdminOptions {
  dryRun?: boolean;
  prune?: boolean;
}

/** Checks the whole file against the store, and only then writes. Running it again changes nothing more. */
export async function apply(file: string, options: Options): Promise<void> {
  const { dryRun = false } = options;
  const admin = await AdminClient.connect(options);
  const { lint } = (await peekConfig(options)).settings;
  const plan = await planTenants(
    file,
    (body) => admin.call("applyTenants", { dryRun: true }, body),
    isObject(lint) && [lint.ignore].flat().includes("secret"),
  );
  const { findings } = plan;
  if (findings.some(isError)) return conclude(findings, options, { heading: "Nothing was written" });

  if (!options.json) showFindings(findings);
  const surplus: string[] = [];
  if (options.prune) {
    for await (const { tenants } of admin.pages("listTenants", { limit: MAX_BATCH }))
      for (const { id, source } of tenants) if (source === "store" && !plan.ids.has(id)) surplus.push(id);
  }
  const accessChanges = [...surplus.map((id) => ({ id, change: "is deleted" })), ...plan.accessChanges];
  announce("Applying this file", accessChanges);
  if (!dryRun && accessChanges.length > 0) await confirm("That changes who has access.", options);
  const counts = dryRun ? plan.counts : await write(plan, surplus, admin);
  const deleted = surplus.length;
  present(options, { ok: true, dryRun, ...counts, deleted, pruned: surplus, accessChanges, findings }, () => {
    const { created, updated, unchanged, revokedKeysSkipped } = counts;
    print(
      `${dryRun ? "Dry run: " : ""}${created} created, ${updated} updated, ${unchanged} unchanged, ${deleted} deleted`,
    );
    if (revokedKeysSkipped > 0)
      sayWarning(`${counted(revokedKeysSkipped, "API key")} in the file had been revoked, and stayed so.`);
  });
}

/** With `checkedAt`, the store refuses a change of access that the dry run did not show. */
async function write(
  { batches, revision: checkedAt }: TenantPlan,
  surplus: readonly string[],
  admin: AdminClient,
): Promise<Counts> {
  const counts = noCounts();
  for (const [i, batch] of batches.entries()) {
    try {
      addTo(counts, await admin.call("applyTenants", { checkedAt }, batch));
    } catch (error) {
      say(`Stopped after ${i} of ${batches.length} batches. Run the same command again to finish.`);
      throw error;
    }
    showProgress("Writing", i + 1, batches.length);
  }
  for (let i = 0; i < surplus.length; i += MAX_BATCH)
    await admin.call("applyTenants", { checkedAt }, { delete: surplus.slice(i, i + MAX_BATCH) });
  return counts;
}

/** Prints one list for each kind of change, so that many changes of one kind cannot hide another. */
export function announce(what: string, accessChanges: TenantPlan["accessChanges"]): void {
  const kinds = new Map<string, string[]>();
  for (const { id, change } of accessChanges) {
    const kind = change.replace(/ (sha256:|").*/s, "");
    if (!kinds.has(kind)) kinds.set(kind, []);
    kinds.get(kind)?.push(`  ${quote(id)} ${change}`);
  }
  if (kinds.size > 0) say(`${what} means that:`);
  for (const lines of kinds.values()) printSome(lines, say);
}
