import { Report } from "../base/findings.ts";
import type { JsonObject } from "../base/json.ts";
import { READING } from "../base/reading-rules.ts";
import { applyOverlay, placeInOverlay } from "../card/overlay.ts";
import type { ReadCard } from "../card/read/read.ts";
import { readCard } from "../card/read/read.ts";
import type { CheckOptions } from "../card/rules/check.ts";
import { checkCard } from "../card/rules/check.ts";
import { asOverlayFinding } from "../tenants/composer.ts";
import { placeOf } from "../tenants/site.ts";

/** Reads and checks one agent's card, with the site's overlay merged in. Findings are at their places in the config. */
export function readAgentCard(
  name: string,
  written: JsonObject,
  overlay: JsonObject | undefined,
  options: CheckOptions,
): Omit<ReadCard, "asWritten"> {
  const at = [...placeOf(name), "card"];
  const report = new Report();
  const read = overlay ? readCard(written) : checkCard(written, options);
  const merged = overlay && read.card && applyOverlay(read.card, overlay);
  // The overlay may supply what the card lacks.
  report.include(
    at,
    merged ? read.findings.filter(({ rule }) => rule !== READING.missing.id) : read.findings,
  );
  if (!merged) return { ...read, findings: report.findings };

  const { card, findings } = checkCard(merged, options);
  for (const finding of findings) {
    const within = placeInOverlay(finding.path, merged, overlay);
    if (within) report.findings.push({ ...asOverlayFinding(finding), path: ["overlay", ...within] });
    else report.findings.push({ ...finding, path: [...at, ...read.asWritten(finding.path)] });
  }
  return { ...read, card, findings: report.findings };
}
