import { verifyAgentCardSignature } from "@a2a-js/sdk";
import { verifyCaller } from "cardseal/agent";
import { createResolver, verifyCard } from "cardseal/client";
import {
  createRemoteJWKSet,
  customFetch,
  exportJWK,
  generateKeyPair,
  importJWK,
  jwtVerify,
  SignJWT,
} from "jose";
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

export async function callers() {
  const row = table(
    "Checking a caller",
    "Token",
    "verifyCaller, calls/s",
    "jose's jwtVerify, calls/s",
    "Ratio",
  );
  const url = "https://agent.cardseal.dev";
  for (const [alg, count] of [
    ["ES256", 5],
    ["ES256", 300],
    ["RS256", 5],
  ]) {
    const { privateKey, publicKey } = await generateKeyPair(alg);
    const jwks = { keys: [{ ...(await exportJWK(publicKey)), kid: "1", alg }] };
    const skills = Array.from({ length: count }, (_, i) => `skill-${i}`);
    const token = await new SignJWT({ iss: url, aud: url, sub: "acme", scope: "read", profiles: [], skills })
      .setProtectedHeader({ alg, kid: "1", typ: "cardseal-caller+jwt" })
      .setExpirationTime("5m")
      .sign(privateKey);
    const fetch = async () => Response.json(jwks);
    const [headers, options] = [{ "cardseal-caller": token }, { url, jwks: `${url}/${alg}${count}`, fetch }];
    const keys = createRemoteJWKSet(new URL(options.jwks), { [customFetch]: fetch });
    const [ours, theirs] = await inTurns(
      31,
      repeated(() => verifyCaller(headers, options)),
      repeated(() => jwtVerify(token, keys, { audience: url })),
    );
    row(`${alg}, ${count} skills`, perSecond(ours), perSecond(theirs), times(theirs / ours));
  }
}
