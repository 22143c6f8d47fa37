import { canonicalizeAgentCard } from "@a2a-js/sdk";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { expect, test } from "vitest";
import { hybridOf } from "../src/card/hybrid.ts";
import { readCard } from "../src/card/read/read.ts";
import { payloadOf, payloadsToSign } from "../src/signing/dialects.ts";
import { anyCard } from "./support/arbitraries.ts";
import { card, withParams } from "./support/cards.ts";
import { runs } from "./support/effort.ts";
import vectors from "./vectors/dialects.json";

test.each(vectors.cases)(
  "the payloads of $name are the SDKs' own, byte for byte",
  ({ card: source, payloads }) => {
    expect(
      Object.fromEntries(Object.keys(payloads).map((dialect) => [dialect, payloadOf(source, dialect)])),
    ).toEqual(payloads);
  },
);

test("for any card, the pruned payload is the JS SDK's, and every dialect gets a signature", () => {
  const property = fc.property(anyCard, (source) => {
    const pure = readCard(source).card;
    const hybrid = hybridOf(pure);
    expect(payloadOf(pure, "exact")).toBe(canonicalize(pure));
    expect(payloadOf(pure, "spec")).toBe(payloadOf(pure, "exact"));
    for (const form of hybrid ? [pure, hybrid] : [pure]) {
      expect(payloadOf(form, "pruned")).toBe(canonicalizeAgentCard(form));
      const dialects = ["exact", "pruned", "python-1.1", ...(form === hybrid ? ["python-0.3"] : [])];
      expect(payloadsToSign(form)).toEqual([...new Set(dialects.map((dialect) => payloadOf(form, dialect)))]);
    }
  });
  fc.assert(property, runs(1000));
});

test("a plain card needs one signature, and Café with an emoji key two", () => {
  expect(payloadsToSign(card())).toHaveLength(1);
  const [exact, python, ...rest] = payloadsToSign({
    ...withParams({ "😀": 1, "！": 0.000001 }),
    name: "Café",
  });
  expect(exact).toContain('{"😀":1,"！":0.000001}');
  expect(python).toContain('{"\\uff01":1e-06,"\\ud83d\\ude00":1.0}');
  expect(rest).toEqual([]);
});
