import { sameJson } from "../base/json.ts";
import type { ApiKey, Tenant } from "./schema.ts";

/** What the store holds for one id. */
export interface TenantRecord {
  id: string;
  /**
   * A deleted tenant is locked out, and keeps its subjects so that `unlistedTenants` cannot let them in. A released
   * record counts as absent. It is kept only so that no older backup can undo the release.
   */
  state: "living" | "deleted" | "released";
  tenant: Tenant;
  /** The store's revision when this was written. Revisions follow the clock, so they order two stores' records too. */
  revision: number;
  changed: ChangeTimes;
}

/**
 * When each API key was last added or taken off, and when `disabled` last changed. A tenant file need not state these.
 * So a record that lacks a key may have dropped it or may never have had it, and these times tell which.
 */
export interface ChangeTimes {
  /** The times, by each key's digest and under the name `disabled`. */
  at: Record<string, number>;
  /**
   * The time for anything that `at` does not list: 0 for a new record, and the time of the deletion for a tenant that
   * was once deleted.
   */
  since: number;
}

/** How many times are kept: twice as many as a tenant may have keys. Older times are folded into `since`. */
const MAX_TIMES = 200;

function bounded({ at, since }: ChangeTimes): ChangeTimes {
  const floor = Math.max(since, Object.values(at).sort((a, b) => b - a)[MAX_TIMES] ?? 0);
  return { at: Object.fromEntries(Object.entries(at).filter(([, time]) => time > floor)), since: floor };
}

export const digestsOf = ({ apiKeys = [] }: Tenant): string[] => apiKeys.map(({ digest }) => digest);

/** The record after `tenant` is put. */
export function written(
  id: string,
  tenant: Tenant,
  old: TenantRecord | undefined,
  revision: number,
): TenantRecord {
  const before = digestsOf(old?.tenant ?? {});
  const after = digestsOf(tenant);
  const at = { ...old?.changed.at };
  for (const digest of [...before, ...after])
    if (before.includes(digest) !== after.includes(digest)) at[digest] = revision;
  if (old?.tenant.disabled !== tenant.disabled) at.disabled = revision;
  return { id, state: "living", tenant, revision, changed: bounded({ at, since: old?.changed.since ?? 0 }) };
}

/** The record after a deletion or a release. Every key that the id has ever had counts as taken off at that time. */
export function ended(
  id: string,
  state: "deleted" | "released",
  old: TenantRecord | undefined,
  revision: number,
): TenantRecord {
  const subjects = state === "deleted" ? old?.tenant.subjects : undefined;
  return { id, state, tenant: subjects ? { subjects } : {}, revision, changed: { at: {}, since: revision } };
}

/**
 * Merges two stores' records of one id. The later record wins, but each key and `disabled` follow their own latest
 * change.
 */
export function merged(mine: TenantRecord, saved: TenantRecord): TenantRecord {
  const [earlier, later] = saved.revision > mine.revision ? [mine, saved] : [saved, mine];
  if (later.state !== "living") return later;
  const timeOf = ({ changed }: TenantRecord, name: string): number => changed.at[name] ?? changed.since;
  const judgeOf = (name: string): Tenant =>
    (timeOf(earlier, name) > timeOf(later, name) ? earlier : later).tenant;

  const candidates = new Map<string, ApiKey>();
  for (const key of [later, earlier].flatMap(({ tenant }) => tenant.apiKeys ?? []))
    if (!candidates.has(key.digest)) candidates.set(key.digest, key);
  const apiKeys = [...candidates.values()].filter(({ digest }) =>
    digestsOf(judgeOf(digest)).includes(digest),
  );
  const { disabled } = judgeOf("disabled");
  const { disabled: _, ...rest } = later.tenant;
  const tenant = {
    ...rest,
    ...((rest.apiKeys || apiKeys.length > 0) && { apiKeys }),
    ...(disabled !== undefined && { disabled }),
  };

  const names = Object.keys({ ...earlier.changed.at, ...later.changed.at });
  const at = Object.fromEntries(
    names.map((name) => [name, Math.max(timeOf(earlier, name), timeOf(later, name))]),
  );
  const changed = bounded({ at, since: Math.max(earlier.changed.since, later.changed.since) });
  // A tenant that differs from both needs an ETag of its own.
  return { ...later, tenant, changed, revision: later.revision + Number(!sameJson(tenant, later.tenant)) };
}
