import { isObject, type Json, type JsonObject } from "../card/json.ts";
import { formatBytes, LIMITS } from "../card/limits.ts";
import { type Dialect, payloadOf } from "../signing/dialects.ts";
import { type Bytes, utf8 } from "../signing/digest.ts";
import { SIGNATURES_MEMBER } from "../signing/jws.ts";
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
    this.content = content;
    this.signatures = readSignatures(signatures ?? []);
  }

  payload(dialect: Dialect): Bytes {
    if (this.#payloads.size === 0) requireUnambiguous(this.text, "The card");
    const payload = this.#payloads.get(dialect) ?? utf8(payloadOf(this.content, dialect));
    this.#payloads.set(dialect, payload);
    return payload;
  }

  /**
   * cardseal serves the exact payload itself, with the signatures last. If this text is of that form,
   * these are the bytes that a signature would have to cover, with no canonicalizing.
   */
  asServed(): Bytes | undefined {
    const tail = `${SIGNATURES_MEMBER}${JSON.stringify(this.signatures)}}`;
    return this.text.endsWith(tail) ? utf8(`${this.text.slice(0, -tail.length)}}`) : undefined;
  }
}

function textOf(input: CardInput): string {
  const given = typeof input === "string" || input instanceof Uint8Array ? input : stringify(input);
  if (given.length > LIMITS.signedCardBytes) {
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
  // An unprotected header could say anything, so it is never read.
  return list.flatMap((entry) =>
    isObject(entry) && typeof entry.protected === "string" && typeof entry.signature === "string"
      ? [{ protected: entry.protected, signature: entry.signature }]
      : [],
  );
}
