import { isObject, type JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { findAmbiguities } from "../base/strict-json.ts";
import { CardError } from "./errors.ts";

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return decoder.decode(bytes);
  } catch (cause) {
    throw new CardError("malformed", `${what} is not UTF-8.`, { cause });
  }
}

export function parseObject(text: string, what: string): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    const is = /^\s*</.test(text) ? "an HTML page, and not JSON" : "not JSON";
    throw new CardError("malformed", `${what} is ${is}.`, { cause });
  }
  if (!isObject(value)) throw new CardError("malformed", `${what} is not a JSON object.`);
  return value;
}

export function decodeObject(bytes: Uint8Array, what: string): JsonObject {
  return parseObject(decodeText(bytes, what), what);
}

/**
 * Refuses JSON that another reader could take differently from the one that verified it.
 * `envelope` is how many levels lie around the card.
 */
export function requireUnambiguous(text: string, what: string, envelope = 0): void {
  const fault = findAmbiguities(text, LIMITS.cardDepth, envelope).find(({ kind, offset }) => {
    if (kind !== "number") return true;
    // A large integer is harmless if it is written exactly as it is signed.
    const [literal = ""] = /^[^\s,\]}]*/.exec(text.slice(offset, offset + 400)) ?? [];
    const value = Number(literal);
    return !(String(value) === literal || (/[.e]/i.test(literal) && Number.isFinite(value)));
  });
  if (fault)
    throw new CardError(
      fault.kind === "too-deep" ? "too_large" : "malformed",
      `${what} cannot be verified. ${fault.message}`,
    );
}
