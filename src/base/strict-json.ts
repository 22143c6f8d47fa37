import { quote } from "./json.ts";

/** Something that `JSON.parse` lets through, but that two readers may not read alike. */
export interface Ambiguity {
  kind: "duplicate-key" | "lone-surrogate" | "number" | "too-deep";
  offset: number;
  message: string;
}

export function loneSurrogate(text: string, offset: number): Ambiguity | undefined {
  if (text.isWellFormed()) return undefined;
  return { kind: "lone-surrogate", offset, message: "This text has a lone surrogate, half of a character." };
}

export function duplicateKey(key: string, offset: number): Ambiguity {
  return { kind: "duplicate-key", offset, message: `Duplicate key ${quote(key)}.` };
}

export function tooDeep(limit: number, offset: number): Ambiguity {
  return { kind: "too-deep", offset, message: `This is nested too deep: a card may have ${limit} levels.` };
}

/** RFC 7493 2.2: past 2^53 some readers round an integer and others keep it. */
export function unsafeNumber(literal: string, value: number, offset: number): Ambiguity | undefined {
  if (!Number.isFinite(value)) {
    return { kind: "number", offset, message: `${quote(literal)} is not a finite number.` };
  }
  const servedWithExponent = Math.abs(value) >= 1e21 && /[.eE]/.test(literal);
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || servedWithExponent) return undefined;
  return { kind: "number", offset, message: `${quote(literal)} is an integer past 2^53.` };
}

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}[\]]|-?\d[\d.eE+-]*/g;

/**
 * Finds the ambiguities in text that `JSON.parse` has accepted. `envelope` is how many levels may lie around a card,
 * and `maxDepth` how many the card itself may have.
 */
export function findAmbiguities(text: string, maxDepth: number, envelope = 0): Ambiguity[] {
  const found: Ambiguity[] = [];
  const open: (Set<string> | undefined)[] = [];
  for (const { 0: token, 1: literal, 2: colon, index: offset } of text.matchAll(TOKEN)) {
    if (literal !== undefined) {
      const value: string = literal.includes("\\") ? JSON.parse(literal) : literal.slice(1, -1);
      const surrogate = loneSurrogate(value, offset);
      if (surrogate) found.push(surrogate);
      const keys = colon === undefined ? undefined : open.at(-1);
      if (keys?.has(value)) found.push(duplicateKey(value, offset));
      keys?.add(value);
    } else if (token === "{" || token === "[") {
      if (open.push(token === "{" ? new Set() : undefined) > maxDepth + envelope) {
        return [...found, tooDeep(maxDepth, offset)];
      }
    } else if (token === "}" || token === "]") {
      open.pop();
    } else {
      const number = unsafeNumber(token, Number(token), offset);
      if (number) found.push(number);
    }
  }
  return found;
}
