import { type Finding, Report } from "../base/findings.ts";
import type { JsonObject } from "../base/json.ts";
import { INVISIBLE, type Path, quote } from "../base/json.ts";
import { reportUnknownKey } from "../base/parse.ts";
import { READING } from "../base/reading-rules.ts";
import { V1 } from "../card/fields.ts";
import { eachUnknownNull } from "../card/read/nulls.ts";
import type { Tenant } from "./schema.ts";
import { overlaysIn, placeOf } from "./site.ts";

/**
 * Finds what its writer cannot have meant in a tenant. This runs only when a tenant is written, so one that is already
 * stored goes on being served.
 */
export function slipsIn(tenant: Tenant, id = ""): Finding[] {
  const report = new Report();
  for (const [agent, overlay] of Object.entries(overlaysIn(tenant)))
    report.include([...placeOf(agent), "card"], unknownNullsIn(overlay));
  const requireVisible = (name: string, path: Path): void => {
    if (name.search(INVISIBLE) >= 0)
      report.add(
        READING.wrongType,
        path,
        `${quote(name)} has an invisible character, so it only looks like the name that you meant.`,
        "Type it again instead of pasting it.",
      );
  };
  requireVisible(id, []);
  for (const [scheme, values] of Object.entries(tenant.subjects ?? {}))
    for (const [i, subject] of values.entries()) requireVisible(subject, ["subjects", scheme, i]);
  return report.findings;
}

/** A null removes a field. On a misspelt name it would silently do nothing, so that is reported. */
export function unknownNullsIn(overlay: JsonObject): Finding[] {
  const report = new Report();
  eachUnknownNull(overlay, V1, (path, known) =>
    reportUnknownKey(String(path.at(-1)), known, path.slice(0, -1), report),
  );
  return report.findings;
}
