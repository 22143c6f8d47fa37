import { isError } from "../../base/findings.ts";
import type { Change } from "../../card/diff.ts";
import { diffCards } from "../../card/diff.ts";
import { secureUrl } from "../../client/http.ts";
import { EXIT, Failure } from "../exit.ts";
import { openCard } from "../files/card-file.ts";
import { isUrl } from "../files/read-bytes.ts";
import { conclude } from "../findings.ts";
import { type Common, present, print, say, sayError } from "../terminal.ts";

export async function diff(
  oldCard: string,
  newCard: string,
  options: Common & { header?: string[] },
): Promise<void> {
  const { header } = options;
  if (header && isUrl(oldCard) && isUrl(newCard) && secureUrl(oldCard).origin !== secureUrl(newCard).origin)
    throw new Failure(
      "usage",
      "--header would show one host's credential to the other. Save one card first: `cardseal import URL --header … > card.json`.",
    );
  const before = await openCard(oldCard, header);
  const after = await openCard(newCard, header);
  if (!before.card || !after.card)
    return conclude([...before.findings, ...after.findings].filter(isError), options);
  const { changes, acceptable } = diffCards(before.card, after.card);
  const versions = { from: before.card.version, to: after.card.version };
  present(options, { ok: acceptable, ...versions, changes }, () => {
    printChanges(changes);
    if (changes.length === 0) say("Nothing changed for clients.");
    if (!acceptable)
      sayError(
        `A breaking change needs a higher major version, and this goes from ${versions.from} to ${versions.to}.`,
      );
  });
  if (!acceptable) process.exitCode = EXIT.bad;
}

export function printChanges(changes: readonly Change[]): void {
  for (const { breaking, message } of changes)
    print(breaking ? ["red", "breaking  "] : ["dim", "changed   "], message);
}
