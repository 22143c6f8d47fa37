import { verifyAgentCardSignature } from "@a2a-js/sdk";
import { createResolver, verifyCard } from "cardseal/client";
import { importJWK } from "jose";
import { cardOf } from "./inputs.js";
import { inTurns, table, times, whole } from "./report.js";
import { CARD, startCardseal } from "./servers.js";

const CALLS = 300;
const repeated = (work) => async () => {
  for (let i = 0; i < CALLS; i++) await work();
};
const perSecond = (milliseconds) => whole((1000 * CALLS) / milliseconds);

export async function library(issuer) {
  const row = table("Verifying", "Card", "cardseal, cards/s", "SDK, cards/s", "Ratio");
  // The SDK logs each signature that is not of its dialect.
  console.debug = () => {};
  for (const [name, bytes, language] of [
    ["2.5 KB", 2500],
    ["40 KB", 40_000],
    ["10 KB, Japanese", 10_000, "japanese"],
  ]) {
    const { url } = await startCardseal(cardOf(bytes, language), issuer.url);
    const served = await (await fetch(url + CARD)).text();
    const jwks = await (await fetch(`${url}/.well-known/jwks.json`)).json();
    const key = await importJWK(jwks.keys[0]);
    const bySdk = verifyAgentCardSignature(async () => key);
    const forms = [
      [name, served],
      ...(bytes === 40_000 ? [[`${name}, reformatted`, JSON.stringify(JSON.parse(served), null, 1)]] : []),
    ];
    for (const [form, text] of forms) {
      const [ours, theirs] = await inTurns(
        9,
        repeated(() => verifyCard(text, { jwks })),
        repeated(() => bySdk(JSON.parse(text))),
      );
      row(form, perSecond(ours), perSecond(theirs), times(theirs / ours));
    }
    if (!language) continue;
    const resolver = createResolver();
    await resolver.resolve(url);
    row(
      "resolved, and still fresh",
      perSecond(
        (
          await inTurns(
            9,
            repeated(() => resolver.resolve(url)),
          )
        )[0],
      ),
      "",
      "",
    );
  }
}
