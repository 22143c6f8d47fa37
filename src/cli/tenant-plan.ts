import type { Result } from "../api/results.ts";
import { type Finding, isError, Report } from "../base/findings.ts";
import { LIMITS } from "../base/limits.ts";
import { findSecrets } from "../card/rules/check.ts";
import type { Config } from "../config/config.ts";
import { Composers } from "../tenants/composer.ts";
import { Directory, lookupIn } from "../tenants/directory.ts";
import { changesIn, planChanges } from "../tenants/planner.ts";
import { SHARED_CREDENTIAL, sharingDetector } from "../tenants/rules.ts";
import { Refused, requireField } from "./admin-client.ts";
import { MAX_LISTED, type Placed, place } from "./files/placed.ts";
import { readInPieces } from "./files/read.ts";
import { detectSecrets } from "./files/secret-detector.ts";
import type { Source } from "./files/source.ts";
import { type Entry, readTenants } from "./files/tenant-file.ts";
import { counted, showStatus } from "./terminal.ts";

type Applied = Result<"applyTenants">;

export const noCounts = (): Counts => ({ created: 0, updated: 0, unchanged: 0, revokedKeysSkipped: 0 });
export type Counts = Pick<Applied, "created" | "updated" | "unchanged" | "revokedKeysSkipped">;

export function addTo(counts: Counts, more: Counts): void {
  for (const key of Object.keys(noCounts()) as (keyof Counts)[]) counts[key] += more[key];
}

/** What applying a file of tenants would do, by the store's own dry run. */
export interface TenantPlan extends Pick<Applied, "revision" | "accessChanges"> {
  ids: Set<string>;
  /** The body of each request, as bytes, which take a fraction of the memory that parsed tenants do. */
  batches: Buffer[];
  counts: Counts;
  findings: Placed[];
}

/** Tries a batch without writing it: at the store, or on a config alone. */
export type DryRun = (body: Buffer) => Promise<Applied>;

/** Reads and checks a whole file, one piece at a time. It writes nothing. */
export async function planTenants(
  file: string,
  dryRun: DryRun,
  ignoresSecrets: boolean,
): Promise<TenantPlan> {
  const { subjectScheme, revision } = await dryRun(Buffer.from("{}"));
  requireField(revision);
  const plan: TenantPlan = {
    revision,
    ids: new Set(),
    batches: [],
    counts: noCounts(),
    accessChanges: [],
    findings: [],
  };
  const shared = new Report();
  const detectSharing = sharingDetector(subjectScheme ?? undefined, shared);
  for await (const source of readInPieces(file)) {
    const report = new Report();
    const entries = readTenants(source, plan.ids, report);
    for (const batch of inBatches(entries)) {
      report.include([], await tryBatch(batch, source, dryRun, plan));
      showStatus(
        `Checking: ${counted(plan.counts.created + plan.counts.updated + plan.counts.unchanged, "tenant")}`,
      );
    }

    // The store sees one batch at a time, so only this can find a credential that two batches share.
    for (const { id, tenant, path } of entries) detectSharing(id, tenant, path);
    const sharing = report.findings.filter(({ rule }) => rule === SHARED_CREDENTIAL.id);
    const reported = new Set(sharing.map(({ path }) => JSON.stringify(path)));
    report.include(
      [],
      shared.findings.splice(0).filter(({ path }) => !reported.has(JSON.stringify(path))),
    );

    const placed = ignoresSecrets
      ? place(source, report.findings)
      : await placeWithSecrets(source, report.findings);
    plan.findings.push(...(plan.findings.length < MAX_LISTED ? placed : placed.filter(isError)));
    if (plan.findings.filter(isError).length >= MAX_LISTED) break;
  }
  showStatus("");
  return plan;
}

/** Adds a batch to the plan, and returns the store's findings at their places in the file. */
async function tryBatch(
  batch: readonly Entry[],
  { isPatch }: Source,
  dryRun: DryRun,
  plan: TenantPlan,
): Promise<Finding[]> {
  const body = Buffer.from(
    JSON.stringify({ [isPatch ? "patch" : "put"]: batch.map(({ id, given }) => ({ id, tenant: given })) }),
  );
  plan.batches.push(body);
  let findings: readonly Finding[];
  try {
    const result = await dryRun(body);
    addTo(plan.counts, result);
    for (const change of result.accessChanges) plan.accessChanges.push(change);
    findings = result.warnings;
  } catch (error) {
    if (!(error instanceof Refused) || !error.problem.findings) throw error;
    findings = error.problem.findings;
  }
  // The store's paths start with the list, the index in the batch, and tenant.
  return findings.map(({ path: [, index, , ...rest], ...finding }) => ({
    ...finding,
    path: [...(batch[Number(index)]?.path ?? []), ...rest],
  }));
}

/**
 * Places the findings, and searches the whole file for secrets. That search replaces the store's, which saw only the
 * tenants that it was sent.
 */
async function placeWithSecrets(source: Source, findings: readonly Finding[]): Promise<Placed[]> {
  const others = findings.filter(({ rule }) => rule !== "secret");
  return place(source, others.concat(findSecrets(source.value)), await detectSecrets(source.text));
}

/** Batches are small, so that the store can answer other callers between two of them. */
const BATCH_TENANTS = 500;
const BATCH_BYTES = LIMITS.adminRequestBytes / 4;

function inBatches(entries: readonly Entry[]): Entry[][] {
  const batches: Entry[][] = [];
  let size = Number.POSITIVE_INFINITY;
  for (const entry of entries) {
    const bytes = Buffer.byteLength(JSON.stringify(entry.given)) + entry.id.length * 3;
    if (size + bytes > BATCH_BYTES || batches.at(-1)?.length === BATCH_TENANTS) {
      batches.push([]);
      size = 0;
    }
    batches.at(-1)?.push(entry);
    size += bytes;
  }
  return batches;
}

/** A dry run on an empty store under `config`. It reports every finding as a warning, even an error. */
export function offline(config: Config): DryRun {
  const planning = {
    directory: new Directory(config, lookupIn([])),
    composers: new Composers(config),
    tenants: { get: () => undefined, nextRevision: 1 },
  };
  return async (body) => {
    const report = new Report();
    const { findings } = planChanges(changesIn(JSON.parse(body.toString()), report), planning);
    return {
      ...noCounts(),
      deleted: 0,
      accessChanges: [],
      revision: 0,
      warnings: [...report.findings, ...findings],
      subjectScheme: config.subjectScheme ?? null,
    };
  };
}
