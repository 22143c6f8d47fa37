import type { Report } from "../../base/findings.ts";
import { isObject, type Json, mergePatch, type Path, quote } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { parseWith, UNKNOWN_KEY } from "../../base/parse.ts";
import { READING } from "../../base/reading-rules.ts";
import { checkSize } from "../../tenants/rules.ts";
import { type Tenant, tenantIdSchema, tenantSchema } from "../../tenants/schema.ts";
import { MAX_LISTED } from "./placed.ts";
import type { Source } from "./source.ts";

export interface Entry {
  id: string;
  tenant: Tenant;
  /** What the store is sent: the tenant, or a merge patch. */
  given: unknown;
  /** The entry's path in the file. */
  path: Path;
}

type Written = { id: Json | undefined; idPath: Path; body: Json; path: Path };

/**
 * Lists a file's tenants. The file is a map from id to tenant or a list of tenants with an `id` each, at the top or
 * under `tenants`.
 */
function written(value: Json, at: Path, isAnchorKey: (name: string) => boolean): Written[] | undefined {
  const withId = (entry: Json, path: Path): Written => {
    const { id, ...body } = isObject(entry) ? entry : {};
    return { id, idPath: [...path, "id"], body, path };
  };
  if (Array.isArray(value))
    return value.flatMap((entry, i) => (entry === null ? [] : withId(entry, [...at, i])));
  if (!isObject(value)) return undefined;
  const names = Object.keys(value).filter((name) => at.length > 0 || !isAnchorKey(name));
  if (at.length === 0 && names.join() === "tenants")
    return written(value.tenants ?? {}, ["tenants"], isAnchorKey);
  if (typeof value.id === "string") return [withId(value, at)];
  return names.map((id) => ({ id, idPath: [...at, id], body: value[id] ?? {}, path: [...at, id] }));
}

/** Reads the tenants in one piece of a file. `seen` holds the ids of the earlier pieces, and gains those of this one. */
export function readTenants(
  { value, anchors = [], locate, isPatch }: Source,
  seen: Set<string>,
  report: Report,
): Entry[] {
  if (value === undefined) return [];
  // As in the config, top-level x- keys are a home for YAML anchors. But here one could also be an id.
  const isAnchorKey = (name: string): boolean => {
    if (!name.startsWith("x-")) return false;
    const { start, end } = locate([name]);
    if (isObject(value) && !("tenants" in value) && !anchors.some((at) => start <= at && at < end)) {
      const fix = "If it is a tenant, put all the tenants under tenants:. If not, remove it.";
      const message = `Keys like ${quote(name)} are for YAML anchors, and this has none.`;
      report.add(UNKNOWN_KEY, [name], message, fix);
    }
    return true;
  };
  const all = written(value, [], isAnchorKey) ?? [];
  if (seen.size + all.length === 0)
    report.add(
      READING.missing,
      [],
      "The file has no tenants.",
      "Write a map from id to tenant, or a list of tenants with an id each, as YAML, JSON, JSON Lines or CSV.",
    );
  if (seen.size + all.length > LIMITS.storedTenants) {
    report.add(
      READING.limit,
      [],
      `The store holds at most ${LIMITS.storedTenants} tenants.`,
      "Leave some out.",
    );
    return [];
  }
  return all.flatMap(({ id: given, idPath, body, path }) => {
    // Past this many, no more would be listed, and they would only take memory.
    if (report.findings.length > 10 * MAX_LISTED) return [];
    const id = parseWith(tenantIdSchema, given, idPath, report);
    const tenant = checkSize(id ?? "", body, path, report)
      ? parseWith(tenantSchema, isPatch ? mergePatch({}, body) : body, path, report)
      : undefined;
    if (id === undefined) return [];
    if (seen.has(id)) {
      report.add(
        READING.unsignable,
        idPath,
        `The tenant ${quote(id)} is in the file twice.`,
        "Keep one of the two.",
      );
      return [];
    }
    seen.add(id);
    return tenant ? [{ id, tenant, given: isPatch ? body : tenant, path }] : [];
  });
}
