import { utf8 } from "../base/bytes.ts";
import type { Rule } from "../base/findings.ts";
import { quote } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import type { Card } from "../card/types.ts";
import type { Agent, Site } from "./site.ts";
import { DEFAULT_AGENT } from "./site.ts";

/** The claims of the token in `Cardseal-Caller`. */
export interface CallerClaims {
  iss: string;
  aud: string;
  sub: string;
  iat: number;
  exp: number;
  scope: string;
  profiles: string[];
  skills: string[];
}

export const CALLER_TOKEN_SIZE: Rule = {
  id: "caller-token-size",
  level: "error",
  structural: true,
  about:
    "With `calls: authenticate`, a caller's token could pass 8 KB, and servers refuse a header of that size.",
  fix: "Use fewer or shorter skill ids, scopes and profiles.",
};

/**
 * The bytes that every token needs: for the claims' names and times, and for the header with the longest signature,
 * which is RS256's.
 */
const FIXED = { claims: 100, encoded: 480 };
const sizes = new WeakMap<object, number>();

function sizeOf<List extends object>(list: List, names: (list: List) => unknown = (all) => all): number {
  const size = sizes.get(list) ?? utf8(JSON.stringify(names(list))).length;
  sizes.set(list, size);
  return size;
}

/** Whether every token for this card is within the limit. `about` holds the tenant's id, its scopes and its profiles. */
export function tokenFits(site: Site, agent: Agent, card: Card, about: readonly unknown[]): boolean {
  const skills = sizeOf(card.skills, (all) => all.map(({ id }) => id));
  const claims =
    FIXED.claims + site.url.length + agent.url.length + sizeOf(agent.scopes) + sizeOf(about) + skills;
  return FIXED.encoded + (4 * claims) / 3 <= LIMITS.callerTokenBytes;
}

export function tokenTooLarge({ name }: Agent): string {
  return `The Cardseal-Caller token${name === DEFAULT_AGENT ? "" : ` for ${quote(name)}`} could pass 8 KB.`;
}
