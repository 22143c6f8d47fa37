import { decodeProtectedHeader, type ProtectedHeaderParameters } from "jose";
import { type Bytes, utf8 } from "../base/bytes.ts";
import { isObject, type Json, type JsonObject } from "../base/json.ts";
import { formatBytes, LIMITS } from "../base/limits.ts";
import { type Dialect, payloadOf } from "../signing/dialects.ts";
import { CardError } from "./errors.ts";
import { decodeText, parseObject, requireUnambiguous } from "./parse.ts";

export type CardInput = string | Uint8Array | object;

export interface Signature {
  protected: string;
  signature: string;
}

/** A card as it arrived, with its payloads worked out only as they are needed. */
export class ReceivedCard {
  readonly text: string;
  /** Everything but the signatures. */
  readonly content: JsonObject;
  readonly signatures: Signature[];
  readonly #payloads = new Map<Dialect, Bytes>();

  constructor(input: CardInput) {
    this.text = textOf(input);
    const { signatures = [], ...content } = parseObject(this.text, "The card");
    requireUnambiguous(this.text, "The card");
    this.content = content;
    this.signatures = readSignatures(signatures ?? []);
  }

  payload(dialect: Dialect): Bytes {
    const payload = this.#payloads.get(dialect) ?? utf8(payloadOf(this.content, dialect));
    this.#payloads.set(dialect, payload);
    return payload;
  }
}

function textOf(input: CardInput): string {
  const given = typeof input === "string" || input instanceof Uint8Array ? input : stringify(input);
  if ((typeof given === "string" ? utf8(given) : given).length > LIMITS.signedCardBytes) {
    throw new CardError(
      "too_large",
      `The card is larger than the limit of ${formatBytes(LIMITS.signedCardBytes)}, signatures included.`,
    );
  }
  if (typeof given !== "string") return decodeText(given, "The card");
  if (!given.isWellFormed())
    throw new CardError("malformed", "The card has a lone surrogate, half of a character.");
  return given;
}

function stringify(card: object): string {
  try {
    return JSON.stringify(card) ?? "";
  } catch (cause) {
    throw new CardError("malformed", "The card is not JSON.", { cause });
  }
}

function readSignatures(list: Json): Signature[] {
  if (!Array.isArray(list)) throw new CardError("malformed", "The card's signatures are not a list.");
  if (list.length > LIMITS.signatures)
    throw new CardError("too_large", `The card has more than the limit of ${LIMITS.signatures} signatures.`);
  // An unprotected header is not signed, so it is never read.
  return list.flatMap((entry) =>
    isObject(entry) && typeof entry.protected === "string" && typeof entry.signature === "string"
      ? [{ protected: entry.protected, signature: entry.signature }]
      : [],
  );
}

export function readHeader(signature: Signature): ProtectedHeaderParameters & { alg: string; kid: string } {
  try {
    const header = decodeProtectedHeader(signature);
    const { alg, kid, exp = 0, jku = "", aud = "", sub = "" } = header;
    const hasTexts =
      typeof alg === "string" &&
      typeof kid === "string" &&
      typeof jku === "string" &&
      typeof aud === "string" &&
      typeof sub === "string";
    const isTime = typeof exp === "number" && Math.abs(exp) < 8e12;
    if (hasTexts && isTime && header.crit === undefined) return { ...header, alg, kid };
  } catch {
    // This is reported below, with the other faults of a header.
  }
  throw new CardError(
    "malformed",
    "A signature's header must be JSON with alg and kid, no crit, and the right types for exp, jku, sub and aud.",
  );
}
