import { isError } from "../../base/findings.ts";
import { openCard } from "../files/card-file.ts";
import { conclude, showFindings } from "../findings.ts";
import { type Common, printJson } from "../terminal.ts";

export async function importCard(target: string, options: Common & { header?: string[] }): Promise<void> {
  const { card, findings } = await openCard(target, options.header);
  // If the card is refused, only the errors are shown, so that they are not lost among the conversions.
  if (!card) return conclude(findings.filter(isError), options);
  // The card is printed as JSON either way. With --json, the list of changes is JSON too.
  if (options.json) process.stderr.write(`${JSON.stringify({ ok: true, findings })}\n`);
  else showFindings(findings);
  printJson(card);
}
