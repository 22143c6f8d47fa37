import { quote } from "../base/json.ts";
import { credentialsOf } from "./credentials.ts";
import { digestsOf, type TenantRecord } from "./record.ts";
import { shortDigest } from "./schema.ts";
import type { Site } from "./site.ts";
import { mayUse } from "./site.ts";

/**
 * Describes each change that takes access away from a tenant or gives it back. Each is a sentence that lacks only the
 * tenant's name.
 */
export function accessChanges(
  old: TenantRecord | undefined,
  next: TenantRecord,
  { subjectScheme, agents }: Site,
): string[] {
  if (next.state === "deleted") return old?.state === "deleted" ? [] : ["is deleted"];
  if (old?.state === "deleted") return ["was deleted, and is admitted again"];
  if (old?.state !== "living" || next.state !== "living") return [];

  const before = old.tenant;
  const after = next.tenant;
  const changes: string[] = [];
  if (Boolean(before.disabled) !== Boolean(after.disabled))
    changes.push(after.disabled ? "is suspended" : "is resumed");
  for (const { digest, expires } of before.apiKeys ?? []) {
    const kept = after.apiKeys?.find((key) => key.digest === digest);
    if (!kept) changes.push(`loses the API key ${shortDigest(digest)}`);
    else if (kept.expires !== expires)
      changes.push(`gets another expiry on the API key ${shortDigest(digest)}: ${kept.expires ?? "none"}`);
  }
  for (const digest of digestsOf(after)) {
    if (digest in old.changed.at && !digestsOf(before).includes(digest))
      changes.push(`gets back the API key ${shortDigest(digest)}`);
  }
  const kept = new Set(credentialsOf(old.id, after, subjectScheme).map(({ name, scheme }) => name + scheme));
  for (const { name, scheme, subject } of credentialsOf(old.id, { ...before, apiKeys: [] }, subjectScheme)) {
    const what =
      subject === undefined
        ? `certificate ${shortDigest(name.replace("cert:", ""))}`
        : `subject ${quote(subject)}`;
    if (!kept.has(name + scheme)) changes.push(`loses the ${what}`);
  }
  for (const scope of before.scopes ?? [])
    if (!after.scopes?.includes(scope)) changes.push(`loses the scope ${quote(scope)}`);
  const compared = before.agents || after.agents ? agents : [];
  for (const [verb, has, lacks] of [
    ["loses", before, after],
    ["gains", after, before],
  ] as const) {
    const names = compared
      .filter((agent) => mayUse(has, agent) && !mayUse(lacks, agent))
      .map(({ name }) => quote(name));
    if (names.length > 0) changes.push(`${verb} the use of ${names.join(", ")}`);
  }
  return changes;
}
