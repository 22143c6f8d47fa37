import { cardSource, loadCard } from "../files/card-file.ts";
import { conclude } from "../findings.ts";
import { type Common, printJson, say } from "../terminal.ts";

export async function importCard(target: string, options: Common): Promise<void> {
  const { card, findings } = await loadCard(await cardSource(target), { rules: "structural" });
  // A refusal lists its causes alone, so that they are not lost among the conversions.
  const shown = card ? findings : findings.filter(({ level }) => level === "error");
  if (options.json && card) {
    // The card is JSON either way; this makes the changes JSON too.
    process.stderr.write(`${JSON.stringify({ ok: true, findings })}\n`);
  } else {
    conclude(shown, options, say);
  }
  if (card) printJson(card);
}
